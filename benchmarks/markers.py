"""Whole jobs from scan files, against nilearn and scikit-learn, as whole processes."""

import os
import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.metrics import roc_auc_score

import distmarker
from benchmarks import studies
from benchmarks.harness import DISTMARKER, main, race
from benchmarks.studies import GROUPS, in_turn

RIVAL = [sys.executable, "-m", "benchmarks.rivals"]


def _columns(folder):
    return [folder / "training.csv", "diagnosis", "CN", "t1"]


def _train(folder, *flags):
    return [*DISTMARKER, "train", folder / "training.zarr", folder / "model", *GROUPS, "--overwrite", *flags]


def _decoder(folder, size):
    contenders = {
        "ingest and train": in_turn(studies.ingest(folder), _train(folder)),
        # With two jobs, Decoder exhausts 24 GiB.
        "nilearn's Decoder": [
            *RIVAL,
            "decode",
            "Decoder",
            1,
            folder / "mask.nii.gz",
            folder / "decoder",
            *_columns(folder),
        ],
    }
    rows = race(f"Files to a default rDA, {size}", contenders, 1)
    test = pd.read_csv(folder / "test.csv")
    ours = distmarker.score(folder / "model", studies.cohort(folder, "test"))["score"]
    theirs = joblib.load(folder / "decoder").decision_function([str(folder / path) for path in test["t1"]])
    for row, scores in zip(rows, (ours, theirs.ravel()), strict=True):
        row.accuracy = f"AUC {roc_auc_score(test['diagnosis'] == 'CN', scores):.3f} on {len(test)} new scans"
    return rows


def _pet(pet, folder):
    columns = [pet / "mask.img", folder / "decoder", pet / "subjects.csv", "Group", "nAD", "fdg"]
    ingest = [
        "ingest",
        pet / "subjects.csv",
        folder / "pet.zarr",
        "--image",
        "fdg",
        "--mask",
        pet / "mask.img",
    ]
    train = [
        "train",
        folder / "pet.zarr",
        folder / "pet",
        "--label",
        "Group",
        "--control",
        "nAD",
        "--case",
        "AD",
    ]
    contenders = {
        "ingest and train": in_turn(*([*DISTMARKER, *command, "--overwrite"] for command in (ingest, train))),
        "nilearn's Decoder": [*RIVAL, "decode", "Decoder", -1, *columns],
    }
    work = "Files to a default rDA, 127 PET scans"
    return race(work, contenders) + race(
        work, {"nilearn's FREM": [*RIVAL, "decode", "FREMClassifier", -1, *columns]}, 1
    )


def _validation(folder, size, repeats):
    flags = ["--method", "mkl", "--folds", 10, "--repeats", 1, "--out", folder / "validation", "--overwrite"]
    contenders = {
        "ingest and validate": in_turn(
            studies.ingest(folder), [*DISTMARKER, "validate", folder / "training.zarr", *GROUPS, *flags]
        ),
        "NiftiMasker and SVC": [*RIVAL, "svc", folder / "mask.nii.gz", folder / "svc.txt", *_columns(folder)],
    }
    rows = race(f"Files to MKL on 10 folds, {size}", contenders, repeats)
    rows[0].accuracy = f"AUC {pd.read_csv(folder / 'validation/metrics.csv')['auc'][0]:.3f}"
    rows[1].accuracy = (folder / "svc.txt").read_text()
    return rows


def _workers(folder, size, repeats):
    contenders = {
        f"--workers {count}": _train(folder, "--preset", "paper", "--workers", count) for count in (2, 1)
    }
    return race(f"train --preset paper, {size}", contenders, repeats)


def run(quick):
    subjects, voxels = (40, 500) if quick else (500, 1_000_000)
    folder, size = studies.study(subjects, voxels), f"{subjects} × {voxels:,}"
    if "--cuda" in sys.argv:
        studies.cohort(folder)
        rows = []
        for device in ("cuda", "cpu"):
            rows += race(
                f"train --preset paper, {size}",
                {device: _train(folder, "--preset", "paper", "--device", device)},
                1,
            )
            scores = distmarker.score(folder / "model", studies.cohort(folder, "test"))["score"]
            rows[
                -1
            ].accuracy = (
                f"AUC {roc_auc_score(pd.read_csv(folder / 'test.csv')['diagnosis'] == 'CN', scores):.3f}"
            )
        return rows
    rows = _decoder(folder, size) + _validation(folder, size, 1 if quick else 2)
    if not quick:
        rows += _workers(folder, size, 1)
        if data := os.environ.get("DISTMARKER_DATA"):
            rows += _pet(Path(data, "fdg-pet").resolve(), folder)
    return rows


if __name__ == "__main__":
    main(run)
