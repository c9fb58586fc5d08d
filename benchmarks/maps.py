"""The permutation test of `maps`: against nilearn on real PET scans, and at scale on two workers of 1 GiB."""

import os
from pathlib import Path

import numpy as np
from nilearn.mass_univariate import permuted_ols

import distmarker
from benchmarks import studies
from benchmarks.harness import DISTMARKER, main, process, race
from distmarker.cluster import open_runner
from distmarker.cluster.machine import cores
from distmarker.markers.maps.permutation import SHUFFLES, Contrasts
from distmarker.markers.maps.significance import find_evidence
from distmarker.markers.preparation.steps import Divide
from distmarker.markers.scans import Scans


def pet_cohort(folder):
    pet = Path(os.environ["DISTMARKER_DATA"], "fdg-pet")
    settings = distmarker.IngestSettings(image="fdg", mask=pet / "mask.img")
    return distmarker.ingest(pet / "subjects.csv", folder, settings, overwrite=True)


def scaled(cohort):
    """The first modality's scans, each divided by its mean."""
    stored = Scans.whole(next(iter(cohort.modalities.values())), np.arange(len(cohort)))
    return Scans(stored.values, stored.rows, stored.columns, (Divide(stored.read().mean(1)),))


def surviving(runner, scans, y, seed=0):
    """Which voxels the test of `maps` leaves, with one site and one scan per subject."""
    contrasts = Contrasts.of(y, np.ones((len(y), 1)), 0 * scans.rows, scans.rows, np.random.default_rng(seed))
    return find_evidence(runner, "scans", scans, contrasts).significant != 0


def surviving_in_nilearn(x, y, jobs=1):
    found = permuted_ols(y[:, None], x, n_perm=SHUFFLES, random_state=0, n_jobs=jobs)
    return found["logp_max_t"][0] >= -np.log10(0.05)


def dice(one, other):
    return 2 * np.sum(one & other) / max(1, one.sum() + other.sum())


def _against_nilearn(cohort, y):
    scans, found = scaled(cohort), {}
    x = scans.read()

    def ours():
        with open_runner(distmarker.Compute(), small=True) as runner:
            found["ours"] = surviving(runner, scans, y)
        return f"{found['ours'].sum():,} voxels"

    def nilearn(jobs):
        theirs = surviving_in_nilearn(x, y, jobs)
        return f"{theirs.sum():,} voxels; Dice {dice(found['ours'], theirs):.3f}"

    contenders = {"distmarker, reading from the cohort": ours}
    contenders |= {
        f"permuted_ols in memory, n_jobs={n}": lambda n=n: nilearn(n) for n in sorted({1, cores()})
    }
    return race(f"{SHUFFLES:,} shuffles, {len(y)} × {scans.width:,}", contenders, 2)


def _whole_command(subjects, voxels):
    folder = studies.study(subjects, voxels)
    cohort, model = studies.cohort(folder), folder / "mapped"
    process([*DISTMARKER, "train", cohort, model, *studies.GROUPS, "--method", "ridge", "--overwrite"])
    limits = ["--workers", 2, "--memory", "1GiB", "--overwrite"]
    command = [*DISTMARKER, "maps", model, cohort, "--out", folder / "ridge-maps", *limits]
    return race(f"{subjects:,} × {voxels:,} on 2 × 1 GiB", {"maps, the whole command": command}, 1)


def run(quick):
    if quick:
        cohort = distmarker.Cohort.open(studies.cohort(studies.study(40, 500)))
        cases = cohort.table["diagnosis"] == "AD"
    else:
        cohort = pet_cohort(studies.root() / "pet.zarr")
        cases = cohort.table["Group"] == "AD"
    large = (40, 500) if quick else (500, 1_000_000)
    return _against_nilearn(cohort, cases.to_numpy(float)) + _whole_command(*large)


if __name__ == "__main__":
    main(run)
