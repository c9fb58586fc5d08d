"""Moves a staged result into place, by a saved plan that any later run can finish.

Files move one by one, because object stores cannot rename a folder. Only one plan can exist at a time,
which is what keeps two runs apart in a bucket.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from distmarker.store.checksums import is_sealed, sealed
from distmarker.store.disk import LOCK, sync_folder
from distmarker.store.folder import Folder, file_system, folders_of
from distmarker.store.record import RECORD, SET_ASIDE, WORK

PLAN = "publishing.json"

Plan = dict[str, Any]
"""The new `record`, its `stage` within the work, the `obsolete` files, and whether to `extend` the old."""


def read_plan(folder: Folder) -> Plan:
    """The plan by which a run is, or was, publishing to this folder."""
    work = folder / WORK
    if not is_sealed(content := work.read(PLAN)):
        raise work.damaged(PLAN, "is truncated or altered")
    return json.loads(content)


def _move(stage: Folder, folder: Folder, name: str) -> None:
    if folder.is_local:
        os.makedirs(os.path.dirname(folder.address(name)), exist_ok=True)
        os.replace(stage.address(name), folder.address(name))
        return
    fs, target = file_system(folder.address(name))
    try:
        fs.cp_file(file_system(stage.address(name))[1], target)
    except FileNotFoundError:
        if not folder.exists(RECORD):  # Otherwise a run that took this one for dead has finished its plan.
            raise


def _discard(folder: Folder, name: str) -> None:
    fs, path = file_system(folder.address(name))
    with suppress(FileNotFoundError):
        fs.rm_file(path)
    if folder.is_local:
        with suppress(OSError):
            os.removedirs(os.path.dirname(path))


def _replace_files(folder: Folder, plan: Plan) -> None:
    stage = folder / WORK / plan["stage"]
    waiting = set(stage.files()) & set(plan["record"]["files"])
    # Zarr metadata leaves first and arrives last, so that other readers never open a half-moved array.
    metadata = sorted((name for name in waiting if name.endswith("zarr.json")), key=len, reverse=True)
    with ThreadPoolExecutor(folder.threads) as pool:
        if not plan["extend"]:
            folder.remove(RECORD)
            list(pool.map(lambda name: _discard(folder, name), metadata))
        list(pool.map(lambda name: _move(stage, folder, name), waiting.difference(metadata)))
    for name in metadata:
        _move(stage, folder, name)


def _sync_entries(folder: Folder, names: list[str]) -> None:
    """Make the moves last: sync every folder from the files' own up to the one that holds the result."""
    with ThreadPoolExecutor(16) as pool:
        list(
            pool.map(
                sync_folder,
                [*map(folder.address, folders_of(names)), folder.url, os.path.dirname(folder.url)],
            )
        )


def carry_out(folder: Folder, plan: Plan) -> None:
    """Publish by a plan, from whatever point it has reached, and remove the work of every run."""
    work = folder / WORK
    _replace_files(folder, plan)
    if folder.is_local:
        _sync_entries(folder, plan["record"]["files"])
    folder.write(RECORD, sealed(plan["record"]))
    with ThreadPoolExecutor(folder.threads) as pool:
        list(pool.map(lambda name: _discard(folder, name), plan["obsolete"]))
    folder.remove(SET_ASIDE)
    # The plan goes last, so that a run which can save its own knows by then that it has been overtaken.
    for name in set(work.names()) - {LOCK, PLAN}:
        work.remove(name)
    work.remove(PLAN)
