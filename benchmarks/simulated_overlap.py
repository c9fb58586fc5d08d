"""How well a linear SVM tells simulated CN from AD, by modality and voxel count."""

import sys

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

from distmarker.settings.simulate import SimulateSettings
from distmarker.simulate.scans import MODALITIES, draw_scan
from distmarker.simulate.subjects import draw_subject


def svm_auc(settings, modality, scaled):
    """Five-fold AUC. `scaled` divides each scan by its mean."""
    subjects = [draw_subject(number, settings) for number in range(settings.subjects)]
    subjects = [subject for subject in subjects if subject.diagnosis != "MCI"]
    scans = np.array([draw_scan(subject, modality, settings) for subject in subjects])
    if scaled:
        scans /= scans.mean(1, keepdims=True)
    cases = [subject.diagnosis == "AD" for subject in subjects]
    scans -= scans.mean(0)  # An SVM with an intercept is unchanged by this; float32 products are not.
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    svm = SVC(kernel="precomputed", C=100 / settings.voxels)
    return roc_auc_score(
        cases, cross_val_predict(svm, scans @ scans.T, cases, cv=folds, method="decision_function")
    )


if __name__ == "__main__":
    sizes, seeds = ([500], 1) if "--quick" in sys.argv else ([500, 2000, 20_000, 100_000], 5)
    print("| Voxels | " + " | ".join(MODALITIES) + " |\n" + "|---" * 4 + "|")
    for voxels in sizes:
        studies = [SimulateSettings(voxels=voxels, seed=seed) for seed in range(seeds)]
        aucs = [np.mean([svm_auc(study, name, name == "fdg") for study in studies]) for name in MODALITIES]
        print(f"| {voxels:,} | " + " | ".join(f"{auc:.2f}" for auc in aucs) + " |")
