"""`KernelSearchRegressor` among scikit-learn's tools."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from distmarker.estimators.onset import KernelSearchRegressor
from distmarker.settings.onset import OnsetSettings
from distmarker.workflows.onset import fit_onset, predict_onset

QUICK = {"max_layers": 1, "restarts": 0}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(60, 13))).add_prefix("v")
    x.iloc[5, 1] = np.nan
    return x, np.sin(2 * x["v0"]) + x["v2"] + 0.2 * rng.normal(size=60)


@parametrize_with_checks([KernelSearchRegressor(options=QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_it_predicts_what_the_command_does(table, tmp_path, preset):
    (x, y), ids, options = table, [f"s{99 - row // 2}" for row in range(60)], {"max_layers": 2}
    folds = {} if preset == "paper" else {"folds": 2}
    settings = OnsetSettings(target="y", id="id", adjust=("v3",), seed=4, preset=preset, **folds, **options)
    fit_onset(x.assign(y=y, id=ids), tmp_path / "model", settings)
    expected = predict_onset(tmp_path / "model", x)[["prediction", "sd"]].T
    fitted = KernelSearchRegressor(adjust=["v3"], random_state=4, preset=preset, options=options).fit(
        x, y, ids
    )
    for estimator in (fitted, KernelSearchRegressor.load(tmp_path / "model")):
        np.testing.assert_allclose(estimator.predict(x.iloc[:, ::-1], return_std=True), expected, rtol=1e-9)


def test_every_kind_of_array_gives_the_same_model(table):
    x, y = table
    expected = KernelSearchRegressor(options=QUICK).fit(x, y).predict(x)
    lazy = da.from_array(x.to_numpy(), chunks=20)
    named = xr.DataArray(lazy, dims=("row", "region"), coords={"region": list(x.columns)})
    for features, target in (
        (x.to_numpy(), list(y)),
        (lazy, da.from_array(y.to_numpy())),
        (named, xr.DataArray(y)),
        (x.to_xarray(), y),
    ):
        found = KernelSearchRegressor(options=QUICK).fit(features, target).predict(features)
        np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_it_works_in_a_pipeline_and_a_grid_search(table):
    pipeline = make_pipeline(StandardScaler(), KernelSearchRegressor(options={"restarts": 0}))
    kernels = ["LIN(x2)", "LIN(x2) + SE(x0)"]
    grid = GridSearchCV(pipeline, {"kernelsearchregressor__kernel": kernels}, cv=2).fit(*table)
    assert grid.best_estimator_[-1].kernel_ == kernels[1]
    assert grid.best_score_ > 0.8


@pytest.mark.parametrize("named", [True, False])
def test_it_is_saved_without_pickles(table, tmp_path, named):
    x, y = table if named else (table[0].to_numpy(), table[1])
    fitted = KernelSearchRegressor(adjust=[3], options=QUICK).fit(x, y)
    fitted.save(tmp_path / "model")
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".npz"}
    np.testing.assert_array_equal(
        KernelSearchRegressor.load(tmp_path / "model").predict(x), fitted.predict(x)
    )
    columns = table[0] if named else pd.DataFrame(x).add_prefix("x")
    np.testing.assert_allclose(predict_onset(tmp_path / "model", columns)["prediction"], fitted.predict(x))


def test_too_many_rows_are_refused_before_they_are_computed():
    with pytest.raises(ValueError, match="limited to 1,000,000"):
        KernelSearchRegressor().fit(da.zeros((10**9, 100)), da.zeros(10**9))
