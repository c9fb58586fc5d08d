"""A scan that was smoothed otherwise than the training scans is atypical."""

import numpy as np
import pandas as pd
from scipy import ndimage

from distmarker import TrainSettings, score, train
from distmarker.markers.preparation import smoothness


def test_smoother_and_rougher_scans_are_flagged(study):
    sigmas = [1.0] * 30 + [1.25] * 3 + [0.7] * 3

    def volume(number):
        noise = np.random.default_rng(number).normal(size=(24, 24, 24))
        return (100 + 10 * ndimage.gaussian_filter(noise, sigmas[number])).astype(np.float32)

    study.write(len(sigmas), volume)
    cohort = study.ingest(study.frame.assign(group=study.frame["group"][:20]))
    settings = TrainSettings(label="group", control="CN", case="AD", method="mkl")
    scores = score(train(cohort, study.folder / "model", settings), cohort)
    assert scores["atypical"].tolist() == [sigma != 1 for sigma in sigmas]


def test_the_usual_range_spans_two_scanners_and_ignores_the_unknown():
    roughness = np.exp(np.r_[np.zeros(80), np.full(20, -1)] + np.random.default_rng(0).normal(0, 0.03, 100))
    usual = smoothness.learn(roughness)
    assert (smoothness.unlikeness(usual, np.r_[roughness, np.nan]) < 1).all()
    assert smoothness.learn(np.r_[roughness, [np.nan] * 50]) is None


def test_real_pet_scans_smoothed_further_are_flagged(study, real_data):
    from nilearn.image import smooth_img

    table = pd.read_csv(real_data / "fdg-pet/subjects.csv")[1::3]
    table["fdg"] = [str(real_data / "fdg-pet" / path) for path in table["fdg"]]
    held = table[::4].assign(Group="held")
    blurred = held.assign(Subject="blurred-" + held["Subject"], fdg=held["Subject"] + ".nii")
    for source, name in zip(held["fdg"], blurred["fdg"], strict=True):
        smooth_img(source, 6).to_filename(study.folder / name)
    rows = pd.concat([table.drop(held.index), held, blurred])
    cohort = study.ingest(rows, image="fdg", mask=real_data / "fdg-pet/mask.img")
    settings = TrainSettings(label="Group", control="nAD", case="AD", method="mkl")
    flagged = score(train(cohort, study.folder / "model", settings), cohort)["atypical"].to_numpy()
    assert flagged[-len(held) :].all() and not flagged[-2 * len(held) : -len(held)].any()
