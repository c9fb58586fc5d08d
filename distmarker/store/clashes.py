"""Refuses an output that would replace one of the command's inputs, or any other file of the user's."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache

from distmarker.errors import DamagedStoreError, UserError, listing
from distmarker.store.folder import Folder, Location, folders_of, locate
from distmarker.store.record import RECORD, SET_ASIDE, WORK, read_record

Inputs = Iterable[object]
"""What a command reads: paths, URLs and opened results. Whatever has no address, such as a DataFrame or
None, is passed over."""


def addresses(inputs: Inputs) -> Iterator[str]:
    """The path or URL of each input that has one."""
    for each in inputs:
        if isinstance(each, str | os.PathLike):
            if text := re.sub(r"(?i)(\.xls[xm])#.+", r"\1", os.fspath(each)):
                yield locate(text)
        elif isinstance(folder := getattr(each, "folder", each), Folder):
            yield folder.url


def _holders(address: str) -> set[str]:
    """A path and every folder above it, both as it is spelt and where its links lead."""
    spellings = [address] if "://" in address else [address, os.path.realpath(address)]
    found = set()
    for path in spellings:
        while path not in found:
            found.add(path)
            path = os.path.dirname(path)
    return found


def _identity(address: str) -> object:
    """What two spellings of one file share, through links and on a disk that ignores letter case."""
    if "://" not in address:
        with suppress(OSError):
            if (status := os.stat(address)).st_ino:
                return status.st_dev, status.st_ino
    return address


def _is_file_of(result: str, target: str) -> bool:
    with suppress(UserError):
        names = [RECORD, *read_record(result)["files"]]
        ending = os.path.basename(target).casefold()
        alike = (name for name in names if name.casefold().endswith(ending))
        return any(_identity(f"{result}/{name}") == _identity(target) for name in alike)
    return False


def _at_risk(folder: Folder, kind: str | None) -> list[str]:
    """What writing a result may remove: the entries of the one that it replaces or, in doubt, anything."""
    with suppress(UserError):
        old = read_record(folder.url) if kind and folder.exists(RECORD) else {"kind": kind, "files": []}
        if kind and old["kind"] == kind:
            return [folder.address(name) for name in (*_entries(old["files"]), RECORD, WORK, SET_ASIDE)]
    return [folder.url]


def refuse_inputs(path: Location, inputs: Inputs, kind: str | None = None) -> None:
    """Refuse an output that is one of the inputs, holds one, or is a file of one.

    A result of a known `kind` may share its folder with inputs, as publishing leaves the user's files alone.
    """
    target = locate(path)
    if not Folder(target).exists():
        return
    identity = cache(_identity)
    around = set(map(identity, _holders(target)))
    at_risk = set(map(identity, _at_risk(Folder(target), kind)))
    for address in addresses(inputs):
        if identity(address) == identity(target):
            clash = "is one of this command's inputs"
        elif not at_risk.isdisjoint(map(identity, _holders(address))):
            clash = f"holds {address}, one of this command's inputs"
        elif identity(address) in around and _is_file_of(address, target):
            clash = f"is part of {address}, one of this command's inputs"
        else:
            continue
        raise UserError(f"{target} {clash}, which even --overwrite leaves alone. Choose another path.")


def refuse_existing(path: Location, overwrite: bool, *, inputs: Inputs) -> None:
    """Check, before the work, that a single output file may be written."""
    folder, name = Folder.beside(path)
    if os.path.isdir(folder.address(name)):
        raise UserError(f"{folder.address(name)} is a folder; name a file.")
    if os.path.isfile(folder.url):
        raise UserError(f"{folder} is a file, so {name} cannot be written inside it.")
    refuse_inputs(path, inputs)
    if folder.exists(name) and not overwrite:
        raise UserError(f"{folder.address(name)} already exists. Choose another path, or pass --overwrite.")


def _in_the_way(folder: Folder, names: Iterable[str]) -> UserError:
    return UserError(
        f"{folder} has {listing(sorted(names))}, which distmarker did not write and will not replace. "
        "Move what is in the way, or choose another path."
    )


def _entries(names: Iterable[str]) -> set[str]:
    return {name.partition("/")[0] for name in names}


def refuse_unless_free(folder: Folder, kind: str, patterns: tuple[str, ...], overwrite: bool) -> None:
    """Check, before the work, that a result whose entries match `patterns` may be written to a folder."""
    present = [name for name in folder.names() if not name.startswith(".") and name != SET_ASIDE]
    wanted = {name for name in present if any(fnmatchcase(name.lower(), p.lower()) for p in patterns)}
    if RECORD in present:
        try:
            record = read_record(folder.url)
        except DamagedStoreError:
            if patterns and not wanted and folder.read(RECORD):  # No result of this kind seems to be here.
                raise _in_the_way(folder, [RECORD]) from None
            if not overwrite:
                raise UserError(
                    f"{folder.address(RECORD)} is damaged. Pass --overwrite to replace the result."
                ) from None
            return
        if record["kind"] != kind:
            raise UserError(
                f"{folder} holds a result of kind '{record['kind']}'. Write the {kind} elsewhere."
            )
        if not overwrite:
            raise UserError(f"{folder} already exists. Choose another path, or pass --overwrite.")
        wanted -= _entries(record["files"])
    elif present and not overwrite:
        raise UserError(
            f"{folder} has files that distmarker did not write ({listing(present)}). "
            "Choose another path, or pass --overwrite to write beside them."
        )
    if wanted:
        raise _in_the_way(folder, wanted)


def remains_of_result(folder: Folder, staged: set[str]) -> set[str]:
    """The files of a result whose record is damaged, judged by those of the result that replaces it."""
    entries, own_kind = _entries(staged), re.compile(r"/.*(\.npz|zarr\.json|checksums\.json)$|/c(/\d+)+$")
    return {
        name
        for name in folder.files()
        if name in staged or (name.partition("/")[0] in entries and own_kind.search(name))
    }


def refuse_others_files(folder: Folder, staged: set[str], old: set[str]) -> None:
    """Refuse to publish over a file that is not the `old` result's, or where a file and a folder clash."""
    others = set(folder.files()) - old
    if clashing := (others & (staged | folders_of(staged))) | (staged & folders_of(others)):
        raise _in_the_way(folder, clashing)
