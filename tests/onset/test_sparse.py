"""The sparse variational refit, against the exact posterior."""

import numpy as np
import pandas as pd
import pytest
import torch

from distmarker import Compute, OnsetSettings, fit_onset, predict_onset
from distmarker.onset import data
from distmarker.onset.kernels.notation import parse
from distmarker.onset.likelihoods.evidence import noise_variance
from distmarker.onset.posterior import Posterior
from distmarker.onset.sample import Sample
from distmarker.onset.sparse.posterior import SparsePosterior
from distmarker.onset.sparse.training import train
from distmarker.onset.tasks import one_thread

CUDA = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
DEVICES = ["cpu", pytest.param("cuda", marks=CUDA)]


def sample(rows, censored, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1.7, 1.7, (rows, 3))
    truth = np.sin(2 * x[:, 0]) + 0.5 * x[:, 1]
    y, last_seen = truth + 0.4 * rng.normal(size=rows), rng.normal(size=rows) + 99 * (not censored)
    return Sample(x, np.minimum(y, last_seen), np.arange(rows), y <= last_seen if censored else None), truth


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("censored", [False, True])
def test_it_agrees_with_the_exact_posterior(device, censored):
    (rows, _), (new, truth) = sample(600, censored), sample(200, censored, 1)
    with one_thread():
        kernel, inducing, calibration = train(parse("LIN(b) + SE", "abc"), rows, 40, 0, device)
        sparse, exact = SparsePosterior(kernel, inducing), Posterior(kernel, rows)
        np.testing.assert_allclose(sparse.mean(new.x), exact.mean(new.x), atol=0.04)
        np.testing.assert_allclose(sparse.variance(new.x), exact.variance(new.x), rtol=0.03)
    assert exact.log_likelihood - 3 < sparse.log_likelihood < exact.log_likelihood + 0.5
    assert np.mean((sparse.mean(new.x) - truth) ** 2) < 0.01
    assert noise_variance(kernel) == pytest.approx(0.16, rel=0.2)
    assert calibration == pytest.approx((0, 1, 0), abs=0.2)


@pytest.mark.parametrize("device", DEVICES)
def test_a_large_table_is_fitted_stored_and_predicted(device, tmp_path, monkeypatch, no_figures):
    monkeypatch.setattr(data, "MOST_EXACT_ROWS", 300)
    rows, _ = sample(400, True)
    table = pd.DataFrame(rows.x, columns=list("abc")).assign(years=np.exp(rows.y), event=rows.event)
    table.insert(0, "subject", [f"s{number}" for number in rows.groups])
    settings = OnsetSettings(
        target="years", event="event", kernel="SE", folds=2, restarts=0, inducing_points=24
    )
    compute = Compute(device="cuda", workers=1) if device == "cuda" else None
    record = fit_onset(table, tmp_path / "model", settings, compute=compute).record
    c_index = {row["approach"]: row["c_index"] for row in record["comparison"]}
    assert record["sparse"] and c_index["named kernel"] > c_index["Cox"] + 0.05
    held = pd.read_csv(tmp_path / "model" / "held_out.csv")
    np.testing.assert_allclose(
        predict_onset(tmp_path / "model", table)["prediction"], held["prediction"], rtol=1e-6
    )
