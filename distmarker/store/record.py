"""The record, which says what a result is and holds the checksum of each of its files."""

import json
from typing import Any

from distmarker.errors import UserError
from distmarker.store.checksums import SEAL, is_sealed
from distmarker.store.folder import Folder, Location

RECORD = "distmarker.json"
FORMAT = 2
WORK = ".distmarker"
"""Where a result's folder holds the work of running and interrupted runs."""
SET_ASIDE = "distmarker-unfinished"
"""Where it holds the work of a run that ended in an error, in plain sight."""

Record = dict[str, Any]

_REQUIRED = {"kind": str, "format": int, "version": str, "fingerprint": str, "files": list}


def _stays_inside(name: object) -> bool:
    return isinstance(name, str) and not name.startswith("/") and ".." not in name.split("/")


def _parse(folder: Folder) -> Record:
    content = folder.read(RECORD)
    try:
        record = json.loads(content)
    except ValueError:
        raise folder.damaged(RECORD, "is truncated or altered: it is not valid JSON") from None
    given = record if isinstance(record, dict) else {}
    lacking = [key for key, kind in _REQUIRED.items() if not isinstance(given.get(key), kind)]
    if "format" not in lacking and record["format"] > FORMAT:
        raise UserError(
            f"{folder.address(RECORD)} has format {record['format']}, from distmarker "
            f"{record.get('version')}. This release reads up to format {FORMAT}: upgrade distmarker."
        )
    if lacking:
        raise folder.damaged(RECORD, f"is damaged, or is not distmarker's record: it has no '{lacking[0]}'")
    predates_seals = record["format"] == 1 and not record.keys() & {SEAL, "checksums"}
    if not (all(map(_stays_inside, record["files"])) if predates_seals else is_sealed(content)):
        raise folder.damaged(RECORD, "was altered after it was written: it fails its checksum")
    return record


def read_record(path: Location, *kinds: str) -> Record:
    """Read the record of a finished result, which must be one of `kinds` if any are given."""
    folder = Folder.at(path)
    wanted = " or ".join(kinds) or "result"
    if not folder.exists(RECORD):
        if folder.exists(WORK) or folder.exists(SET_ASIDE):
            raise UserError(f"{folder} is unfinished. Run the command that wrote it again, to resume.")
        state = f"is no distmarker {wanted}: it has no {RECORD}" if folder.exists() else "does not exist"
        raise UserError(f"{folder} {state}.")
    record = _parse(folder)
    if kinds and record["kind"] not in kinds:
        raise UserError(f"{folder} holds a result of kind '{record['kind']}'; expected: {wanted}.")
    return record


def mark_damaged(folder: Folder) -> None:
    """Give a result that has lost its record an empty one, so that --overwrite may replace its files."""
    present = {name for name in folder.names() if not name.startswith(".")} - {SET_ASIDE}
    if present and RECORD not in present:
        folder.write(RECORD, b"")
