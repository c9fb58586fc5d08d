"""Opens a finished result, so that each file read from it is checked against its record."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from distmarker.errors import DamagedStoreError, UserError
from distmarker.store.checksums import SEAL, checksum, chunk_checksum
from distmarker.store.folder import Folder, Location
from distmarker.store.publishing import read_plan
from distmarker.store.record import Record, read_record


def _continues(record: Record, seal: str) -> bool:
    """Whether this is the record with that seal, or one that appends have made of it."""
    return seal in (record.get(SEAL), *record.get("extends", ()))


def _current_checksums(root: str, seal: str) -> dict[str, str]:
    record = read_record(root)
    if not _continues(record, seal):
        raise UserError(f"{root} was replaced after it was opened. Open it again, or run the command again.")
    return record["checksums"]


_checksums = lru_cache(maxsize=8)(_current_checksums)


def _was_appended(root: str, seal: str, name: str, found: str) -> bool:
    """Whether an append, finished or not, wrote this. Its chunks keep every value of those they replace."""
    with suppress(DamagedStoreError):
        coming = read_plan(Folder(root))["record"]
        if _continues(coming, seal) and coming["checksums"].get(name) == found:
            return True
    return _current_checksums(root, seal).get(name) == found


@dataclass(frozen=True)
class ResultFolder(Folder):
    """A folder in the result at `root`. Each process reads the checksums once, so tasks stay small."""

    root: str
    seal: str | None
    """The seal of the record that was opened; None in format 1, which has no checksums to check."""

    def _check(self, name: str, found: str) -> None:
        if self.seal is None:
            return
        listed = self.address(name)[len(self.root) + 1 :]
        expected = _checksums(self.root, self.seal).get(listed, found)
        if found != expected and not _was_appended(self.root, self.seal, listed, found):
            raise self.damaged(name, "is truncated, altered or swapped with another: it fails its checksum")

    def read(self, name: str) -> bytes:
        """A file, exactly as the record has it."""
        content = super().read(name)
        self._check(name, checksum(content))
        return content

    def read_chunk(self, name: str) -> np.ndarray:
        """A chunk's content, if it is sound and is the one that belongs under this name."""
        content = Folder(self.url).read_chunk(name)
        self._check(name, chunk_checksum(len(content), content[-4:].tobytes()))
        return content


def open_result(path: Location, *kinds: str) -> tuple[Folder, Record]:
    """A finished result's folder and record."""
    record, folder = read_record(path, *kinds), Folder.at(path)
    return ResultFolder(folder.url, folder.url, record.get(SEAL)), record
