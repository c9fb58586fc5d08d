"""Projects training to 50,000 subjects × 3 modalities × 1,000,000 voxels on 100 workers, from measured tasks.

Tasks are timed one at a time at 500 subjects, and scaled by how their work grows. Task counts and memory
are those that --dry-run would print. Storage is taken to keep up.
"""

from collections import Counter

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import distmarker
from benchmarks import studies
from benchmarks.harness import seconds
from benchmarks.serial import Measuring
from distmarker.cluster import open_runner
from distmarker.cluster.runner import task_memory, worker_memory
from distmarker.cohorts.sources import open_source
from distmarker.markers.method import find_method
from distmarker.markers.rda.autoencoders import trainer
from distmarker.markers.rda.autoencoders.batches import Batches
from distmarker.markers.rda.autoencoders.draws import draw
from distmarker.markers.split import Split
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Folder
from distmarker.store.matrix import SLAB, Matrix

MEASURED, SUBJECTS, VOXELS, WORKERS = 500, 50_000, 1_000_000, 100
GROUPS = {"label": "diagnosis", "control": "CN", "case": "AD"}


def timed(job, *arguments):
    """The seconds of a job's tasks by stage, and those of its client."""
    runner = Measuring(seconds)
    whole = seconds(job, *arguments, compute=runner, overwrite=True)
    stages = Counter({stage: sum(readings) for stage, readings in runner.readings.items()})
    return stages, whole - stages.total()


def main():
    import sklearn.svm  # noqa: F401  Its import is no task's cost.

    folder, growth = studies.study(MEASURED, VOXELS), SUBJECTS / MEASURED
    scans = distmarker.IngestSettings(image="t1", mask=folder / "mask.nii.gz")
    stored, costs, client = folder / "training.zarr", {}, {}
    with threadpool_limits(1):
        reading, client["ingest"] = timed(distmarker.ingest, folder / "training.csv", stored, scans)
        view = Cohort.open(stored)[:]  # Like a cohort of 50,000, a view has its levels read afresh.
        for method in ("mkl", "rda", "rda"):  # The first rDA also loads the trainer.
            settings = distmarker.TrainSettings(**GROUPS, method=method)
            costs[method], client[method] = timed(distmarker.train, view, folder / method, settings)
        # At this size a task trains a single block, which is less efficient per learner.
        x, rows = (
            np.random.default_rng(0).standard_normal((1, SUBJECTS, 128), "f4"),
            np.arange(SUBJECTS * 4 // 5),
        )
        block = seconds(
            trainer.train, x, Batches.of([rows], [rows % 2], 32), draw(settings, 0, range(2), 128)
        )
    with open_runner(distmarker.Compute(workers=2)) as cluster:
        overhead = seconds(list, cluster.map(abs, range(1000))) / 1000
    every = np.arange(SUBJECTS)
    modality = Modality(
        None, np.arange(VOXELS), every >= 0, True, every, Matrix(Folder(""), (SUBJECTS, VOXELS), (16, SLAB))
    )
    cohort = Cohort(None, "", every, every, pd.DataFrame(), dict.fromkeys("abc", modality), {})
    split, table = Split(every, every, every % 2.0, every, np.ones((SUBJECTS, 1))), []
    for method, measured in costs.items():
        methods = [find_method(method)(settings)]
        for stage in (
            open_source(cohort, settings).plan(methods, split, task_memory(2**30), saving=True).stages
        ):
            word = stage.name.split()[0]
            work = (
                measured[word]
                * growth ** (2 if word in ("Gram", "Fitting") else 1)
                * (3 if stage.final else 1)
            )
            work = block * stage.tasks if word == "Training" else work
            parallel = (5 if method == "rda" else 1) if stage.final else min(WORKERS, stage.tasks)
            minutes = max(work / parallel, overhead * stage.tasks) / 60
            table.append((method, word, stage.tasks, minutes, stage.read / 1e12, stage.memory))
    frame = pd.DataFrame(table, columns=["method", "stage", "tasks", "minutes", "TB read", "memory"])
    totals = frame.groupby(["method", "stage"], sort=False).agg(
        dict.fromkeys(frame.columns[2:5], "sum") | {"memory": "max"}
    )
    print(totals.assign(memory=totals["memory"].map(worker_memory)).round(2).to_string())
    print(f"Scheduling: {1000 * overhead:.1f} ms per task. Client seconds at {MEASURED} scans: {client}")
    on_workers, on_client = 3 * growth * reading.total() / WORKERS / 60, 3 * growth * client["ingest"] / 60
    print(f"Ingest: {on_workers:.1f} minutes on workers, {on_client:.1f} on the client.")


if __name__ == "__main__":
    main()
