import subprocess
import sys

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray
from distributed import Client, get_task_stream
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import distmarker
from distmarker import MKLClassifier, MKLRegressor, RDAClassifier, RDARegressor, RidgeRegressor, score
from tests.markers.cohorts import QUICK, quick, voxels
from tests.markers.test_ridge import LOOPBACK

KINDS = {"rda": RDAClassifier, "mkl": MKLClassifier}
SMALL = RDAClassifier(blocks=2, options={"holdout_folds": 2, "pretraining_epochs": 1})
TOO_FEW = "The check has fewer than the five scans of each class that a marker needs."


@parametrize_with_checks(
    [SMALL, MKLClassifier(svm_c=1), RidgeRegressor()],
    expected_failed_checks=lambda _: dict.fromkeys(["check_fit2d_1feature"], TOO_FEW),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_every_kind_of_input_gives_the_commands_scores(model, cohort, tmp_path):
    expected, labels, x = score(model, cohort)["score"], cohort.table["diagnosis"], voxels(cohort, "fdg")
    kind = KINDS[model.record["method"]]
    lazy = dask.array.from_array(x, (37, 1000))
    for data in (cohort, x, x.astype(float), np.asfortranarray(x), lazy, xarray.DataArray(lazy)):
        options = quick(model.record["method"]) | ({"modality": ["fdg"]} if data is cohort else {})
        fitted = kind(control="CN", case="AD", options=options).fit(data, labels)
        np.testing.assert_allclose(fitted.marker(data), expected, atol=1e-6)
    fitted.save(tmp_path / "saved")
    np.testing.assert_array_equal(kind.load(tmp_path / "saved").predict_proba(x), fitted.predict_proba(x))
    np.testing.assert_allclose(kind.load(model.folder.url).predict_proba(cohort)[:, 1], expected)
    assert {path.suffix for path in (tmp_path / "saved").rglob("*.*")} == {".json", ".npz"}


@pytest.mark.parametrize("kind", [SMALL, MKLClassifier()], ids=KINDS)
def test_an_array_is_read_where_it_lies_and_left_as_it_was(kind, rng, monkeypatch):
    monkeypatch.setattr("distmarker.store.arrays._written", None)
    x, y = rng.random((20, 50)), np.arange(20) % 2
    x.flags.writeable = False
    assert np.isfinite(clone(kind).fit(x, y).marker(x)).all()
    with pytest.raises(distmarker.UserError, match="infinity"):
        clone(kind).fit(x * 1e39, y)


def test_the_control_may_be_either_class(rng):
    y = np.arange(40) % 2
    x = pd.DataFrame(rng.normal(size=(40, 20)) + y[:, None]).add_prefix("v")
    fitted = MKLClassifier(control=0, scaling="none").fit(x, y)
    assert fitted.score(x, y) > 0.9 and fitted.marker(x)[y == 0].mean() > 0.8


def test_pipelines_and_searches(cohort):
    known = cohort[(cohort.table["diagnosis"] != "MCI").to_numpy()]
    y = known.table["diagnosis"]
    search = GridSearchCV(MKLClassifier(), {"svm_c": [0.1, 1]}, cv=2, scoring="roc_auc", n_jobs=2).fit(
        known, y
    )
    assert search.best_score_ > 0.85
    pipeline = make_pipeline(StandardScaler(), RDAClassifier(scaling="none", options=QUICK))
    assert cross_val_score(pipeline, voxels(known, "t1"), y, cv=2, scoring="roc_auc").mean() > 0.75


def test_the_active_client_does_the_work(rng):
    x, y = rng.random((20, 5)), np.arange(20) % 2
    with Client(processes=False, n_workers=1, **LOOPBACK), get_task_stream() as stream:
        MKLClassifier().fit(dask.array.from_array(x), y)
    assert any(str(task["key"]).startswith("distmarker-") for task in stream.data)


def test_a_script_needs_no_main_guard(tmp_path):
    script = """
import numpy as np, distmarker
x, y = np.random.default_rng(0).random((20, 5)), np.arange(20) % 2
print(len(distmarker.MKLClassifier(compute=distmarker.Compute(workers=1)).fit(x, y).classes_))
"""
    (tmp_path / "script.py").write_text(script)
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True) == "2\n"


def test_every_public_name_is_documented():
    assert all(getattr(distmarker, name).__doc__ for name in dir(distmarker))
    with pytest.raises(AttributeError):
        distmarker.absent  # noqa: B018


@pytest.mark.parametrize("method", [*KINDS, "ridge"])
def test_a_regressor_gives_the_commands_predictions(cohort, tmp_path, method):
    kind = {"rda": RDARegressor, "mkl": MKLRegressor, "ridge": RidgeRegressor}[method]
    settings = distmarker.TrainSettings(target="age", method=method, modality=["t1"], **quick(method))
    expected = score(distmarker.train(cohort[:60], tmp_path / "model", settings), cohort)["score"]
    x, decades = voxels(cohort, "t1"), (cohort.table["age"].astype(float) / 10).round(3)
    kind(options=quick(method)).fit(x[:60], decades[:60]).save(tmp_path / "saved")
    np.testing.assert_allclose(10 * kind.load(tmp_path / "saved").predict(x), expected, atol=1e-2)
    with pytest.raises(distmarker.UserError, match="model of a number"):
        KINDS.get(method, RDAClassifier).load(tmp_path / "saved")
