"""How often a marker trained on decline claims a gain, when the scans are noise and when they are not.

python -m benchmarks.marker_decline [METHOD] [RUNS]
"""

import logging
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import distmarker
from distmarker.store.arrays import array_cohort
from distmarker.store.folder import Folder
from distmarker.workflows.enrich import measure_effects, size_tables

SHAPES = ((100, 1000), (200, 20), (400, 1000))
"""Subjects and voxels."""


def claims_a_gain(method, subjects, voxels, signal, seed, folder):
    """One study, whose scans share a `signal` with each subject's decline."""
    rng = np.random.default_rng([seed, subjects])
    hidden, start = rng.normal(size=subjects), rng.normal(20, 3, subjects)
    decline = 1 + 2 * (0.6 * hidden + 0.8 * rng.normal(size=subjects))
    scans = (
        9
        + rng.normal(size=(subjects, voxels))
        + np.outer(hidden, signal * rng.normal(size=voxels) / voxels**0.25)
    )
    cohort = array_cohort(scans, Folder.at(folder / "cohort"), shared=True)
    cohort = replace(cohort, table=pd.DataFrame({"decline": decline.astype(str)}))
    settings = distmarker.ValidateSettings(target="decline", method=[method], seed=seed)
    scores = distmarker.validate(cohort, folder / "validation", settings, overwrite=True)["scores"]
    visits = pd.DataFrame(
        {
            "subject": np.tile(cohort.subjects, 2),
            "months": np.repeat([0, 24], subjects),
            "y": [*start, *(start + decline)],
        }
    )
    timing = {"time": "months", "time_unit": "months", "horizon": 24}
    trial = distmarker.Enrich(outcome=["y"], worse=["y=up"], keep=["score=high"], **timing)
    return bool(size_tables(measure_effects(scores, visits, trial), trial).summary["demonstrated"][0])


def main(method="ridge", runs=200):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as directory:
        for subjects, voxels in SHAPES:
            for name, signal, count in (("noise", 0, int(runs)), ("a real marker", 1, int(runs) // 10)):
                found = [
                    claims_a_gain(method, subjects, voxels, signal, seed, Path(directory))
                    for seed in range(count)
                ]
                print(
                    f"{method}, {subjects} × {voxels}, {name}: a gain in {sum(found)} of {count}", flush=True
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
