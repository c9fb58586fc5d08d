"""Every command and estimator, once each, on studies of shapes that nothing was tuned to.

Commands are whole processes with default workers. Estimators are timed in this process, on NumPy arrays.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import distmarker
from benchmarks.harness import DISTMARKER, process, seconds
from benchmarks.studies import GROUPS

VISITS = ["--time", "months", "--time-unit", "months", "--horizon", 24]


@dataclass(frozen=True)
class Shape:
    """A simulated study, in which a third of the subjects have MCI and are not trained on."""

    subjects: int
    voxels: int
    modalities: tuple = ("t1",)
    masked: bool = True
    marker: tuple = ()
    rda: tuple = ()


ODD = "--block-size 37 --learners-per-block 3 --layers 19 --layers 5 --batch 23 --layout local"
SHAPES = {
    "Small": Shape(60, 5000),
    "Few subjects": Shape(45, 2_000_000),
    "Many subjects": Shape(4000, 5000),
    "Large": Shape(900, 500_000),
    "Three modalities": Shape(300, 100_000, ("t1", "fdg", "av45"), False, ("--adjust", "age")),
    "Odd blocks": Shape(333, 77_777, rda=tuple(ODD.split())),
}


def _commands(shape, study):
    cohort, table, out = study / "cohort", study / "subjects.csv", lambda name: ["--out", study / name]
    scans = [flag for name in shape.modalities for flag in ("--image", name)]
    scans += ["--mask", study / "mask.nii.gz"] if shape.masked else []
    size = ["--subjects", shape.subjects, "--voxels", shape.voxels, "--modalities", len(shape.modalities)]
    marker, regions = [*GROUPS, *shape.marker], study / "regions.csv"
    return {
        "simulate": [study, *size],
        "ingest": [table, cohort, *scans],
        "inspect --verify": [cohort],
        "train": [cohort, study / "rda", *marker, *shape.rda],
        "train --method mkl": [cohort, study / "mkl", *marker],
        "score, rDA": [study / "rda", cohort, *out("scores.csv")],
        "score, MKL": [study / "mkl", cohort, *out("mkl.csv")],
        "validate --repeats 1": [cohort, *marker, *shape.rda, *out("validation")],
        "maps": [study / "rda", cohort, *out("maps")],
        "regions": [cohort, "--atlas", study / "atlas.nii.gz", *out("volumes.csv")],
        "enrich": [study / "scores.csv", study / "visits.csv", "--outcome", "mmse", *VISITS, *out("trial")],
        "onset fit": [regions, study / "onset", "--target", "years_to_onset", "--id", "subject"],
        "onset predict": [study / "onset", regions, *out("onset.csv")],
        "init": [table, *out("new.toml")],
    }


def _estimators(study):
    table, regions = pd.read_csv(study / "subjects.csv"), pd.read_csv(study / "regions.csv").dropna()
    rows = np.flatnonzero(table["diagnosis"] != "MCI")
    x = distmarker.Cohort.open(study / "cohort").modality("t1").values.read(rows, slice(None))
    scans = x, table["diagnosis"].to_numpy()[rows]
    volumes = regions.drop(columns=["subject", "years_to_onset"]), regions["years_to_onset"]
    for name, (x, y) in {
        "RDAClassifier": scans,
        "MKLClassifier": scans,
        "KernelSearchRegressor": volumes,
    }.items():
        estimator = getattr(distmarker, name)()
        yield f"{name}.fit", seconds(estimator.fit, x, y)
        yield f"{name}.predict", seconds(estimator.predict, x)


def measure(shape, quick):
    with tempfile.TemporaryDirectory() as directory:
        study = Path(directory, "study")
        for name, arguments in list(_commands(shape, study).items())[: 4 if quick else None]:
            yield name, seconds(process, [*DISTMARKER, *name.partition(",")[0].split(), *arguments])
        yield from _estimators(study)


def run(quick):
    shapes = {"Tiny": Shape(45, 500)} if quick else SHAPES
    return {name: (shape, dict(measure(shape, quick))) for name, shape in shapes.items()}


def table(results):
    """Seconds, with a column for each shape."""
    shapes, columns = zip(*results.values(), strict=True)
    sizes = [f"{shape.subjects:,} × {shape.voxels:,}" for shape in shapes]
    lines = [["Seconds", *results], ["---"] * (1 + len(results)), ["Subjects × voxels", *sizes]]
    lines += [[name, *(f"{column[name]:.2f}" for column in columns)] for name in columns[0]]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


if __name__ == "__main__":
    print(table(run("--quick" in sys.argv)))
