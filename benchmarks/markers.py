"""Whole jobs from scan files, against nilearn and scikit-learn, as whole processes."""

import os
import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.metrics import roc_auc_score

import distmarker
from benchmarks import rivals, studies
from benchmarks.harness import DISTMARKER, Command, main, race
from benchmarks.studies import GROUPS, in_turn

RIVAL = [sys.executable, "-m", "benchmarks.rivals"]


def _columns(folder):
    return [folder / "training.csv", "diagnosis", "CN", "t1"]


def train_command(folder, *flags):
    return [*DISTMARKER, "train", folder / "training.zarr", folder / "model", *GROUPS, "--overwrite", *flags]


def _auc(folder, scores):
    test = pd.read_csv(folder / "test.csv")
    return f"AUC {roc_auc_score(test['diagnosis'] == 'CN', scores):.3f} on {len(test)} new scans"


def our_auc(folder):
    return _auc(folder, distmarker.score(folder / "model", studies.cohort(folder, "test"))["score"])


def _from_files(folder, command):
    return Command(in_turn(studies.ingest(folder), command), (folder / "training.zarr",))


def _decoder(folder, size, repeats):
    files = [folder / "mask.nii.gz", folder / "decoder", *_columns(folder)]
    contenders = {
        "ingest and train": _from_files(folder, train_command(folder)),
        "nilearn's Decoder": [*RIVAL, "decode", "Decoder", 1, *files],  # With two jobs, it exhausts 24 GiB.
    }
    rows = race(f"Files to a default rDA, {size}", contenders, repeats)
    scans = [str(folder / path) for path in pd.read_csv(folder / "test.csv")["t1"]]
    rows[0].accuracy = our_auc(folder)
    rows[1].accuracy = _auc(folder, joblib.load(folder / "decoder").decision_function(scans).ravel())
    return rows


def _ridge(folder, size, repeats):
    mask = folder / "mask.nii.gz"
    contenders = {
        "ingest and train": _from_files(folder, train_command(folder, "--method", "ridge")),
        "NiftiMasker and RidgeClassifierCV": [*RIVAL, "ridge", mask, folder / "ridge", *_columns(folder)],
    }
    rows = race(f"Files to a tuned ridge, {size}", contenders, repeats)
    scans = rivals.masked(mask, [folder / path for path in pd.read_csv(folder / "test.csv")["t1"]])
    rows[0].accuracy = our_auc(folder)
    rows[1].accuracy = _auc(folder, joblib.load(folder / "ridge").decision_function(scans))
    return rows


def _pet(pet, folder):
    table, mask, cohort, model = pet / "subjects.csv", pet / "mask.img", folder / "pet.zarr", folder / "pet"
    ours = in_turn(
        [*DISTMARKER, "ingest", table, cohort, "--image", "fdg", "--mask", mask],
        [*DISTMARKER, "train", cohort, model, "--label", "Group", "--control", "nAD", "--case", "AD"],
    )
    files, compiled = [mask, folder / "decoder", table, "Group", "nAD", "fdg"], folder / "compiled"
    contenders = {
        "ingest and train": Command(ours, (cohort, model)),
        "The same, the first time after installing": Command(
            ["env", f"NUMBA_CACHE_DIR={compiled}", *ours], (cohort, model, compiled)
        ),
        "nilearn's Decoder": [*RIVAL, "decode", "Decoder", -1, *files],
        "nilearn's FREM": Command([*RIVAL, "decode", "FREMClassifier", -1, *files], limit=180),
    }
    return race("Files to a default rDA, 127 PET scans", contenders)


def _validation(folder, size, repeats):
    flags = ["--method", "mkl", "--folds", 10, "--repeats", 1, "--out", folder / "validation", "--overwrite"]
    validate = [*DISTMARKER, "validate", folder / "training.zarr", *GROUPS, *flags]
    contenders = {
        "ingest and validate": _from_files(folder, validate),
        "NiftiMasker and SVC": [*RIVAL, "svc", folder / "mask.nii.gz", folder / "svc.txt", *_columns(folder)],
        "validate alone, on the stored cohort": validate,
    }
    rows = race(f"Files to MKL on 10 folds, {size}", contenders, repeats)
    rows[0].accuracy = f"AUC {pd.read_csv(folder / 'validation/metrics.csv')['auc'][0]:.3f}"
    rows[1].accuracy = (folder / "svc.txt").read_text()
    return rows


def _paper(folder, size, option, values, repeats):
    contenders = {
        f"{option} {value}": train_command(folder, "--preset", "paper", option, value) for value in values
    }
    return race(f"train --preset paper, {size}", contenders, repeats)


def run(quick):
    subjects, voxels = (40, 500) if quick else (500, 1_000_000)
    folder, size, repeats = studies.study(subjects, voxels), f"{subjects} × {voxels:,}", 1 if quick else 3
    rows = [row for job in (_decoder, _ridge, _validation) for row in job(folder, size, repeats)]
    if not quick:
        rows += _paper(folder, size, "--workers", (2, 1), 2)
        if data := os.environ.get("DISTMARKER_DATA"):
            rows += _pet(Path(data, "fdg-pet").resolve(), folder)
    return rows


if __name__ == "__main__":
    main(run)
