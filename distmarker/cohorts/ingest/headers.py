"""Looks at every scan's header before any voxel is read."""

import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain

from nibabel.filename_parser import splitext_addext

from distmarker.cluster import Runner
from distmarker.inputs.image_files import ImageError, parts
from distmarker.inputs.images import Header, read_header
from distmarker.store.folder import Folder, file_system, fingerprint
from distmarker.store.grid import Grid

_PER_TASK = 500


@dataclass(frozen=True, eq=False)
class ScanFile:
    """A scan that is still to be read."""

    url: str
    header: Header
    stamp: str
    """Changes when the file does."""
    size: int


def _size_and_time(url: str) -> tuple[int, object]:
    if "://" not in url:
        status = os.stat(url)
        # Copying and unpacking can keep a file's time of modification, but never its time of change.
        return status.st_size, [status.st_mtime_ns, status.st_ctime_ns]
    fs, path = file_system(url)
    info = fs.info(path)
    return info["size"] or 0, [info.get(name) for name in ("ETag", "etag", "mtime", "created")]


def _files(url: str) -> list[str]:
    """An image's files, with the .mat in which SPM keeps the orientation of a pair."""
    if len(files := parts(url)) > 1:
        folder, name = Folder.beside(url)
        if folder.exists(matrix := f"{splitext_addext(name)[0]}.mat"):
            files.append(folder.address(matrix))
    return files


def file_stamp(url: str) -> tuple[str, int]:
    """A digest that changes when a file does, or the other half of its pair; and their size in bytes."""
    facts = [_size_and_time(part) for part in _files(url)]
    return fingerprint(url, facts), sum(size for size, _ in facts)


def _read_one(url: str) -> ScanFile | str:
    try:
        header = read_header(url)
    except ImageError as error:
        return str(error)
    return ScanFile(url, header, *file_stamp(url))


def _read_many(urls: list[str]) -> list[ScanFile | str]:
    if not any("://" in url for url in urls):
        return list(map(_read_one, urls))
    with ThreadPoolExecutor(32) as pool:  # Threads hide a store's latency; on a disk they only contend.
        return list(pool.map(_read_one, urls))


def _sharing_grids(read: list[ScanFile | str]) -> list[ScanFile | str]:
    """Equal headers as one object, as they were on the workers, so that each grid is compared once."""
    known: dict[tuple, Header] = {}

    def shared(scan: ScanFile) -> ScanFile:
        key = scan.header.grid.shape, scan.header.grid.affine.tobytes(), scan.header.oriented
        return replace(scan, header=known.setdefault(key, scan.header))

    return [shared(each) if isinstance(each, ScanFile) else each for each in read]


def read_headers(
    urls: dict[int, str], workers: Callable[[], Runner] | None = None
) -> tuple[dict[int, ScanFile], dict[int, str]]:
    """The scans whose headers are sound, and what is wrong with the others, both by row.

    `workers` gives a runner, which is asked for only if there are many.
    """
    listed = list(urls.values())
    if workers and len(listed) > _PER_TASK:
        runner = workers()
        runner.expect(Folder.beside(listed[0])[0].url)
        tasks = [listed[start : start + _PER_TASK] for start in range(0, len(listed), _PER_TASK)]
        read = list(chain.from_iterable(runner.map(_read_many, tasks, label="Reading headers")))
        read = _sharing_grids(read)
    else:
        read = _read_many(listed)
    found = dict(zip(urls, read, strict=True))
    sound = {row: scan for row, scan in found.items() if isinstance(scan, ScanFile)}
    return sound, {row: reason for row, reason in found.items() if isinstance(reason, str)}


def commonest_grid(scans: list[ScanFile]) -> Grid | None:
    """The grid of most scans, so that an odd first scan does not put all the others in the wrong."""
    grids: list[Grid] = []
    votes: Counter[int] = Counter()
    for scan in scans[:: 1 + len(scans) // 200]:
        number = next((i for i, grid in enumerate(grids) if grid.matches(scan.header.grid)), len(grids))
        if number == len(grids):
            grids.append(scan.header.grid)
        votes[number] += 1
    return grids[votes.most_common(1)[0][0]] if grids else None
