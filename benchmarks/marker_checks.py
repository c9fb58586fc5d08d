"""Faulty scans, planted regions, nilearn's Decoder and the coverage of validation's intervals. No times."""

import os
import tempfile
import warnings
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import distmarker
from benchmarks.rivals import nifti_mask
from distmarker.markers import folds
from distmarker.markers.validation import metrics
from distmarker.workflows.simulate import simulate

GROUPS = {"label": "Group", "control": "nAD", "case": "AD"}


def interval_coverage(shift, runs):
    """How often the interval holds the folds' true AUC: a nearest-mean rule, 120 subjects, 50 features."""
    rng, y, groups, covered = np.random.default_rng(0), np.arange(120) % 2.0, np.arange(120), 0
    for _ in range(runs):
        x, scores, truths = rng.normal(size=(120, 50)), np.empty((2, 120)), []
        x[:, 0] += shift * y
        drawn = np.array([folds.stratified(y, groups, 5, rng) for _ in scores])
        for repeat, fold in np.ndindex(2, 5):
            held = drawn[repeat] == fold
            w = x[~held & (y == 1)].mean(0) - x[~held & (y == 0)].mean(0)
            scores[repeat, held] = x[held] @ w
            truths.append(norm.cdf(shift * w[0] / np.linalg.norm(w) / 2**0.5))
        low, high = metrics.auc(scores, drawn, y, groups, 0).interval(60)
        covered += low <= np.mean(truths) <= high
    return covered / runs


def decoder_auc(pet, cohort, tested):
    """The mean AUC of nilearn's Decoder on the same folds and scaled scans."""
    from nilearn.decoding import Decoder
    from nilearn.masking import apply_mask, unmask

    mask = nifti_mask(pet / "mask.img")
    x = apply_mask([pet / path for path in cohort.table["fdg"]], mask)
    x /= x.mean(1, keepdims=True)
    y, found = (cohort.table["Group"] == "nAD").to_numpy(int), []
    for _, rows in tested.groupby(["repeat", "fold"]):
        held = np.isin(cohort.subjects, rows["subject"])
        decoder = Decoder(mask=mask).fit(unmask(x[~held], mask), y[~held])
        found.append(roc_auc_score(y[held], decoder.decision_function(unmask(x[held], mask)).ravel()))
    return np.mean(found)


def faults(pet, cohort, folder):
    """The flag's rate on held-out scans with each fault, and the shift from 400 times the counts."""
    changes = {
        "untouched": lambda v: v,
        "flipped front to back": lambda v: v[:, ::-1],
        "shifted 20 mm sideways": lambda v: np.roll(v, 10, 0),
        "shifted 20 mm forward": lambda v: np.roll(v, 10, 1),
        "shifted 20 mm up": lambda v: np.roll(v, 10, 2),
        "400 times brighter": lambda v: 400 * v,
    }
    halves = [np.arange(len(cohort)) % 2 == half for half in (0, 1)]
    settings = distmarker.TrainSettings(**GROUPS)
    models = [
        distmarker.train(cohort[~half], folder / f"model-{i}", settings) for i, half in enumerate(halves)
    ]
    scores = {}
    for name, change in changes.items():
        for subject, path in zip(cohort.subjects, cohort.table["fdg"], strict=True):
            image = nibabel.load(pet / path)
            nibabel.save(
                nibabel.Nifti1Image(change(image.get_fdata(dtype="f4")), image.affine),
                folder / f"{subject}.nii",
            )
        cohort.table.assign(fdg=cohort.subjects + ".nii").to_csv(folder / "changed.csv", index=False)
        like = distmarker.IngestSettings(image="fdg", like=cohort.folder.url)
        changed = distmarker.ingest(folder / "changed.csv", folder / name, like)
        scores[name] = pd.concat(
            distmarker.score(m, changed[half]) for m, half in zip(models, halves, strict=True)
        )
    moved = np.abs(scores["400 times brighter"]["score"] - scores["untouched"]["score"]).max()
    return pd.Series({name: table["atypical"].mean() for name, table in scores.items()}), moved


def planted_regions(folder):
    """How well each marker's pattern ranks the voxels where the default simulation's disease acts."""
    simulate(folder / "study")
    scans = distmarker.IngestSettings(image="t1", mask=folder / "study/mask.nii.gz")
    cohort = distmarker.ingest(folder / "study/subjects.csv", folder / "simulated", scans)

    def read(path):
        return nibabel.load(folder / path).get_fdata().flat[cohort.modality("t1").voxels]

    found = {}
    for method in ("rda", "mkl"):
        settings = distmarker.TrainSettings(label="diagnosis", control="CN", case="AD", method=method)
        distmarker.maps(
            distmarker.train(cohort, folder / method, settings), cohort, folder / f"{method}-maps"
        )
        found[method] = roc_auc_score(
            read("study/truth_t1.nii.gz") > 0, -read(f"{method}-maps/t1_pattern.nii.gz")
        )
    return found


def main():
    warnings.simplefilter("ignore")
    pet = Path(os.environ["DISTMARKER_DATA"], "fdg-pet")
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        settings = distmarker.IngestSettings(image="fdg", mask=pet / "mask.img")
        cohort = distmarker.ingest(pet / "subjects.csv", folder / "cohort", settings)
        print(
            "Share flagged:\n{}\nLargest move of a score at 400×: {:.1e}".format(*faults(pet, cohort, folder))
        )
        print("Voxel AUC of the planted regions:", planted_regions(folder))
        paper = distmarker.ValidateSettings(**GROUPS, method=["rda"], preset="paper")
        print("--preset paper:", distmarker.validate(cohort, folder / "paper", paper)["metrics"]["auc"][0])
        same_folds = distmarker.ValidateSettings(**GROUPS, method=["ridge"], repeats=5, seed=7)
        tested = distmarker.validate(cohort, folder / "folds", same_folds)["folds"]
        print("nilearn's Decoder:", decoder_auc(pet, cohort, tested))
    print("Coverage at true AUCs near 0.5, 0.7 and 0.9:", [interval_coverage(s, 500) for s in (0, 1.1, 2.2)])


if __name__ == "__main__":
    main()
