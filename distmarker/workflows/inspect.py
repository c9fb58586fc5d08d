"""Describes a stored result, and checks that all of it is as it was written."""

from functools import partial
from typing import Any

from distmarker.cluster import Runner, open_runner
from distmarker.errors import DamagedStoreError, listing
from distmarker.markers.models import summary
from distmarker.settings.compute import Compute
from distmarker.store.checksums import SEAL
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Folder, Location
from distmarker.store.model import Model
from distmarker.store.record import Record, read_record
from distmarker.store.rule import LockedRule
from distmarker.store.study import check_stages
from distmarker.store.verify import NOT_CHECKED_IN_FORMAT_1, damaged_files, listed_files

_FILES_PER_TASK = 128
_SMALL_FILES = 4096
_DIGESTS = ("fingerprint", "checksums", SEAL)


def _verify(folder: Folder, record: Record, compute: Compute | Runner | None) -> int:
    """Read every file of a result, and a study's stages with it, and return how many there are."""
    faults, files = check_stages(folder, record) if record["kind"] == "study" else ([], [])
    files += listed_files(folder, record)
    tasks = [files[start : start + _FILES_PER_TASK] for start in range(0, len(files), _FILES_PER_TASK)]
    with open_runner(compute, small=len(files) <= _SMALL_FILES) as runner:
        runner.expect(folder.url)
        for found in runner.map(
            partial(damaged_files, folder, threads=folder.threads), tasks, label="Verifying"
        ):
            faults += found
    if faults:
        raise DamagedStoreError(
            f"{folder} has missing, truncated, altered or swapped files ({len(faults)}): "
            f"{listing(faults, 50)}. Restore them from a copy, or build it again with --overwrite."
        )
    return len(files)


def inspect(
    path: Location, *, verify: bool = False, compute: Compute | Runner | None = None
) -> dict[str, Any]:
    """Describe the result at `path`. With `verify`, raise an error that names its damaged files."""
    record = read_record(path)
    facts = {key: record[key] for key in ("kind", "format", "version")}
    if verify:
        facts["verified_files"] = _verify(Folder.at(path), record, compute)
    if record["format"] == 1:
        facts["not_checked"] = NOT_CHECKED_IN_FORMAT_1
    if record["kind"] == "cohort":
        return facts | Cohort.open(path).describe()
    if record["kind"] == "marker":
        return facts | summary(Model.open(path))
    if record["kind"] == "rule":
        return facts | LockedRule.open(path).describe()
    return facts | {key: value for key, value in record.items() if key not in _DIGESTS}
