"""False evidence from maps and from sites, and what harmonising gains, on real cohorts. No times.

Name studies to run only those: `python -m benchmarks.site_accuracy maps site_label left_out`.
"""

import logging
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

import distmarker
from benchmarks.maps import dice, pet_cohort, scaled, surviving, surviving_in_nilearn
from distmarker.cluster import open_runner
from distmarker.markers.preparation.connectomes import Roots
from distmarker.store.arrays import array_cohort
from distmarker.store.folder import Folder

RUNS = 100
AUTISM = {"label": "diagnosis", "control": "control", "case": "autism"}


def maps(folder):
    """The PET scans' true map against nilearn's, and how often shuffled labels leave any voxel."""
    cohort = pet_cohort(folder / "pet")
    scans, y = scaled(cohort), (cohort.table["Group"] == "AD").to_numpy(float)
    settings = distmarker.TrainSettings(label="Group", control="nAD", case="AD", method="ridge")
    model = distmarker.train(cohort, folder / "model", settings)
    print(distmarker.maps(model, cohort, folder / "maps")["findings"]["fdg"])
    shown = (
        nibabel.load(folder / "maps/fdg_significant.nii.gz").get_fdata().flat[cohort.modality("fdg").voxels]
    )
    print(
        f"Dice with permuted_ols: {dice(shown != 0, surviving_in_nilearn(scans.read(), y)):.3f}", flush=True
    )
    rng = np.random.default_rng(1)
    with open_runner(distmarker.Compute(), small=True) as runner:  # Asking for skill too can only lower this.
        false = sum(surviving(runner, scans, rng.permutation(y), run).any() for run in range(RUNS))
    print(f"Shuffled labels leave a voxel in {false} of {RUNS} runs.")


def _connectomes(folder):
    data = Path(os.environ["DISTMARKER_DATA"], "connectomes")
    settings = distmarker.IngestSettings(features=[f"connectome={data / 'connectomes.npy'}"])
    return distmarker.ingest(data / "subjects.csv", folder / "connectomes", settings, overwrite=True)


def site_label(folder):
    """Among controls, a label that is 80% "case" at half the sites and 20% at the rest."""
    cohort = _connectomes(folder)
    rows = np.flatnonzero(cohort.table["diagnosis"] == "control")
    x = Roots(cohort.modality("connectome").values, "upper").read(rows, slice(None)).astype(float)
    # A ridge sees scans only through their inner products, which these few columns keep.
    sizes, vectors = np.linalg.eigh((x - x.mean(0)) @ (x - x.mean(0)).T)
    small = array_cohort(vectors * np.sqrt(sizes.clip(0)), Folder.at(folder / "small"))
    table, rng, found = cohort.table.iloc[rows].reset_index(drop=True), np.random.default_rng(2), []
    for run in range(RUNS):
        sites = rng.permutation(table["site"].unique())
        cases = rng.random(len(rows)) < np.where(table["site"].isin(sites[::2]), 0.8, 0.2)
        relabelled = replace(small, table=table.assign(diagnosis=np.where(cases, "autism", "control")))
        settings = distmarker.ValidateSettings(**AUTISM, method=["ridge"], scaling="none", seed=run)
        found.append(distmarker.validate(relabelled, folder / f"run-{run}", settings)["metrics"].iloc[0])
    ridge = pd.DataFrame(found)
    print(ridge[["auc", "within_site_auc"]].mean().round(3).to_string())
    print(f"Of {RUNS} runs, the AUC's interval is above chance in {np.sum(ridge['auc_low'] > 0.5)},")
    print(f"and evidence is reported in {np.sum(ridge['within_site_auc_low'] > 0.5)}.", flush=True)
    settings = distmarker.ValidateSettings(**AUTISM, method=["ridge", "demographics"])
    print(
        "The true diagnosis:", distmarker.validate(cohort, folder / "true", settings)["metrics"].T, sep="\n"
    )


def left_out(folder):
    """Each site of the connectomes left out in turn, without harmonising and with."""
    cohort = _connectomes(folder)
    for method in ("ridge", "mkl", "rda"):
        for harmonise in (False, True):
            settings = distmarker.ValidateSettings(
                **AUTISM, method=[method], leave_site_out=True, harmonise=harmonise
            )
            row = distmarker.validate(cohort, folder / f"{method}-{harmonise}", settings)["metrics"].iloc[0]
            shown = row[["auc", "auc_low", "auc_high", "balanced_accuracy", "brier"]]
            print(method, "harmonised" * harmonise, shown.astype(float).round(4).to_dict(), flush=True)


if __name__ == "__main__":
    logging.getLogger("distmarker").setLevel(logging.ERROR)
    for study in (maps, site_label, left_out):
        if study.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as directory:
                study(Path(directory))
