"""Onset models read covariates and `--where` as markers do."""

import numpy as np
import pandas as pd
import pytest

from distmarker import KernelSearchRegressor, OnsetSettings, UserError, fit_onset, predict_onset
from distmarker.inputs.onset.columns import read_confounders
from distmarker.inputs.onset.training_table import read_training
from distmarker.inputs.tables import MissingCodes, Table, parse_missing

NAMED = {"kernel": "LIN", "restarts": 0}


@pytest.fixture
def table():
    """The sites' offsets are no line in their codes."""
    rng, site = np.random.default_rng(0), np.arange(60) % 3
    years = rng.normal(size=60)
    volume = years + np.array([0, 20, 0])[site] + 0.3 * rng.normal(size=60)
    return pd.DataFrame({"years": years, "volume": volume, "site": site + 1})


def read(table, **settings):
    return read_training(Table(table), OnsetSettings(target="years", **settings))


def test_numbered_sites_are_read_as_named_ones_are(table):
    expected = pd.get_dummies(table["site"]).to_numpy(float)
    for frame, adjust in [
        (table, "SITE"),
        (table.assign(site=table["site"].map({1: "a", 2: "b", 3: "c"})), "site"),
        (table.rename(columns={"site": "ward"}), "factor(ward)"),
    ]:
        np.testing.assert_array_equal(read(frame, adjust=[adjust]).data.confounders, expected)
    assert read(table).data.names == ("volume",)


def test_the_estimator_and_the_command_adjust_for_sites_alike(table, tmp_path):
    x = table[["volume", "site"]]
    fitted = KernelSearchRegressor("LIN", adjust=["site"], options={"restarts": 0}).fit(x, table["years"])
    assert fitted.score(x, table["years"]) > 0.8
    fitted.save(tmp_path / "saved")
    fit_onset(table, tmp_path / "model", OnsetSettings(target="years", adjust=["site"], folds=2, **NAMED))
    for folder in (tmp_path / "saved", tmp_path / "model"):
        np.testing.assert_allclose(predict_onset(folder, table)["prediction"], fitted.predict(x))
        np.testing.assert_allclose(KernelSearchRegressor.load(folder).predict(x), fitted.predict(x))
    with pytest.raises(UserError, match="can only adjust for 1, 2, 3"):
        fitted.predict(x.assign(site=4))


def test_a_stored_model_keeps_its_own_reading(table):
    as_number, _ = read_confounders(Table(table), {"site": None}, MissingCodes())
    np.testing.assert_array_equal(as_number[:, 0], table["site"])
    codes = parse_missing(["site=3"])
    assert np.isfinite(read_confounders(Table(table), {"site": ["1", "2", "3"]}, codes)[0]).all()
    assert np.isnan(read(table, adjust=["site"], missing=["site=3"]).data.confounders[2::3]).all()


def test_where_takes_bounds(table):
    expected = table.query("volume > -0.5").index
    assert read(table, where=["volume>-0.5"]).places.tolist() == expected.tolist()
