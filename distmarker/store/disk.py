"""What only a file system needs: atomic writes, syncing, and a lock."""

import os
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from distmarker.errors import UserError

PARTIAL = ".partial"
"""The ending of a file that is still being written."""
LOCK = "lock"


def write_file(target: Path, parts: Iterable[bytes | memoryview], *, sync: bool) -> None:
    """Write a file that appears whole or not at all; with `sync`, even after a power cut."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.writelines(parts)
        if sync:
            _sync_file(partial)
        partial.replace(target)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    if sync:
        sync_folder(target.parent)


@contextmanager
def _descriptor(path: str | Path, mode: int) -> Iterator[int]:
    descriptor = os.open(path, mode)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync_file(path: str | Path) -> None:
    with _descriptor(path, os.O_RDWR) as descriptor:  # Windows syncs only what is open for writing.
        os.fsync(descriptor)


def sync_folder(path: str | Path) -> None:
    """Make a folder's entries last. Windows and some network file systems have no way to ask for it."""
    with suppress(OSError), _descriptor(path, os.O_RDONLY) as descriptor:
        os.fsync(descriptor)


def sync_files(paths: list[str]) -> None:
    """Make files last, with their names. Threads let the file system commit many at a time."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(_sync_file, paths))
        list(pool.map(sync_folder, set(map(os.path.dirname, paths))))


def start_syncing(path: str) -> None:
    """Have Linux begin to write a new file out, without waiting, so that little is left to sync later."""
    if hasattr(os, "posix_fadvise"):
        with _descriptor(path, os.O_RDONLY) as descriptor:
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)  # Unwritten pages stay in the cache.


@contextmanager
def sole_writer(folder: str, work: str) -> Iterator[None]:
    """Hold a lock in `work` that the system drops when the process dies; leave no empty folder behind."""
    if os.path.isfile(folder):
        raise UserError(f"{folder} is a file; the result is a folder. Choose another path.")
    existed = os.path.exists(folder)
    os.makedirs(work, exist_ok=True)
    lock = filelock.FileLock(os.path.join(work, LOCK))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another run is writing {folder}. Wait for it, or choose another path.") from None
    try:
        yield
    finally:
        # Close first: NFS keeps an unlinked file that is open under another name, and Windows refuses.
        lock.release()
        with suppress(OSError):  # A folder that is not empty stays, with whatever another run has put there.
            if set(os.listdir(work)) <= {LOCK}:
                Path(work, LOCK).unlink(missing_ok=True)
                os.rmdir(work)
                if not existed:
                    os.rmdir(folder)
