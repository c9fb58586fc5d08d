import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from distmarker.markers import moments
from distmarker.markers.rda import blocks, tau
from distmarker.markers.rda.ensemble import Ensemble, learn_inputs
from distmarker.settings.rda import RdaSettings


def separation(x, y, kind, design=None):
    learns = np.ones((1, len(y)), bool)
    design = np.ones((len(y), 1)) if design is None else design

    def tiles():
        return ((slice(i, i + 7), x[i : i + 7].astype("f4")) for i in range(0, len(y), 7))

    sums = moments.weighted_sums(moments.residuals(tiles, design), tau.weightings(y, learns))
    return tau.separation(sums, kind, np.array([[np.sum(y == 0), np.sum(y == 1)]]))[0]


def test_scores_match_scipy(rng, monkeypatch):
    monkeypatch.setattr(tau, "_SHARED_VARIANCE", 0)
    y, age = np.arange(45) % 3 // 2, rng.normal(size=45)
    x = 100 + rng.normal(size=(45, 6)) * (1 + y[:, None]) + y[:, None] + age[:, None]
    design = np.column_stack([np.ones(45), age])
    left = x - design @ np.linalg.lstsq(design, x)[0]
    a, b = left[y == 0], left[y == 1]
    t = stats.ttest_ind_from_stats(a.mean(0), a.std(0), len(a), b.mean(0), b.std(0), len(b), equal_var=False)
    np.testing.assert_allclose(separation(x, y, "t", design), np.abs(t.statistic), rtol=1e-3)
    line = np.linspace(-25, 25, 20001)[:, None]
    p, q = (stats.norm.pdf(line, part.mean(0), part.std(0)) for part in (a, b))
    np.testing.assert_allclose(
        separation(x, y, "kl", design), stats.entropy(p, q) + stats.entropy(q, p), rtol=1e-3
    )


def test_a_voxel_constant_in_one_group_does_not_take_over(rng):
    y = np.arange(60) % 2
    x = rng.normal(size=(60, 4))
    x[:, 0], x[:, 1], x[:, 2] = 7.3, np.arange(60) == 0, x[:, 2] + 5 * y
    constant, edge, signal, _ = separation(x, y, "kl")
    assert constant == 0 and edge < signal


def evidence(x, y, learns=None, batch=1000):
    tiles = ((slice(i, i + batch), x[i : i + batch].astype("f4")) for i in range(0, len(y), batch))
    return tau.evidence(tiles, y, np.ones((1, len(y)), bool) if learns is None else learns)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_evidence_matches_scipy_in_any_unit(rng, unit):
    y = rng.normal(size=300)
    x = 50 + rng.normal(size=(300, 6)) * np.exp(0.3 * y[:, None]) + np.outer(y, np.linspace(0, 1, 6))
    x[:, 0] = 7.3
    centred = (x - x.mean(0))[:, 1:]
    shares = np.array(
        [stats.pearsonr(each, y[:, None], axis=0).statistic ** 2 for each in (centred, centred**2)]
    )
    carriers = 300 / stats.kurtosis(centred, fisher=False)
    expected = np.r_[0, (shares / (1 - shares)).sum(0) * carriers / (carriers + 10)]
    np.testing.assert_allclose(evidence(unit * x, y)[0], expected, rtol=1e-3)
    np.testing.assert_allclose(evidence(unit * x, y, batch=128)[0], expected, rtol=0.25)


def test_evidence_ignores_the_labels_that_a_tessellation_may_not_see(rng):
    x, y, learns = rng.normal(size=(50, 9)), np.arange(50) % 2.0, np.arange(50)[None] < 40
    np.testing.assert_array_equal(evidence(x, y, learns), evidence(x, np.where(learns[0], y, 1 - y), learns))


def test_tau_leaves_rarely_lesioned_voxels_alone(rng):
    y = np.arange(400) % 2.0
    common = rng.random((400, 200)) < np.where(y == 1, 0.08, 0.14)[:, None]
    x = np.column_stack([common, rng.random((400, 1800)) < 0.007])
    thin = x.sum(0) <= 5
    assert tau.distribution(separation(x, y, "kl"), 2)[thin].sum() > 0.5
    assert tau.distribution(evidence(x, y)[0], 2)[thin].sum() < 0.05


def test_a_block_of_sparse_maps_has_one_scale(rng):
    x = (rng.random((200, 6)) < [0.01, 0.3, 0, 0.1, 0.1, 0.5]).astype("f4")
    scale = learn_inputs(x.copy(), np.ones((200, 1)), 3, sparse=True)["scale"]
    expected = x.var(0).reshape(2, 3).mean(1).repeat(3) ** -0.5
    np.testing.assert_allclose(scale, np.where(x.any(0), expected, 0), rtol=1e-5)


@given(st.integers(1, 300), st.integers(1, 40))
def test_disjoint_blocks_share_the_mask_evenly(voxels, count):
    shape = Ensemble.shape(RdaSettings(layout="disjoint", blocks=count), 1, 50, voxels)
    drawn = blocks.disjoint(np.ones(voxels, "f4"), shape.blocks, shape.size, np.random.default_rng(0))
    assert sorted(drawn[drawn >= 0]) == list(range(voxels))
    assert np.ptp((drawn >= 0).sum(1)) <= 1
    assert [block for _, members in shape.bundles for block in members] == list(range(shape.blocks))


def test_the_first_draw_follows_tau(rng):
    weights = np.array([0.5, 0.3, 0.2, 0], "f4")
    first = [blocks.disjoint(weights, 1, 3, rng)[0, 0] for _ in range(3000)]
    np.testing.assert_allclose(np.bincount(first, minlength=4) / 3000, weights, atol=0.03)


def test_overlapping_blocks_are_reweighed(rng):
    weights = np.concatenate([np.full(100, 20), np.ones(800), np.zeros(100)]).astype("f4")
    drawn = blocks.overlapping(weights, 200, 20, rng)
    assert all(len(set(block)) == 20 for block in drawn)
    uses = np.bincount(drawn.ravel(), minlength=1000)
    assert not uses[900:].any()
    # Independent draws would favour the first voxels 20 to 1, and miss a quarter of the others.
    assert 1.5 < uses[:100].mean() / uses[100:900].mean() < 5 and uses[:900].min() > 0


def test_local_blocks_stay_in_their_cube(rng):
    columns = np.arange(8000).reshape(20, 20, 20)
    drawn = blocks.local(np.ones(8000, "f4"), 30, 27, rng, columns, np.array([2, 2, 3]))
    places = np.array(np.unravel_index(drawn, columns.shape))
    assert (np.ptp(places, axis=2).max(1) <= [4, 4, 6]).all()
    assert all(len(set(block)) == 27 for block in drawn)


def test_the_paper_preset():
    shape = Ensemble.shape(RdaSettings(preset="paper"), 1, 500, 1_000_000)
    assert (shape.blocks, shape.size) == (5000, 200)
    assert RdaSettings(preset="paper", blocks=7).blocks == 7
    with pytest.raises(ValueError, match="holdout"):
        RdaSettings(holdout_folds=1)
