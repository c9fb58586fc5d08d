import numpy as np
import pytest
from distributed import Client
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from distmarker.cluster import open_runner
from distmarker.markers.rda import pooling
from distmarker.store.folder import Folder

LOOPBACK = {
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "host": "127.0.0.1",
    "protocol": "tcp://",
}


@pytest.mark.parametrize(("learners", "subjects"), [(120, 40), (24, 90)], ids=["dual", "primal"])
def test_matches_scikit_learn_on_dask_workers(tmp_path, rng, monkeypatch, learners, subjects):
    monkeypatch.setattr(pooling, "PIECE", 16)
    h, y = rng.random((learners, subjects + 5)).astype("f4"), rng.integers(2, size=subjects).astype(float)
    folder, rows = Folder.at(tmp_path), np.arange(subjects)
    for number, bundle in enumerate(np.split(h, 6)):
        folder.save(str(number), {"h": bundle})
    outputs = pooling.Outputs([(folder, str(number)) for number in range(6)], learners, rows, rows)
    assert len(outputs.parts()) > 1
    with Client(processes=False, n_workers=2, threads_per_worker=1, **LOOPBACK), open_runner() as runner:
        (solved,) = pooling.solve_ridges(runner, [(outputs, y - y.mean())], 1.0, False, folder / "scratch")
    h = h.T.astype(float)
    expected = Ridge(alpha=1.0).fit(h[:subjects], y)
    np.testing.assert_allclose(solved["weights"], expected.coef_, atol=1e-10)
    np.testing.assert_allclose(solved["fitted"] + y.mean(), expected.predict(h), atol=1e-10)
    centred = h[:subjects] - h[:subjects].mean(0)
    left_out = cross_val_predict(
        Ridge(alpha=1.0, fit_intercept=False), centred, y - y.mean(), cv=LeaveOneOut()
    )
    np.testing.assert_allclose(solved["left_out"], left_out, atol=1e-10)
