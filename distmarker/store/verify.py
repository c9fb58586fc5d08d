"""Finds the files of a result that are not as they were written."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import google_crc32c

from distmarker.errors import DamagedStoreError
from distmarker.store.checksums import checksum
from distmarker.store.folder import Folder
from distmarker.store.record import Record

Listed = tuple[str, str | int | None]
"""A file's name, and its checksum: in format 1, a bare CRC-32C for some of a cohort's files and none for
the rest."""

NOT_CHECKED_IN_FORMAT_1 = (
    "Format 1 has no checksums for the record, or for tables, figures and pages, and cannot tell when two "
    "chunks or .npz files have changed places. Build the result again to have all of it checked."
)


def _read_sound(folder: Folder, name: str) -> bytes:
    """A file, if it passes whatever check it carries itself."""
    if re.search(r"/c(/\d+)+$", name):
        return folder.read_chunk(name).tobytes()
    if name.endswith(".npz"):
        folder.load(name.removesuffix(".npz"))
    elif name.endswith(".json"):
        folder.read_json(name)
    return folder.read(name)


def read_checksums(folder: Folder, names: Iterable[str]) -> dict[str, str]:
    """The checksums of files that format 1 stored without any."""
    names = sorted(names)
    with ThreadPoolExecutor(8) as pool:
        return dict(
            zip(names, pool.map(lambda name: checksum(_read_sound(folder, name)), names), strict=True)
        )


def listed_files(folder: Folder, record: Record) -> list[Listed]:
    """Every file of a result, with what it is checked against."""
    known = record.get("checksums", {})
    if (crcs := f"{record.get('index')}/checksums.json") in record["files"]:
        with suppress(DamagedStoreError):  # It is named with the other damaged files.
            known = folder.read_json(crcs)
    return [(name, known.get(name)) for name in record["files"]]


def is_damaged(folder: Folder, file: Listed) -> bool:
    """Whether a file is missing, or fails its check."""
    (name, expected), folder = file, Folder(folder.url)
    try:
        if isinstance(expected, str):
            return checksum(folder.read(name)) != expected
        content = _read_sound(folder, name)
    except (DamagedStoreError, IsADirectoryError):
        return True
    return not content or (expected is not None and google_crc32c.value(content) != expected)


def damaged_files(folder: Folder, files: Iterable[Listed], threads: int = 8) -> list[str]:
    """The names of the files that are missing or fail their checks."""
    files = list(files)
    with ThreadPoolExecutor(threads) as pool:
        faults = pool.map(partial(is_damaged, folder), files)
        return [name for (name, _), fault in zip(files, faults, strict=True) if fault]
