"""The layout of a study's folder: a result for each stage, and a ledger of what each was made from."""

import json
from contextlib import suppress
from typing import Any

from distmarker.errors import UserError
from distmarker.store.checksums import SEAL, is_sealed, sealed
from distmarker.store.folder import Folder, fingerprint
from distmarker.store.record import FORMAT, RECORD, Record, read_record
from distmarker.store.verify import Listed, listed_files

LEDGER = "stages.json"
RULE, SCREENING = "rule", "screening"
"""The stages of [lock] and [screen]."""

Stages = dict[str, dict[str, Any]]
"""By stage: the `key` of what it was made from, the digest of its `result`, its `inputs` and `versions`."""


def entry_name(stage: str) -> str:
    """A stage's file or folder."""
    is_table = stage == SCREENING or stage.endswith("-scores")
    return "cohort.zarr" if stage == "cohort" else f"{stage}.csv" if is_table else stage


def read_ledger(folder: Folder) -> Stages | None:
    """The stages that a ledger lists; None if it is missing, damaged or someone else's file."""
    with suppress(ValueError, KeyError, TypeError):
        ledger = json.loads(content := folder.read(LEDGER))
        if is_sealed(content) or (ledger["format"] == 1 and SEAL not in ledger):
            return dict(ledger["stages"])
    return None


def write_ledger(folder: Folder, stages: Stages) -> None:
    """Replace the ledger."""
    folder.write(LEDGER, sealed({"format": FORMAT, "stages": stages}))


def stage_digest(folder: Folder, stage: str) -> str | None:
    """A digest of a stage's file, or of its record, which has its files' checksums; None if unreadable."""
    name = entry_name(stage)
    with suppress(UserError):
        is_file = name.endswith(".csv")
        return fingerprint(folder.read(name).hex() if is_file else read_record(folder.address(name)))
    return None


def stage_files(folder: Folder, stage: str) -> list[Listed]:
    """The files that a stage's record lists, named from the study's folder."""
    if (name := entry_name(stage)).endswith(".csv"):
        return []
    listed = listed_files(folder / name, read_record(folder.address(name)))
    return [(f"{name}/{file}", expected) for file, expected in listed]


def check_stages(folder: Folder, record: Record) -> tuple[list[str], list[Listed]]:
    """Which of a finished study's ledger and stages are not the ones it recorded, and the others' files."""
    ledger = read_ledger(folder) or {}
    agrees = all(ledger.get(stage) == made for stage, made in record["stages"].items())
    faults, files = [] if agrees else [LEDGER], []
    for stage, made in record["stages"].items():
        if stage_digest(folder, stage) == made["result"]:
            files += stage_files(folder, stage)
        else:
            name = entry_name(stage)
            faults.append(name if name.endswith(".csv") else f"{name}/{RECORD}")
    return faults, files
