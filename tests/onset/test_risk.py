"""`--event`, `--risk-at` and `--time`, as users run them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from distmarker import KernelSearchRegressor, OnsetSettings, fit_onset, predict_onset
from distmarker.inputs.onset.training_table import read_training
from distmarker.inputs.tables import read_table
from distmarker.workflows.onset import read_onset_tables


def cohort(subjects=300, visits=1, seed=0):
    """The square root of the time to onset is normal around `centre`. Follow-up ends at random."""
    rng = np.random.default_rng(seed)
    volume, noise, decline = rng.normal(size=(3, subjects))
    centre = 3 + 0.6 * volume - 0.5 * decline * (visits > 1)
    onset, last_seen = (
        np.maximum(centre + 0.5 * rng.normal(size=subjects), 0.1) ** 2,
        rng.uniform(1, 12, subjects),
    )
    who, visit = np.repeat(np.arange(subjects), visits), np.tile(np.arange(visits), subjects)
    columns = {
        "subject": [f"s{seed}-{number}" for number in who],
        "month": 6 * visit,
        "volume": volume[who],
        "noise": noise[who],
        "score": 3 * rng.normal(size=subjects)[who] - decline[who] * visit + 0.1 * rng.normal(size=len(who)),
        "years": np.minimum(onset, last_seen)[who] - visit / 2,
        "dem": (onset <= last_seen).astype(int)[who],
    }
    return pd.DataFrame(columns), centre, onset


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    settings = OnsetSettings(target="years", event="dem", risk_at=(5, 3), folds=2, max_layers=1, restarts=0)
    return fit_onset(cohort()[0], tmp_path_factory.mktemp("risk") / "model", settings)


@pytest.fixture
def fit(cli, tmp_path, no_figures):
    def call(table, *flags, target="years"):
        table.to_csv(tmp_path / "table.csv", index=False)
        quick = ["--folds", 2, "--kernel", "LIN", "--restarts", 0, "--overwrite", "--json"]
        return cli(
            "onset", "fit", tmp_path / "table.csv", tmp_path / "model", "--target", target, *quick, *flags
        )

    return call


def test_risks_and_intervals_match_the_truth(model):
    new, centre, onset = cohort(2000, seed=1)
    rows = predict_onset(model.folder.url, new.drop(columns=["years", "dem"]), risk_at=[2, 5])
    for horizon in (2, 5):
        assert np.abs(rows[f"risk_{horizon}"] - norm.cdf(horizon**0.5, centre, 0.5)).mean() < 0.04
    assert 0.92 <= ((rows["low"] <= onset) & (onset <= rows["high"])).mean() <= 0.98
    assert (rows["low"] > 0).all() and not rows["in_training"].any()
    median = rows["prediction"][0]
    assert predict_onset(model.folder.url, new[:1], risk_at=median).filter(
        like="risk_"
    ).squeeze() == pytest.approx(0.5, abs=1e-4)


def test_late_risks_match_the_truth_where_enough_are_followed_that_long():
    table, (new, centre, _) = cohort(1000)[0], cohort(2000, seed=1)
    estimator = KernelSearchRegressor("LIN", options={"restarts": 0})
    estimator.fit(table[["volume", "noise"]], table["years"], event=table["dem"])
    assert np.abs(estimator.predict_risk(new, 8.5) - norm.cdf(8.5**0.5, centre, 0.5)).mean() < 0.04


def test_what_lies_beyond_the_follow_up_is_flagged(model, cli, tmp_path):
    cohort(seed=1)[0].to_csv(tmp_path / "t.csv", index=False)
    flags = ["--out", tmp_path / "p.csv", "--risk-at", 5, "--risk-at", 30]
    ran, longest = (
        cli("onset", "predict", model.folder, tmp_path / "t.csv", *flags),
        cohort()[0]["years"].max(),
    )
    rows = pd.read_csv(tmp_path / "p.csv")
    assert "risk by 30 is extrapolation" in ran.err
    assert rows["extrapolated_30"].all() and not rows["extrapolated_5"].any()
    assert rows["extrapolated"].equals(rows["prediction"] > longest) and rows["extrapolated"].any()


def test_the_assessment_stands_beside_cox(model):
    tables = read_onset_tables(model.folder.url)
    comparison = tables["comparison"].set_index("approach")
    assert list(comparison.index[-2:]) == ["Cox", "this search"] and comparison["c_index"]["mean"] == 0.5
    assert comparison["mean_risk"]["this search"] == pytest.approx(tables["held_out"]["risk_5"].mean())
    assert list(tables["calibration"]["horizon"]) == [5] * 4 + [3] * 4
    assert "Cox regression is as good" in model.record["verdict"]
    assert b"C-index" in model.folder.read("report.html")


def test_training_subjects_are_predicted_out_of_fold(model):
    table, held = cohort()[0], read_onset_tables(model.folder.url)["held_out"]
    for ids in (table["subject"], "renamed " + table["subject"]):
        rows = predict_onset(model.folder.url, table.assign(subject=ids)[::-1])[::-1]
        assert rows["in_training"].all() and rows["out_of_fold"].all()
        np.testing.assert_allclose(rows[["prediction", "risk_5"]], held[["prediction", "risk_5"]], rtol=1e-8)


def test_the_estimator_gives_the_same_risks_in_any_unit(model):
    table, new = cohort()[0], cohort(20, seed=1)[0]
    expected, features = predict_onset(model.folder.url, new), ["volume", "noise", "score"]
    estimator = KernelSearchRegressor(options={"max_layers": 1, "restarts": 0})
    estimator.fit(table[features], 365 * table["years"], event=table["dem"])
    np.testing.assert_allclose(estimator.predict_risk(new, 5 * 365), expected["risk_5"], atol=1e-3)
    loaded = KernelSearchRegressor.load(model.folder.url)
    np.testing.assert_allclose(loaded.predict_interval(new), expected[["low", "high"]].T)
    with pytest.raises(ValueError, match="Fit one with --event"):
        KernelSearchRegressor("LIN").fit(table[features], table["years"]).predict_risk(new, 5)


def test_noise_gives_no_claim(fit):
    record = fit(cohort(200)[0].drop(columns="volume"), "--event", "dem").json
    assert "not clearly better than giving everyone the same risk" in record["verdict"]


def blank_unless_converted(table):
    return table.assign(years=table["years"].where(table["dem"] == 1))


EVENT = ["--event", "dem"]


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda t: t, [], "as --event dem"),
        (lambda t: t, ["--where", "dem=1"], "looks censored"),
        (lambda t: t.assign(group=t.pop("dem").map({0: "stable", 1: "Converter"})), [], "--event group"),
        (lambda t: blank_unless_converted(t).drop(columns="dem"), [], "'years' is blank in"),
        (lambda t: t.drop(columns="dem").assign(years=t["years"].clip(upper=6)), [], "stops at 6"),
        (blank_unless_converted, EVENT, "Give them the time to their last follow-up"),
        (lambda t: t.assign(dem=t["dem"].replace(0, np.nan)), EVENT, "write 0 there"),
        (lambda t: t.assign(dem=t["dem"] + 1), EVENT, "it holds 1, 2"),
        (lambda t: t.assign(CNSR=1 - t.pop("dem")), ["--event", "CNSR"], "1 may mean censored"),
        (lambda t: t, ["--event", "dem=yes"], "no value 'yes'"),
        (lambda t: t, [*EVENT, "--where", "dem=1"], "Keep the censored"),
        (lambda t: t.assign(dem=1 * (t.index < 5)), EVENT, "Too few events"),
        (lambda t: t.eval("final = 2 - dem"), EVENT, "Who has an event follows from 'final'"),
        (lambda t: t, [*EVENT, "--risk-at", 60], "nobody was followed past"),
        (lambda t: t, [*EVENT, "--time", "month"], "gives no rates of change"),
        (lambda t: t, ["--uncensored", "--risk-at", 5], "ignored without --event"),
        (lambda t: pd.concat([t, t]), [*EVENT, "--id", "subject"], "not the time from each visit"),
        (
            lambda t: pd.concat([t.assign(dem=0), t.assign(years=0)]),
            [*EVENT, "--id", "subject"],
            "changes between",
        ),
    ],
)
def test_censoring_is_never_mistaken(fit, tmp_path, change, flags, message):
    ran = fit(change(cohort(120)[0]), *flags)
    assert ran.status == 2 and message in ran.err, ran.err
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("values", "event"),
    [
        ((False, True), "dem"),
        (("No", "yes"), "DEM"),
        ((0.0, 1.0), "dem"),
        ((1, 2), "dem=2"),
        ((0.5, 3), "dem>=1"),
    ],
)
def test_any_spelling_of_the_event_reads_alike(values, event):
    table = cohort(120)[0]
    spelt = read_table(table.assign(dem=np.array(values)[table["dem"]]))
    data = read_training(spelt, OnsetSettings(target="years", event=event)).data
    assert list(data.event) == list(table["dem"] == 1) and data.names == ("volume", "noise", "score")


def test_only_a_target_that_may_be_a_time_needs_a_statement():
    table = cohort(120)[0]
    scored = table.assign(MMSE=np.arange(120) % 30, converted=table["dem"])
    for given, target in ((table, "score"), (scored, "MMSE")):
        assert len(read_training(read_table(given), OnsetSettings(target=target)).data) == 120
    with pytest.raises(ValueError, match="looks censored"):
        read_training(
            read_table(blank_unless_converted(table).rename(columns={"years": "y"})),
            OnsetSettings(target="y"),
        )


@pytest.mark.parametrize(
    ("change", "flags"), [(blank_unless_converted, []), (lambda t: t, ["--where", "dem=1"])]
)
def test_a_model_of_converters_still_predicts_everyone(fit, tmp_path, change, flags):
    table = change(cohort(120)[0])
    assert fit(table, "--uncensored", *flags).json["rows"] == table["dem"].sum()
    held, rows = pd.read_csv(tmp_path / "model" / "held_out.csv"), predict_onset(tmp_path / "model", table)
    assert list(held["subject"]) == list(table["subject"]) and not held["in_training"].any()
    assert list(held["fold"].notna()) == list(rows["out_of_fold"]) == list(table["dem"] == 1)
    np.testing.assert_allclose(held["prediction"], rows["prediction"], rtol=1e-8)


def test_history_helps_and_never_looks_ahead(fit, tmp_path):
    table, new = cohort(150, 4)[0], cohort(50, 4, seed=1)[0]
    alone = fit(table, *EVENT, "--id", "subject").json
    record = fit(table, *EVENT, "--id", "subject", "--time", "month").json
    over = table["years"] <= 0
    assert record["left_out"]["at or after onset"] == (over & (table["dem"] == 1)).sum() > 0
    assert record["rows"] == (~over).sum() and record["features"][-1:] == ["score rate"]
    assert record["comparison"][-1]["c_index"] > alone["comparison"][-1]["c_index"] + 0.02
    for visits in (new, table):
        before, early = predict_onset(tmp_path / "model", visits), visits["month"] <= 12
        changed = visits.assign(score=visits["score"].where(early, 9), volume=visits["volume"].where(early))
        for other in (changed, visits[early], changed[::-1]):
            after = predict_onset(tmp_path / "model", other).set_axis(other.index).loc[visits.index[early]]
            pd.testing.assert_frame_equal(after, before[early], rtol=1e-9)
        shifted = visits.assign(score=visits["score"] + 2 * (visits["month"] == 0))
        moved = predict_onset(tmp_path / "model", shifted)["prediction"] < before["prediction"]
        assert moved[visits["month"] == 12].mean() > 0.9


def test_paquids_five_year_risk_is_kaplan_meiers(fit, real_data):
    visits = pd.read_csv(real_data / "paquid" / "paquid.csv").eval("years = agedem - age")
    record = fit(visits.drop_duplicates("ID"), *EVENT, "--exclude", "agedem", "--exclude", "age_init").json
    row = record["comparison"][-1]
    assert (record["rows"], record["horizons"]) == (420, [5])
    assert row["observed_risk"] == pytest.approx(0.0805, abs=1e-4)
    assert row["mean_risk"] == pytest.approx(0.0805, abs=0.02) and row["brier"] < 0.063
