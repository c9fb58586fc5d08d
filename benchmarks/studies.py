"""Simulated studies for the benchmarks, kept between runs in DISTMARKER_BENCHMARKS or a temporary folder."""

import atexit
import os
import shlex
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks.harness import DISTMARKER, process

GROUPS = ["--label", "diagnosis", "--control", "CN", "--case", "AD"]


@cache
def root():
    if kept := os.environ.get("DISTMARKER_BENCHMARKS"):
        return Path(kept)
    folder = tempfile.mkdtemp(prefix="distmarker-benchmarks-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


def study(subjects, voxels):
    """A folder whose `training.csv` has this many controls and cases; `test.csv` has a fifth as many."""
    folder = root() / f"{subjects}x{voxels}"
    if not (folder / "test.csv").exists():
        total = -(-subjects * 9 // 5) + 3
        process([*DISTMARKER, "simulate", folder, "--subjects", total, "--voxels", voxels, "--overwrite"])
        table = pd.read_csv(folder / "subjects.csv")
        for path in table["t1"][table["diagnosis"] == "MCI"]:
            (folder / path).unlink()
        table = table[table["diagnosis"] != "MCI"]
        table[:subjects].to_csv(folder / "training.csv", index=False)
        table[subjects:].to_csv(folder / "test.csv", index=False)
    return folder


def ingest(folder, table="training"):
    """The command that ingests one of a study's tables."""
    paths = [folder / f"{table}.csv", folder / f"{table}.zarr", "--mask", folder / "mask.nii.gz"]
    return [*DISTMARKER, "ingest", *paths, "--image", "t1", "--overwrite"]


def cohort(folder, table="training"):
    """That cohort, ingested if need be."""
    if not (folder / f"{table}.zarr/distmarker.json").exists():
        process(ingest(folder, table))
    return folder / f"{table}.zarr"


def in_turn(*commands):
    """One command that runs these one after another."""

    return ["sh", "-c", " && ".join(shlex.join(map(str, command)) for command in commands)]
