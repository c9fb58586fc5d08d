"""How much of an ingest of many small scans falls to the client, in CPU seconds.

The local cluster's scheduler lives in the client's process, so it is counted apart: everything but the
main thread.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from distmarker.cluster import open_runner
from distmarker.settings.compute import Compute
from distmarker.settings.ingest import IngestSettings
from distmarker.settings.simulate import SimulateSettings
from distmarker.workflows.ingest import ingest
from distmarker.workflows.simulate import simulate


def cpu_seconds():
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return np.array([time.thread_time(), time.process_time() - time.thread_time(), workers])


def report(quick):
    subjects, voxels = (600, 2000) if quick else (20_000, 50_000)
    with tempfile.TemporaryDirectory() as directory, open_runner(Compute(workers=2)) as runner:
        study = Path(directory, "study")
        simulate(study, SimulateSettings(subjects=subjects, voxels=voxels), compute=runner)
        settings, before = IngestSettings(image="t1", mask=study / "mask.nii.gz"), cpu_seconds()
        ingest(study / "subjects.csv", Path(directory, "cohort"), settings, compute=runner)
        client, scheduler, workers = spent = cpu_seconds() - before
    print(
        f"Ingest of {subjects:,} × {voxels:,}: client {client:.1f} s ({client / spent.sum():.0%}), "
        f"scheduler {scheduler:.1f} s, workers {workers:.1f} s."
    )


if __name__ == "__main__":
    report("--quick" in sys.argv)
