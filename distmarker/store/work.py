"""The folder in which a run works. Each write leaves a receipt with the checksums of what it wrote.

Receipts bring checksums from the workers, which hold the bytes, to the record; and they tell a resumed run
whether what it finds is sound. They lie beside their files, and so are removed with them.
"""

import json
import logging
import posixpath
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from distmarker.errors import DamagedStoreError, listing
from distmarker.store.checksums import checksum
from distmarker.store.disk import PARTIAL, start_syncing
from distmarker.store.folder import Folder
from distmarker.store.verify import damaged_files

log = logging.getLogger("distmarker")

_RECEIPT = ".receipt"


def _receipt_of(name: str) -> str:
    return name + _RECEIPT


def _is_content(name: str) -> bool:
    return not name.endswith((_RECEIPT, PARTIAL))


@dataclass(frozen=True)
class WorkFolder(Folder):
    """A run's scratch or stage. Listings leave out receipts, and files that were never finished."""

    is_published: bool = False
    """Whether its files will be synced, in which case the disk may as well start on them at once."""

    def names(self) -> list[str]:
        """The folder's own entries."""
        return list(filter(_is_content, super().names()))

    def files(self) -> list[str]:
        """Every file below the folder."""
        return list(filter(_is_content, super().files()))

    def put(self, name: str, *parts: bytes | memoryview) -> None:
        """Write a file without a receipt."""
        super().put(name, *parts)
        if self.is_published and self.is_local and _is_content(name):
            start_syncing(self.address(name))

    def _leave_receipt(self, checksums: dict[str, str]) -> None:
        first = next(iter(checksums))
        # Names are relative to the receipt, whichever folder wrote it.
        here = posixpath.dirname(f"/{first}")
        relative = {posixpath.relpath(f"/{name}", here): value for name, value in checksums.items()}
        self.put(_receipt_of(first), json.dumps(relative).encode())

    def write(self, name: str, *parts: bytes | memoryview) -> None:
        """Write the parts as one file, atomically. It is synced only if it is published."""
        self.put(name, *parts)
        self._leave_receipt({name: checksum(*parts)})

    def write_chunks(self, chunks: Iterable[tuple[str, np.ndarray]]) -> dict[str, str]:
        """Write chunks, and one receipt for them all."""
        if checksums := super().write_chunks(chunks):
            self._leave_receipt(checksums)
        return checksums

    def remove(self, name: str = "") -> None:
        """Remove an entry and its receipt, or the folder itself."""
        if name:
            super().remove(_receipt_of(name))
        super().remove(name)

    def _read_receipt(self, receipt: str) -> dict[str, str]:
        listed, here = self.read_json(receipt), posixpath.dirname(receipt)
        if not isinstance(listed, dict):
            raise self.damaged(receipt, "is altered")
        return {posixpath.normpath(posixpath.join(here, name)): value for name, value in listed.items()}

    def receipts(self) -> dict[str, str]:
        """The checksum of each file as it was written."""
        receipts = [name for name in super().files() if name.endswith(_RECEIPT)]
        with ThreadPoolExecutor(self.threads) as pool:
            return {
                name: value for each in pool.map(self._read_receipt, receipts) for name, value in each.items()
            }


def discard_damage(work: WorkFolder) -> None:
    """Remove what an earlier run left damaged, so that it is computed again.

    A task's saved arrays are their own sign that it is done. Any other file could be any task's, so
    damage to one costs all the work.
    """
    try:
        receipts = work.receipts()
    except DamagedStoreError:
        log.warning("The unfinished work in %s is damaged; starting again.", work)
        work.remove()
        return
    damaged = damaged_files(work, receipts.items())
    if damaged:
        log.warning("Unfinished work in %s is damaged, and is done again: %s.", work, listing(damaged, 3))
    only_saved_tasks = all(name.startswith("scratch/") and name.endswith(".npz") for name in damaged)
    for name in damaged if only_saved_tasks else [""]:
        work.remove(name)
