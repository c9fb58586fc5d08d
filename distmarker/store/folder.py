"""A folder on any fsspec file system, whose files appear whole or not at all."""

import glob
import hashlib
import io
import json
import os
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import fsspec
import numpy as np

from distmarker.errors import DamagedStoreError, UserError

Location = str | os.PathLike[str]
Arrays = dict[str, np.ndarray]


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
    try:
        fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise UserError(f"Cannot open {url}: {error}. For s3://, install distmarker's s3 extra.") from error
    if url.startswith(("s3://", "s3a://")):
        from distmarker.store.bucket import guard

        guard(fs)
    return fs, path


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

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.address(name))

    def __str__(self) -> str:
        return self.url

    @property
    def is_local(self) -> bool:
        """Whether the address is a plain path."""
        return "://" not in self.url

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

    def write(self, name: str, *parts: bytes | memoryview) -> None:
        """Write the parts as one file, atomically."""
        if not self.is_local:
            fs, path = file_system(self.address(name))
            fs.pipe_file(path, b"".join(parts))
            return
        target = Path(self.url, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.writelines(parts)
            partial.replace(target)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise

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
