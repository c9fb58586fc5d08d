"""Whether a marker's job runs on this process's threads or on new workers."""

from collections.abc import Iterable

from distmarker.cluster.machine import cores, gpus
from distmarker.store.cohort import Cohort

_SMALL = 2**26
"""Jobs that read no more values than this run on threads."""
_FEW_CORES, _SMALL_ON_FEW = 4, 2**31
"""A few threads seldom wait for the GIL, so they stay ahead of workers on larger jobs too."""


def suits_threads(values: int) -> bool:
    """Whether a job that reads this many values is quicker on threads than on new workers."""
    return values <= _SMALL or (values <= _SMALL_ON_FEW and cores() <= _FEW_CORES and not gpus())


def is_small(cohort: Cohort, modalities: Iterable[str], scans: int) -> bool:
    """`suits_threads`, for this many of a cohort's scans."""
    return suits_threads(scans * sum(len(cohort.modality(name).voxels) for name in modalities))
