"""rDA's cover, the ridge on its hidden units, and its blend with the learners."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.metrics import r2_score, roc_auc_score

from distmarker import TrainSettings, score, train
from distmarker.cluster.threads import on_threads
from distmarker.markers.rda import blocks, readout
from distmarker.markers.rda.blend import cover_share
from distmarker.markers.rda.cover import Cover
from distmarker.markers.rda.ensemble import Ensemble
from distmarker.markers.rda.holdout import Holdout
from distmarker.markers.split import Split
from distmarker.settings.rda import RdaSettings
from distmarker.store.folder import Folder
from tests.markers.cohorts import GROUPS, QUICK, plain


def numeric_split(y, rows, design=None):
    design = np.ones((rows, 1)) if design is None else design
    return Split(
        np.arange(rows), np.arange(len(y)), (y - y.mean()) / y.std(), np.arange(len(y)), design, (0, 1)
    )


def read_out(units, split, folder):
    """From units (units, rows), saved as two bundles."""
    cover = Cover(Ensemble(1, 2, 1, 1), Folder.at(folder) / "hidden", None)
    for name, part in zip(cover.names, np.array_split(units, 2), strict=True):
        centres = part[:, split.training].mean(1)
        cover.hidden.save(name, {"units": part - centres[:, None], "centres": centres})
    holdout = Holdout.of(split, TrainSettings(**GROUPS))
    with on_threads(1) as runner:
        return readout.read_out(runner, cover, split, holdout, Folder.at(folder) / "scratch"), holdout


def test_the_cover_uses_every_allowed_voxel_equally(rng):
    drawn = blocks.covering(np.r_[np.ones(50), np.zeros(9)].astype("f4"), 21, 8, rng)
    uses = np.bincount(drawn.ravel(), minlength=59)
    assert drawn.shape == (21, 8) and set(uses[:50]) == {3, 4} and not uses[50:].any()


def test_only_the_defaults_have_a_cover():
    shape = Ensemble.cover(RdaSettings(), 500, 19_900)
    assert 0 <= shape.blocks * shape.size - 19_900 < shape.size
    for settings in ({"preset": "paper"}, {"cover": 0}, {"holdout_folds": 0}):
        assert Ensemble.cover(RdaSettings(**settings), 500, 19_900) is None


def test_the_readout_is_scikit_learns_ridge_with_the_best_held_out_penalty(rng, tmp_path):
    x, age = 3 + rng.normal(size=(90, 40)), rng.normal(size=(90, 1))
    y = (x[:, :10].sum(1) + 2 * age[:, 0] + 3 * rng.normal(size=90))[:70]
    split = numeric_split(y, 90, np.column_stack([np.ones(90), age]))
    found, holdout = read_out(x.T, split, tmp_path)

    def adjusted(values, rows):
        return values[rows] - LinearRegression().fit(age[:70][rows], values[rows]).predict(age[:70][rows])

    def weights(rows, penalty):
        return Ridge(penalty).fit(adjusted(x[:70], rows), adjusted(split.y, rows)).coef_

    centred, everyone = x - x[:70].mean(0), np.ones(70, bool)
    penalties = readout.PENALTIES * np.square(centred[:70]).sum(1).mean()
    held_out = np.zeros((len(penalties), 70))
    for outputs, penalty in zip(held_out, penalties, strict=True):
        for held in holdout.pools:
            outputs[held] = centred[:70][held] @ weights(~held, penalty)
    best = np.square(held_out - adjusted(split.y, everyone)).sum(1).argmin()
    assert 0 < best < len(penalties) - 1
    np.testing.assert_allclose(found.held_out, held_out[best], atol=1e-8)
    np.testing.assert_allclose(found.weights, weights(everyone, penalties[best]), atol=1e-8)
    np.testing.assert_allclose(found.raw, found.intercept + x @ found.weights, atol=1e-8)


def test_panels_of_subjects_come_close_to_one_ridge(rng, tmp_path, monkeypatch):
    x = rng.normal(size=(900, 20))
    y = x.sum(1) + 3 * rng.normal(size=900)
    split = numeric_split(y[:600], 900)
    whole = read_out(x.T, split, tmp_path / "whole")[0]
    monkeypatch.setattr(readout, "PANEL", 250)
    dealt = read_out(x.T, split, tmp_path / "dealt")[0]
    assert 0.99 < np.corrcoef(whole.raw[600:], dealt.raw[600:])[0, 1] < 1
    assert dealt.raw.std() == pytest.approx(whole.raw.std(), rel=0.1)


def test_the_share_follows_the_better_output_and_stays_even_without_evidence(rng):
    y = rng.normal(size=400)
    (good, twin), noise = y + rng.normal(size=(2, 400)), rng.normal(0, 2**0.5, 400)
    split = numeric_split(y, 400)
    assert cover_share(good, noise, split) < 0.15 and cover_share(noise, good, split) > 0.85
    assert 0.35 < cover_share(good, twin, split) < 0.65
    assert 0.3 < cover_share(noise, rng.normal(0, 2**0.5, 400), split) < 0.7


def test_a_signal_under_shared_noise_needs_the_cover(rng, tmp_path):
    """No voxel shows it alone, and a block has too few to cancel the noise."""
    y = np.arange(600) % 2
    x = rng.normal(size=(600, 60)) @ rng.normal(size=(60, 1000)) / 2 + rng.normal(size=(600, 1000))
    x += 0.14 * np.outer(y, rng.choice([-1, 1], 1000))
    cohort = plain(tmp_path / "cohort", x, y)

    def auc(name, **settings):
        model = train(cohort[:250], tmp_path / name, TrainSettings(**GROUPS, **QUICK, **settings))
        return roc_auc_score(y[250:], score(model, cohort[250:])["score"])

    ridge = RidgeCV(np.logspace(0, 6, 13)).fit(x[:250], y[:250]).predict(x[250:])
    covered = auc("covered")
    assert covered > auc("bare", cover=0) + 0.1 and covered > roc_auc_score(y[250:], ridge) - 0.05


@pytest.mark.parametrize(
    "settings", [{}, {"cover": 0}, {"tau": "t"}, {"preset": "paper", "blocks": 5}], ids=str
)
def test_a_number_is_predicted_in_its_own_units(rng, tmp_path, settings):
    x = rng.normal(size=(400, 12))
    target = 70 + 5 * (x[:, 0] - x[:, 1]) + 3 * rng.normal(size=400)
    cohort = plain(tmp_path / "cohort", x, np.zeros(400), age=target)
    model = train(cohort[:200], tmp_path / "model", TrainSettings(target="age", **settings))
    assert r2_score(target[200:], score(model, cohort[200:])["score"]) > 0.7  # At most 0.85.


def test_a_curve_in_few_features_is_learned(rng, tmp_path):
    x = rng.normal(size=(600, 3))
    target = x[:, 0] ** 2 + x[:, 1] * x[:, 2] + 0.5 * rng.normal(size=600)
    cohort = plain(tmp_path / "cohort", x, np.zeros(600), age=target)
    model = train(cohort[:300], tmp_path / "model", TrainSettings(target="age", scaling="none"))
    assert r2_score(target[300:], score(model, cohort[300:])["score"]) > 0.6  # A line explains nothing.
