from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize
from sklearn.metrics import pairwise
from sklearn.svm import SVC

from distmarker import TrainSettings, score, train
from distmarker.cluster import open_runner
from distmarker.markers import gram as gram_tasks
from distmarker.markers.mkl import kernels, svm
from distmarker.markers.products import Products, product
from distmarker.markers.scans import Scans
from distmarker.store.folder import Folder
from tests.markers.cohorts import GROUPS, plain
from tests.markers.test_trainer import DEVICES


def reference_kernels(rows, columns):
    unit = np.square(columns).sum(1).mean()
    yield pairwise.linear_kernel(rows, columns) / unit
    yield from (pairwise.polynomial_kernel(rows, columns, p, 1 / (p * unit), 1) for p in kernels.DEGREES)
    yield from (pairwise.rbf_kernel(rows, columns, gamma / unit) for gamma in kernels.GAMMAS)


@pytest.mark.parametrize("tile", [2048, 16], ids=["whole", "tiled"])
def test_each_kernel_matches_scikit_learn(tmp_path, rng, monkeypatch, tile):
    monkeypatch.setattr(gram_tasks, "_TILES", (tile,))
    x = (1000 + rng.normal(size=(40, 40_000)) + rng.normal(size=(40, 1))).astype("f4")
    design, training = np.column_stack([np.ones(40), rng.normal(size=40)]), np.arange(5, 35)
    values = plain(tmp_path, x, np.zeros(40)).modalities["x"].values
    with open_runner(small=True) as runner:
        built = gram_tasks.build_gram(
            runner, Scans(values, np.arange(40), range(40_000)), Folder.at(tmp_path)
        )
    products = Products.adjusted(built.load(), design, training)
    left = x - design @ np.linalg.lstsq(design[training], x[training].astype(float))[0]
    ours = kernels.kernels(products, products.column_norms.mean())
    for kernel, expected in zip(ours, reference_kernels(left, left[training]), strict=True):
        assert np.abs(kernel - expected).max() <= 1e-5 * np.abs(expected).max()


@pytest.mark.parametrize("device", DEVICES)
def test_products_on_each_device(rng, device):
    x = rng.normal(size=(20, 500)).astype("f4")
    np.testing.assert_allclose(product(x, x, device), x.astype(float) @ x.T, atol=1e-3)


@pytest.mark.parametrize("norm", [1.0, 1.5, 2.0, 4.0])
def test_lp_norm_reaches_a_general_solvers_objective(rng, norm):
    y = np.arange(24) % 2.0
    sign, views = 2 * y - 1, [rng.normal(size=(24, 3)) + shift * y[:, None] for shift in (1.5, 0.7, 0)]
    stack = np.array([view @ view.T for view in views])
    weights = svm.learn_weights(stack, y, 0.5, norm, tolerance=1e-6)
    mixed = np.tensordot(weights, stack, 1)
    coefficients = svm.solve(mixed, y, 0.5)
    ours = np.abs(coefficients).sum() - coefficients @ mixed @ coefficients / 2

    # The primal of Eq. 12, with the weights eliminated: a squared mixed norm, plus the slacks.
    def primal(z):
        lengths = np.sqrt(np.square(z[:9].reshape(3, 3)).sum(1) + 1e-14)
        return np.linalg.norm(lengths, 2 * norm / (norm + 1)) ** 2 / 2 + 0.5 * z[10:].sum()

    margins = optimize.LinearConstraint(
        np.column_stack([sign[:, None] * np.hstack(views), sign, np.eye(24)]), 1
    )
    bounds = [(None, None)] * 10 + [(0, None)] * 24
    best = optimize.minimize(
        primal, np.ones(34), method="SLSQP", bounds=bounds, constraints=margins, tol=1e-10
    )
    assert ours == pytest.approx(best.fun, rel=1e-3)
    assert np.linalg.norm(weights, norm) == pytest.approx(1)


def test_a_noise_modality_gets_the_smaller_weight(tmp_path, rng):
    y = np.arange(60) % 2
    real = plain(tmp_path / "real", rng.normal(size=(60, 50)) + 0.6 * y[:, None], y)
    noise = plain(tmp_path / "noise", rng.normal(size=(60, 50)), y).modalities["x"]
    both = replace(real, modalities={"noise": noise, "real": real.modalities["x"]})
    model = train(both, tmp_path / "model", TrainSettings(**GROUPS, method="mkl", norm=1.5, scaling="none"))
    totals = {about["name"]: sum(about["kernel_weights"].values()) for about in model.record["modalities"]}
    assert totals["noise"] < 0.7 * totals["real"]


def test_scores_match_an_svm_in_memory_after_the_cohort_is_gone(tmp_path, rng):
    y, age = np.arange(70) % 2, rng.normal(size=70)
    x = (5 + rng.normal(size=(70, 20_000)) + 0.05 * y[:, None] + 0.1 * age[:, None]).astype("f4")
    settings = TrainSettings(**GROUPS, method="mkl", svm_c=3, scaling="none", adjust=["age"])
    model = train(plain(tmp_path / "old", x[:50], y[:50], age=age[:50]), tmp_path / "model", settings)
    Folder.at(tmp_path / "old").remove()
    scores = score(model, plain(tmp_path / "new", x[50:], y[50:], age=age[50:]))["score"]
    design = np.column_stack([np.ones(70), age])
    left = x - design @ np.linalg.lstsq(design[:50], x[:50].astype(float))[0]
    mixed = np.mean([k / (np.diag(k).mean() - k[:50].mean()) for k in reference_kernels(left, left[:50])], 0)
    expected = SVC(C=3, kernel="precomputed", tol=1e-6).fit(mixed[:50], y[:50]).decision_function(mixed[50:])
    assert np.corrcoef(np.log(scores / (1 - scores)), expected)[0, 1] > 1 - 1e-8


@pytest.mark.parametrize("voxels", [3, 300], ids=["overlapping", "separable"])
def test_the_path_over_c_equals_a_fit_for_each(rng, monkeypatch, voxels):
    y = (np.arange(60) % 3 == 0).astype(float)
    x = (rng.normal(size=(60, voxels)) + 0.3 * y[:, None]) / voxels**0.5
    expected, solve, solved = [svm.solve(x @ x.T, y, c) for c in svm.C_GRID], svm.solve, []
    monkeypatch.setattr(svm, "solve", lambda *problem: solved.append(problem) or solve(*problem))
    np.testing.assert_allclose(list(svm._path(x @ x.T, y, svm.C_GRID)), expected, atol=1e-5)
    assert (len(solved) < len(svm.C_GRID)) == (voxels == 300)
