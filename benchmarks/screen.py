"""One million-voxel scan through `screen`, as a whole process, against importing and reading alone.

    python -m benchmarks.screen [--quick]

The target is at most twice the floor. Few subjects train the models, which keeps this short; an rDA of 256
or more subjects has blocks of twice the size, so they are set here to be that large.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import distmarker
from benchmarks.harness import main, race
from distmarker.settings.simulate import SimulateSettings
from distmarker.workflows.simulate import simulate

FLOOR = "import sys, numpy, scipy, pandas, nibabel; nibabel.load(sys.argv[1]).get_fdata(dtype='f4')"
MODELS = {"rda": {"block_size": 128}, "ridge": {}}


def enrichment(out):
    """A rule fixed in advance, on made-up subjects: only its cut-off matters here."""
    random = np.random.default_rng(0)
    people = pd.DataFrame({"subject": [f"p{number}" for number in range(100)], "score": random.random(100)})
    visits = pd.concat([people.assign(months=0, y=0.0), people.assign(months=24, y=random.normal(1, 1, 100))])
    trial = {"outcome": ["y"], "worse": ["y=up"], "time": "months", "time_unit": "months", "horizon": 24}
    distmarker.enrich(people, visits, out, distmarker.Enrich(**trial, rule=["score<=0.5"], resamples=200))


def locked_rules(folder, voxels):
    """A rule for each method, and a scan that none was trained on."""
    study, cohort = folder / "study", folder / "cohort"
    simulate(study, SimulateSettings(subjects=36, voxels=voxels, modalities=1))
    scans = distmarker.IngestSettings(image=("t1",), mask=(str(study / "mask.nii.gz"),))
    distmarker.ingest(study / "subjects.csv", cohort, scans)
    enrichment(folder / "result")
    for method, own in MODELS.items():
        settings = distmarker.TrainSettings(label="diagnosis", control="CN", case="AD", method=method, **own)
        distmarker.train(cohort, folder / method, settings)
        distmarker.lock(folder / "result", folder / f"{method}-rule", {"score": folder / method})
    return {method: folder / f"{method}-rule" for method in MODELS}, study / "scans/sub-00002_t1.nii.gz"


def run(quick):
    voxels, repeats = (1000, 1) if quick else (1_000_000, 5)
    with tempfile.TemporaryDirectory() as directory:
        rules, scan = locked_rules(Path(directory), voxels)
        contenders = {
            "Importing NumPy, SciPy, pandas and nibabel, and reading it": [sys.executable, "-c", FLOOR, scan]
        }
        for method, rule in rules.items():
            contenders[f"screen, {method}"] = [
                sys.executable,
                "-m",
                "distmarker",
                "screen",
                rule,
                "--scan",
                f"t1={scan}",
            ]
        return race(f"One scan of {voxels:,} voxels", contenders, repeats)


if __name__ == "__main__":
    main(run)
