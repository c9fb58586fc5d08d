"""How every result is written: staged, resumable, and published by a record written last.

A run works in `OUTPUT/.distmarker/<fingerprint>/`, so runs with other inputs or settings cannot mix
with it, and the same run finds its finished tasks again. Publishing moves files one by one, because
object stores cannot rename a folder, and can be repeated from any point.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import filelock

import distmarker
from distmarker.errors import UserError, listing
from distmarker.store.folder import Folder, Location, file_system

RECORD = "distmarker.json"
FORMAT = 1
_WORK = ".distmarker"
_PUBLISHING = "publishing.json"

Record = dict[str, Any]


def read_record(path: Location, *kinds: str) -> Record:
    """Read the record of a finished result, which must be one of `kinds` if any are given."""
    folder = Folder.at(path)
    wanted = " or ".join(kinds) or "result"
    if not folder.exists(RECORD):
        if folder.exists(_WORK):
            raise UserError(f"{folder} is unfinished. Run the command that wrote it again, to resume.")
        state = f"is no distmarker {wanted}" if folder.exists() else "does not exist"
        raise UserError(f"{folder} {state}.")
    record = folder.read_json(RECORD)
    if record["format"] > FORMAT:
        raise UserError(
            f"{folder} has format {record['format']}, from distmarker {record['version']}. "
            f"This release reads up to format {FORMAT}: upgrade distmarker."
        )
    if kinds and record["kind"] not in kinds:
        raise UserError(f"{folder} holds a result of kind '{record['kind']}'; expected: {wanted}.")
    return record


@dataclass
class Output:
    """A result being written.

    Write the result under `stage`, and what only this run needs under `scratch`. Both outlive an
    interruption. Finish with `publish`.
    """

    folder: Folder
    kind: str
    fingerprint: str

    @property
    def work(self) -> Folder:
        """This run's own folder."""
        return self.folder / _WORK / self.fingerprint

    @property
    def stage(self) -> Folder:
        """The result, until it is published."""
        return self.work / "stage"

    @property
    def scratch(self) -> Folder:
        """Files that are removed on publishing."""
        return self.work / "scratch"

    def publish(
        self, details: Mapping[str, Any], *, extend: bool = False, drop: Iterable[str] = ()
    ) -> Record:
        """Make the staged files the result, and return its record, which includes `details`.

        With `extend`, the old result stays readable throughout and keeps its files, except those in
        `drop`. A staged file that replaces one of them must also be valid for the old record.
        """
        if not self.work.exists("started"):
            raise UserError(f"Another run finished {self.folder} first; this run's result was dropped.")
        old = set(self.folder.read_json(RECORD)["files"]) if self.folder.exists(RECORD) else set()
        staged = {name for name in self.stage.files() if not name.endswith(".partial")}
        foreign = (staged - old) & set(self.folder.files())
        if foreign:
            raise UserError(f"{self.folder} has {listing(sorted(foreign))}, which distmarker did not write.")
        record = {
            "kind": self.kind,
            "format": FORMAT,
            "version": distmarker.__version__,
            "fingerprint": self.fingerprint,
            **details,
            "files": sorted(staged | old.difference(drop) if extend else staged),
        }
        work = self.folder / _WORK
        if work.exists(_PUBLISHING):
            raise UserError(f"Another run is finishing {self.folder}. Try again when it has ended.")
        obsolete = sorted(old - set(record["files"]))
        work.write_json(_PUBLISHING, {"record": record, "obsolete": obsolete, "extend": extend})
        _finish_publishing(self.folder)
        return record


def _finish_publishing(folder: Folder) -> None:
    work = folder / _WORK
    plan = work.read_json(_PUBLISHING)
    stage = work / plan["record"]["fingerprint"] / "stage"
    fs, root = file_system(folder.url)
    _, staged = file_system(stage.url)

    def move(name: str) -> None:
        if folder.is_local:
            os.makedirs(os.path.dirname(f"{root}/{name}"), exist_ok=True)
            os.replace(f"{staged}/{name}", f"{root}/{name}")
        else:
            fs.cp_file(f"{staged}/{name}", f"{root}/{name}")

    def discard(name: str) -> None:
        with suppress(FileNotFoundError):
            fs.rm_file(f"{root}/{name}")
        if folder.is_local:
            with suppress(OSError):
                os.removedirs(os.path.dirname(f"{root}/{name}"))

    # Zarr metadata leaves first and arrives last, so that other readers never open a half-moved array.
    waiting = set(stage.files()) & set(plan["record"]["files"])
    metadata = sorted((name for name in waiting if name.endswith("zarr.json")), key=len, reverse=True)
    with ThreadPoolExecutor(1 if folder.is_local else 16) as pool:
        if not plan["extend"]:
            folder.remove(RECORD)
            list(pool.map(discard, metadata))
        list(pool.map(move, waiting.difference(metadata)))
        for name in metadata:
            move(name)
        folder.write_json(RECORD, plan["record"])
        list(pool.map(discard, plan["obsolete"]))
    work.remove(_PUBLISHING)
    for name in work.names():
        if name != "lock":
            work.remove(name)


def _refuse_unless_free(folder: Folder, kind: str, overwrite: bool) -> None:
    if folder.exists(RECORD):
        found = read_record(folder.url)["kind"]
        if found != kind:
            raise UserError(f"{folder} holds a result of kind '{found}'. Write the {kind} elsewhere.")
        if not overwrite:
            raise UserError(f"{folder} already exists. Choose another path, or pass --overwrite.")
    elif (others := [name for name in folder.names() if not name.startswith(".")]) and not overwrite:
        raise UserError(
            f"{folder} has files that distmarker did not write ({listing(others)}). "
            "Choose another path, or pass --overwrite to write beside them."
        )


@contextmanager
def _sole_writer(folder: Folder) -> Iterator[None]:
    """Hold a lock that the system drops when the process dies, and leave no empty folder behind."""
    if os.path.isfile(folder.url):
        raise UserError(f"{folder} is a file; the result is a folder. Choose another path.")
    work, existed = folder / _WORK, folder.exists()
    os.makedirs(work.url, exist_ok=True)
    lock = filelock.FileLock(work.address("lock"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another run is writing {folder}. Wait for it, or choose another path.") from None
    try:
        yield
    finally:
        if work.names() in ([], ["lock"]):
            work.remove()
            if not existed and not folder.names():
                folder.remove()
        lock.release()


@contextmanager
def open_output(path: Location, kind: str, fingerprint: str, *, overwrite: bool) -> Iterator[Output]:
    """Start or resume writing a result. `fingerprint` digests every input and setting that shapes it."""
    folder = Folder.at(path)
    output = Output(folder, kind, fingerprint)
    with ExitStack() as stack:
        if folder.is_local:
            stack.enter_context(_sole_writer(folder))
        work = folder / _WORK
        if work.exists(_PUBLISHING):
            # A run died while publishing. If it was this command, that must not count against it.
            overwrite |= work.read_json(_PUBLISHING)["record"]["fingerprint"] == fingerprint
            _finish_publishing(folder)
        _refuse_unless_free(folder, kind, overwrite)
        if output.work.exists("started") and output.work.read("started").decode() != distmarker.__version__:
            output.work.remove()
        output.work.write("started", distmarker.__version__.encode())
        try:
            yield output
        finally:
            if output.work.files() == ["started"]:
                output.work.remove()


def refuse_existing(path: Location, overwrite: bool) -> None:
    """Check, before the work, that a single output file may be written."""
    folder, name = Folder.beside(path)
    if os.path.isdir(folder.address(name)):
        raise UserError(f"{folder.address(name)} is a folder; name a file.")
    if os.path.isfile(folder.url):
        raise UserError(f"{folder} is a file, so {name} cannot be written inside it.")
    if folder.exists(name) and not overwrite:
        raise UserError(f"{folder.address(name)} already exists. Choose another path, or pass --overwrite.")
