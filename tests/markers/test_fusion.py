from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from distmarker import TrainSettings, score, train
from distmarker.markers.fusion import fuse
from distmarker.markers.models import summary
from distmarker.markers.split import Split
from tests.markers.cohorts import GROUPS, plain, quick


@pytest.mark.parametrize("method", ["rda", "mkl", "ridge"])
def test_a_weak_modality_costs_nothing_and_a_good_one_adds(tmp_path, rng, method):
    y = np.arange(700) % 2
    shifts = {"first": (10, 0.45), "second": (10, 0.45), "noise": (200, 0)}
    cohorts = {
        name: plain(tmp_path / name, rng.normal(size=(700, width)) + shift * y[:, None], y)
        for name, (width, shift) in shifts.items()
    }
    cohort = replace(cohorts["first"], modalities={name: c.modalities["x"] for name, c in cohorts.items()})

    def fitted(*names):
        settings = TrainSettings(**GROUPS, **quick(method), method=method, modality=names, scaling="none")
        model = train(cohort[:120], tmp_path / "-".join(["model", *names]), settings)
        return roc_auc_score(y[120:], score(model, cohort[120:])["score"]), summary(model)["modalities"]

    alone, with_noise, (every, facts) = fitted("first")[0], fitted("first", "noise")[0], fitted(*shifts)
    assert with_noise > alone - 0.005 and every > alone + 0.04
    assert facts["noise"]["weight"] < 0.1 < 0.3 < facts["second"]["weight"]


@pytest.mark.parametrize("numeric", [False, True])
def test_a_modality_that_only_echoes_a_better_one_gets_no_weight(rng, numeric):
    rows, weighed = np.arange(150), []
    for _ in range(40):
        y = rng.normal(size=150) if numeric else rows % 2.0
        split = Split(rows, rows, y, rows, np.ones((150, 1)), units=(0, 1) if numeric else None)
        good, other = 1.5 * y + rng.normal(size=(2, 150))
        held_out = np.column_stack([good + rng.normal(size=150), good, other])
        weighed.append(fuse(held_out, np.empty((150, 0)), split)[1:] > 0)
    echo, *independent = np.mean(weighed, 0)
    assert echo <= 0.2 and min(independent) > 0.9
