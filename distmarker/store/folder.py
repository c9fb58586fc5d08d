"""A folder on any fsspec file system, whose files appear whole or not at all."""

import glob
import hashlib
import io
import json
import os
import re
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import fsspec
import numpy as np
from fsspec.implementations.local import make_path_posix

from distmarker.errors import DamagedStoreError, UserError
from distmarker.store.checksums import chunk_checksum, chunk_ending
from distmarker.store.disk import write_file

Location = str | os.PathLike[str]
Arrays = dict[str, np.ndarray]

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
"""The optional part of the package that each kind of URL needs."""


def locate(path: Location) -> str:
    """Return an address that means the same on every worker: a URL or an absolute path."""
    text = os.fspath(path).removeprefix("file://")
    if "://" not in text:
        return os.path.abspath(os.path.expanduser(text))
    if "@" in text.split("://", 1)[1].split("/", 1)[0]:
        raise UserError(
            "A URL holds a user name or password, which would reach logs and saved results. "
            "Give credentials through the environment or fsspec's configuration."
        )
    return text.rstrip("/")


def file_system(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """Return a URL's file system and its path there. Listings are not cached: others write too."""
    if "://" not in url:  # fsspec would take a folder named a::b for a chain of URLs.
        return fsspec.filesystem("file"), make_path_posix(url)
    extra = _EXTRAS.get(url.partition("://")[0])
    # Otherwise s3fs asks for the size before each read, and does not repeat a large one that is cut off.
    options = {"max_concurrency": 1} if extra == "s3" else {}
    try:
        fs, path = fsspec.url_to_fs(url, use_listings_cache=False, **options)
    except (ImportError, ValueError) as error:
        lacking = extra and isinstance(error, ImportError)
        reason = f"install distmarker's {extra} extra, as in pip install '.[{extra}]'" if lacking else error
        raise UserError(f"Cannot open {url}: {reason}.") from error
    if extra == "s3":
        from distmarker.store.bucket import guard

        guard(fs)
    return fs, path


def folders_of(names: Iterable[str]) -> set[str]:
    """The folders, at every depth, that hold files with these relative names."""
    nearest = {name.rpartition("/")[0] for name in names} - {""}
    return nearest | folders_of(nearest) if nearest else nearest


def fingerprint(*parts: object) -> str:
    """Digest arrays, settings and JSON values into a short name."""

    def plain(value: Any) -> object:
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OUT":
                return value.tolist()
            return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)

    return hashlib.sha256(json.dumps(parts, default=plain, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Folder:
    """An address that is cheap to send to a worker."""

    url: str

    @classmethod
    def at(cls, path: Location) -> Self:
        """The folder at a path or URL."""
        return cls(locate(path))

    @classmethod
    def beside(cls, path: Location) -> tuple[Self, str]:
        """The folder that holds a file, and the file's name."""
        url = locate(path)
        parent, name = url.rsplit("/", 1) if "://" in url else os.path.split(url)
        return cls(parent), name

    def __truediv__(self, name: str) -> Self:
        return replace(self, url=self.address(name))

    def __str__(self) -> str:
        return self.url

    @property
    def is_local(self) -> bool:
        """Whether the address is a plain path."""
        return "://" not in self.url

    @property
    def threads(self) -> int:
        """How many small operations to run at once: they hide a store's latency, but contend on a disk."""
        return 1 if self.is_local else 16

    def address(self, name: str = "") -> str:
        """The path or URL of an entry."""
        return f"{self.url}/{name}" if name else self.url

    def exists(self, name: str = "") -> bool:
        """Whether an entry, or the folder itself, exists."""
        fs, path = file_system(self.address(name))
        return bool(fs.exists(path))

    def names(self) -> list[str]:
        """The folder's own entries; none if it does not exist."""
        fs, path = file_system(self.url)
        try:
            found = fs.ls(path, detail=False)
        except FileNotFoundError:
            return []
        return sorted(entry.rstrip("/").rsplit("/", 1)[-1] for entry in found)

    def files(self) -> list[str]:
        """Every file below the folder, relative to it."""
        fs, path = file_system(self.url)
        return sorted(entry[len(path) + 1 :] for entry in fs.find(path))

    def read(self, name: str) -> bytes:
        """A file that distmarker wrote, and so expects to find."""
        try:
            if self.is_local:
                return Path(self.url, name).read_bytes()
            fs, path = file_system(self.address(name))
            return fs.cat_file(path)
        except FileNotFoundError:
            raise self.damaged(name, "is missing") from None

    def damaged(self, name: str, how: str) -> DamagedStoreError:
        """The error for one of this folder's files."""
        return DamagedStoreError(f"{self.address(name)} {how}. Restore it from a copy, or build it again.")

    def _write(self, name: str, parts: tuple[bytes | memoryview, ...], sync: bool) -> None:
        if self.is_local:
            write_file(Path(self.url, name), parts, sync=sync)
        else:
            fs, path = file_system(self.address(name))
            fs.pipe_file(path, b"".join(parts))

    def write(self, name: str, *parts: bytes | memoryview) -> None:
        """Write the parts as one file, atomically, and sync it."""
        self._write(name, parts, sync=True)

    def put(self, name: str, *parts: bytes | memoryview) -> None:
        """Write the parts as one file, atomically, without waiting for the disk."""
        self._write(name, parts, sync=False)

    def create(self, name: str, content: bytes) -> bool:
        """Write a file unless another run has, and say whether it has this content now.

        A bucket decides between two runs by a conditional write. On a disk, the caller holds the lock.
        """
        if not self.is_local:
            fs, path = file_system(self.address(name))
            try:
                fs.pipe_file(path, content, mode="create")
                return True
            except OSError as error:
                # s3fs knows only Amazon's own wording of a failed condition.
                lost = re.search("PreconditionFailed|ConditionalRequestConflict", repr(error.__cause__))
                if not (lost or isinstance(error, FileExistsError)):
                    raise
        elif not self.exists(name):
            self.write(name, content)
        with suppress(DamagedStoreError):  # A request whose answer was lost is repeated, and meets itself.
            return self.read(name) == content
        return False

    def read_chunk(self, name: str) -> np.ndarray:
        """The bytes of a Zarr chunk, if it passes the CRC that it ends in."""
        content = np.frombuffer(self.read(name), np.uint8)
        if len(content) <= 4 or chunk_ending(content[:-4]) != content[-4:].tobytes():
            raise self.damaged(name, "is truncated or altered: it fails its checksum")
        return content

    def write_chunks(self, chunks: Iterable[tuple[str, np.ndarray]]) -> dict[str, str]:
        """Write named uint8 arrays as Zarr chunks, and return their checksums."""
        checksums = {}
        for name, content in chunks:
            ending = chunk_ending(content)
            self.put(name, content.data, ending)
            checksums[name] = chunk_checksum(len(content) + len(ending), ending)
        return checksums

    def remove(self, name: str = "") -> None:
        """Remove an entry, or the folder itself, with all below it."""
        fs, path = file_system(self.address(name))
        with suppress(FileNotFoundError):
            if self.is_local or not glob.has_magic(path):
                fs.rm(path, recursive=True)
                return
            # A remote `rm` takes a name such as run[1] for a pattern, and would remove run1 instead.
            for file in fs.find(path):
                fs.rm_file(file)

    def read_json(self, name: str) -> Any:
        """Parse a JSON file."""
        text = self.read(name)
        try:
            return json.loads(text)
        except ValueError:
            raise self.damaged(name, "is not valid JSON") from None

    def write_json(self, name: str, value: object) -> None:
        """Write a JSON file."""
        self.write(name, json.dumps(value, indent=1).encode())

    def load(self, name: str, *keys: str) -> Arrays:
        """Read the arrays of `name`.npz (all, or only `keys`), checking each one's CRC."""
        content = self.read(f"{name}.npz")
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                return {key: archive[key] for key in keys or archive.files}
        except (zipfile.BadZipFile, ValueError, EOFError, KeyError, OSError, NotImplementedError):
            raise self.damaged(f"{name}.npz", "is truncated or altered") from None

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        """Write arrays as `name`.npz, never as pickles."""
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        self.write(f"{name}.npz", buffer.getbuffer())
