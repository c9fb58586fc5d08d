"""The whole job, small, as command lines that each back end runs."""

import io

import numpy as np
import pandas as pd

from distmarker.cli.main import run

METHODS = ("rda", "mkl")


def steps(root, methods=METHODS):
    """From nothing to `root`/<method>.csv."""
    study, cohort = f"{root}/study", f"{root}/cohort.zarr"
    labels = ["--label", "diagnosis", "--control", "CN", "--case", "AD"]
    commands = [
        ["simulate", study, "--subjects", "60", "--voxels", "2000"],
        ["ingest", f"{study}/subjects.csv", cohort, "--image", "t1", "--mask", f"{study}/mask.nii.gz"],
    ]
    for method in methods:
        commands.append(["train", cohort, f"{root}/{method}", *labels, "--method", method])
        commands.append(["score", f"{root}/{method}", cohort, "--out", f"{root}/{method}.csv"])
    return commands


def run_here(commands):
    for command in commands:
        assert run(command) == 0, command


def assert_same_scores(found, expected):
    """Compare the contents of two score files."""
    found, expected = (pd.read_csv(io.BytesIO(content)) for content in (found, expected))
    assert list(found.subject) == list(expected.subject)
    assert expected.score.std() > 0.01
    np.testing.assert_allclose(found.score, expected.score, atol=1e-5, rtol=0)
