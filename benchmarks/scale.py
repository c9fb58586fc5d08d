"""Each stage's time and memory on two workers of 1 GiB as a cohort grows; the Gram matrix; scoring.

The large cohort takes 8 GB, and the run about 30 GB of disk.
"""

import shutil
import sys

import dask.array
import numpy as np
import zarr
from scipy.linalg.blas import ssyrk

from benchmarks import studies
from benchmarks.harness import DISTMARKER, main, race
from distmarker import Cohort, Compute
from distmarker.cluster import open_runner
from distmarker.markers.gram import build_gram
from distmarker.markers.scans import Scans
from distmarker.store.folder import Folder

LIMITS = ["--workers", 2, "--memory", "1GiB", "--overwrite"]


def _stages(subjects, voxels, models):
    folder = studies.study(subjects, voxels)
    cohort, commands = folder / "training.zarr", {"ingest": studies.ingest(folder)[:-1]}
    shutil.rmtree(cohort, ignore_errors=True)
    for name, flags in models.items():
        commands[f"train {name}"] = [*DISTMARKER, "train", cohort, folder / name, *studies.GROUPS, *flags]
        commands[f"score {name}"] = [
            *DISTMARKER,
            "score",
            folder / name,
            cohort,
            "--out",
            folder / "scores.csv",
        ]
    work = f"{subjects:,} × {voxels:,} on 2 × 1 GiB"
    return race(work, {name: command + LIMITS for name, command in commands.items()}, 1)


def _gram(subjects, voxels, quick):
    folder = studies.study(subjects, voxels)
    path = studies.cohort(folder)
    scans = Scans(Cohort.open(path).modalities["t1"].values, np.arange(subjects), range(voxels))

    def ours():
        scratch = Folder.at(folder / "gram")
        scratch.remove()
        with open_runner(Compute(), small=quick) as runner:
            build_gram(runner, scans, scratch).load()

    def with_dask(width):
        x = dask.array.from_zarr(f"{path}/t1", chunks=(subjects, width))
        (x @ x.T).compute()

    def floor():
        values, total = (
            zarr.open_array(f"{path}/t1", mode="r"),
            np.zeros((subjects, subjects), "f4", order="F"),
        )
        for start in range(0, voxels, 65536):
            total = ssyrk(1.0, values[:, start : start + 65536].T, 1.0, total, trans=1, overwrite_c=1)

    contenders = {"distmarker, with starting workers": ours, "One Zarr read and BLAS syrk": floor}
    contenders |= {
        f"dask.array x @ x.T, chunks of {w:,} voxels": lambda w=w: with_dask(w) for w in (16384, 65536)
    }
    return race(f"Gram matrix, {subjects:,} × {voxels:,}", contenders, 1)


def _scoring(subjects, voxels):
    folder = studies.study(subjects, voxels)
    cohort = folder / "training.zarr"
    contenders = {
        "One Zarr read": [sys.executable, "-m", "benchmarks.rivals", "read", cohort],
        "score, default rDA": [
            *DISTMARKER,
            "score",
            folder / "rda",
            cohort,
            "--out",
            folder / "scores.csv",
            "--overwrite",
        ],
    }
    return race(f"Scoring {subjects:,} × {voxels:,}", contenders, 2)


def run(quick):
    both = {"rda": [], "mkl": ["--method", "mkl"]}
    if quick:
        return _stages(40, 500, {"rda": []}) + _gram(40, 500, quick) + _scoring(40, 500)
    rows = _stages(500, 1_000_000, {"paper": ["--preset", "paper"]})
    for shape in ((200, 1_000_000), (2000, 100_000), (2000, 1_000_000)):
        rows += _stages(*shape, both)
    return rows + _gram(2000, 1_000_000, quick) + _scoring(2000, 1_000_000)


if __name__ == "__main__":
    main(run)
