"""Describes a stored result, and checks that all of it is there."""

from functools import partial
from typing import Any

from distmarker.cluster import Runner, open_runner
from distmarker.errors import DamagedStoreError, listing
from distmarker.settings.compute import Compute
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Folder, Location
from distmarker.store.grid import Grid
from distmarker.store.matrix import checked_chunk
from distmarker.store.output import Record, read_record

_FILES_PER_TASK = 128
_SMALL_FILES = 4096


def describe_marker(record: Record) -> dict[str, Any]:
    """What a user wants to know of a marker's record."""
    modalities = {}
    for about, level in zip(record["modalities"], record["calibration"]["levels"], strict=True):
        facts = {key: value for key, value in about.items() if key not in ("name", "ensemble")}
        facts |= {"grid": about["grid"] and str(Grid.from_json(about["grid"])), "uses_level": bool(level)}
        if shape := about.get("ensemble"):
            facts |= {
                "blocks": shape["tessellations"] * shape["per_tessellation"],
                "block_size": shape["size"],
            }
        modalities[about["name"]] = facts
    shown = ("method", "controls", "cases", "left_out", "c", "support", "preparation", "settings")
    return {"modalities": modalities} | {key: record[key] for key in shown if key in record}


def _matrices(path: Location, record: Record) -> set[str]:
    """The folders whose chunks carry checksums."""
    if record["kind"] == "cohort":
        return {Folder.beside(matrix.folder.url)[1] for matrix in Cohort.open(path).matrices()}
    return {name.rpartition("/c/")[0] for name in record["files"] if "/c/" in name}


def _faults(folder: Folder, checksummed: set[str], names: list[str]) -> list[str]:
    faults = []
    for name in names:
        try:
            if name.endswith(".npz"):
                folder.load(name.removesuffix(".npz"))
            elif name.endswith(".json"):
                folder.read_json(name)
            elif name.rpartition("/c/")[0] in checksummed:
                checked_chunk(folder, name)
            else:
                folder.read(name)
        except DamagedStoreError:
            faults.append(name)
    return faults


def inspect(
    path: Location, *, verify: bool = False, compute: Compute | Runner | None = None
) -> dict[str, Any]:
    """Describe the result at `path`. With `verify`, raise an error that names its damaged files."""
    record, folder = read_record(path), Folder.at(path)
    files, facts = record["files"], {key: record[key] for key in ("kind", "format", "version")}
    if verify:
        tasks = [files[start : start + _FILES_PER_TASK] for start in range(0, len(files), _FILES_PER_TASK)]
        with open_runner(compute, small=len(files) <= _SMALL_FILES) as runner:
            runner.expect(folder.url)
            faults = [
                name
                for part in runner.map(
                    partial(_faults, folder, _matrices(path, record)), tasks, label="Verifying"
                )
                for name in part
            ]
        if faults:
            raise DamagedStoreError(
                f"{folder} has {len(faults)} missing, truncated or altered files: {listing(faults, 50)}. "
                "Restore them from a copy, or build it again."
            )
        facts["verified_files"] = len(files)
    if record["kind"] == "cohort":
        cohort = Cohort.open(path)
        if verify:
            cohort.verify_files()
        return facts | cohort.describe()
    if record["kind"] == "marker":
        return facts | describe_marker(record)
    return facts | {key: value for key, value in record.items() if key != "fingerprint"}
