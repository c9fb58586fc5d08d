"""`onset fit` and `onset predict`, as users run them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from distmarker.cluster import open_runner
from distmarker.onset import preparation, tasks
from distmarker.report.figures import png_bytes
from distmarker.report.onset_figures import onset_figures
from distmarker.settings.onset import OnsetSettings
from distmarker.workflows.onset import fit_onset, predict_onset, read_onset_tables

QUICK = {"target": "years", "folds": 2, "max_layers": 1, "restarts": 0}


def cohort(subjects=50, visits=2, seed=0):
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(subjects), visits)
    years = rng.uniform(0, 15, subjects)[who] - np.tile(np.arange(visits), subjects)
    age, sex = rng.uniform(55, 85, subjects)[who], rng.choice(["F", "M"], subjects)[who]
    columns = {
        "subject": [f"{seed}{number:03d}" for number in who],
        "age": age,
        "sex": sex,
        "hippocampus": 9000 + 100 * years - 40 * age + 500 * (sex == "M") + rng.normal(0, 150, len(who)),
        "cortex $x^": np.tanh((years - 6) / 3) + rng.normal(0, 0.4, len(who)),
        "putamen": rng.normal(5000, 400, subjects)[who],
        "years": years,
    }
    return pd.DataFrame(columns).round(3)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    settings = OnsetSettings(target="years", id="subject", adjust=("age", "sex"), max_layers=2)
    return fit_onset(cohort(), tmp_path_factory.mktemp("onset") / "model", settings)


@pytest.fixture
def fit(cli, tmp_path, no_figures):
    def call(table, *flags):
        table.to_csv(tmp_path / "table.csv", index=False)
        quick = ["--restarts", 0, "--overwrite"]
        quick += [] if "paper" in flags else ["--folds", 2]
        quick += [] if "--kernel" in flags else ["--max-layers", 1]
        return cli(
            "onset", "fit", tmp_path / "table.csv", tmp_path / "model", "--target", "years", *quick, *flags
        )

    return call


def test_the_table_is_made_from_held_out_subjects(model):
    tables = read_onset_tables(model.folder.url)
    held, comparison = tables["held_out"], tables["comparison"].set_index("approach")
    assert list(comparison.index) == [
        "mean",
        "linear",
        "linear + SE",
        "SE-ARD",
        "Matérn-ARD",
        "BIC-only search",
        "searched kernel alone",
        "this search",
    ]
    assert list(held["subject"]) == list(cohort()["subject"])
    assert (held.groupby("subject")["fold"].nunique() == 1).all()
    assert not held["in_training"].any()
    assert comparison["r2"]["this search"] == pytest.approx(r2_score(held["observed"], held["prediction"]))
    assert comparison["r2"]["mean"] < 0 < 0.8 < comparison["r2"]["this search"]
    assert model.record["features"] == ["hippocampus", "cortex $x^", "putamen"]
    assert list(tables["relevance"]["feature"]) == model.record["features"]
    assert tables["search"].query("chosen")["kernel"].item() == model.record["kernel"]
    for name, figure in onset_figures(tables, "years").items():
        assert png_bytes(figure) == model.folder.read(f"{name}.png")


def test_new_subjects_get_intervals_that_cover(model):
    new = cohort(500, 1, seed=1)
    rows = predict_onset(model.folder.url, new.drop(columns="years"))
    assert list(rows.columns[:6]) == ["subject", "prediction", "sd", "low", "high", "in_training"]
    assert 0.92 <= new["years"].between(rows["low"], rows["high"]).mean() <= 0.98
    assert not rows["in_training"].any()


def test_order_and_case_of_columns_do_not_matter(model, cli, tmp_path):
    table = cohort()
    expected = predict_onset(model.folder.url, table)
    table.iloc[::-1, ::-1].rename(columns=str.upper).to_csv(tmp_path / "t.csv", index=False)
    ran = cli("onset", "predict", model.folder, tmp_path / "t.csv", "--out", tmp_path / "p.csv", "--json")
    assert ran.json["in_training"] == 100
    written = pd.read_csv(tmp_path / "p.csv", dtype={"subject": str})[::-1]
    assert list(written["subject"]) == list(table["subject"])
    np.testing.assert_allclose(written[["prediction", "sd"]], expected[["prediction", "sd"]], rtol=1e-9)
    again = cli("onset", "predict", model.folder, tmp_path / "t.csv", "--out", tmp_path / "p.csv")
    assert again.status == 2 and "--overwrite" in again.err


def test_training_subjects_are_known_by_id_or_by_values(model):
    later_visits = cohort().assign(hippocampus=7000)
    renamed = cohort().assign(subject=lambda table: "sub-" + table["subject"])
    for table in (later_visits, renamed, cohort().drop(columns="subject")):
        assert predict_onset(model.folder.url, table)["in_training"].all()


def test_missing_values_widen_the_interval(model):
    new = cohort(400, 1, seed=2)
    blank = predict_onset(model.folder.url, new.assign(hippocampus=np.nan, **{"cortex $x^": np.nan}))
    assert (blank["missing"] == 2).all()
    assert new["years"].between(blank["low"], blank["high"]).mean() >= 0.92
    assert blank["sd"].min() > 2 * predict_onset(model.folder.url, new)["sd"].median()


def test_other_units_are_flagged(model):
    assert predict_onset(model.folder.url, cohort().eval("hippocampus = hippocampus / 1000"))[
        "atypical"
    ].all()
    assert not predict_onset(model.folder.url, cohort(seed=1))["atypical"].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns=["hippocampus", "age"]), "needs 'hippocampus', 'age'"),
        (lambda t: t.assign(sex="male"), "can only adjust for F, M"),
    ],
)
def test_a_table_that_cannot_be_predicted_gets_one_message(model, cli, tmp_path, change, message):
    change(cohort()).to_csv(tmp_path / "t.csv", index=False)
    ran = cli("onset", "predict", model.folder, tmp_path / "t.csv", "--out", tmp_path / "p.csv")
    assert ran.status == 2 and message in ran.err
    assert not (tmp_path / "p.csv").exists()


ID = ["--id", "subject"]


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda t: t, [], "'subject' of"),
        (lambda t: t.rename(columns={"subject": "RID"}).astype({"RID": int}), [], "Pass --id 'RID'"),
        (lambda t: t.assign(code="p" + t.pop("subject")), [], "Pass --id 'code'"),
        (lambda t: t.rename(columns={"subject": "nr"}), [], "Pass --id 'nr'"),
        (lambda t: t.assign(years=4), ID, "is constant"),
        (lambda t: t.assign(years=np.nan), ID, "Too few rows"),
        (lambda t: t[:30], ID, "30 rows of 15 subjects"),
        (lambda t: t.join(pd.DataFrame(np.eye(100, 2001)).add_prefix("v")), ID, "the limit is 2,000"),
        (lambda t: t.eval("onset = age + years"), ID, "combination of 'age', 'onset'"),
        (lambda t: t.eval("onset = age + years"), [*ID, "--adjust", "age"], "combination of 'onset', 'age'"),
        (lambda t: t.eval("months = 12 * years"), ID, "'months', rescaled"),
        (lambda t: t[["subject", "sex", "years"]], ID, "needs numeric feature columns"),
        (lambda t: t, [*ID, "--feature", "hipocampus"], "Did you mean 'hippocampus'"),
        (lambda t: t, [*ID, "--feature", "years"], "cannot be a feature"),
        (lambda t: t, [*ID, "--feature", "age", "--adjust", "age"], "both a feature and a confounder"),
        (lambda t: t, [*ID, "--kernel", "SE(putamn)"], "Did you mean 'putamen'"),
    ],
)
def test_mistakes_are_refused_before_any_work(fit, tmp_path, change, flags, message):
    ran = fit(change(cohort()), *flags)
    assert ran.status == 2 and message in ran.err
    assert not (tmp_path / "model").exists()


def test_paquids_age_at_dementia_is_refused(fit, real_data):
    table = pd.read_csv(real_data / "paquid" / "paquid.csv").eval("years = agedem - age")
    ran = fit(table, "--id", "ID", "--where", "dem=1")
    assert ran.status == 2 and "combination of 'age', 'agedem'," in ran.err


def test_gaps_and_unusable_columns_are_counted(fit):
    table = cohort(visits=1).assign(empty=np.nan, constant=3, session=[1, 2] * 25, index=range(50))
    table.loc[:4, "years"], table.loc[10:12, "putamen"] = np.nan, -4
    table.loc[20, "hippocampus"] *= 1000
    ran = fit(table, "--missing", "putamen=-4", "--json")
    record = ran.json
    assert (record["id"], record["rows"], record["rows_without_target"]) == ("subject", 45, 5)
    assert (record["missing_values"], record["unusable_features"]) == ({"putamen": 3}, ["empty", "constant"])
    assert "Features (4): age, hippocampus" in ran.err and "censored" in ran.err
    assert "line 22: 'hippocampus' is" in ran.err


@pytest.mark.parametrize(("column", "flags"), [("clan", ["--family", "clan"]), ("FamilyID", [])])
def test_a_family_stays_in_one_fold(fit, tmp_path, column, flags):
    table = cohort().assign(**{column: np.arange(100) // 4})
    assert fit(table, *ID, *flags, "--json").json["subjects"] == 25
    held = pd.read_csv(tmp_path / "model" / "held_out.csv")
    assert (held.groupby(table[column])["fold"].nunique() == 1).all()


def test_visits_that_identify_a_subject_give_no_false_skill(fit):
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(60, 5)), 3, axis=0) + 0.01 * rng.normal(size=(180, 5))
    table = pd.DataFrame(values, columns=[*"abcd", "years"]).assign(subject=np.arange(180) // 3)
    record = fit(table, *ID, "--json").json
    assert -0.25 < record["comparison"][-1]["r2"] < 0.05
    assert record["comparison"][-1]["coverage"] > 0.88
    assert "not clearly better than predicting the mean" in record["verdict"]


def test_with_no_feature_selected_the_model_predicts_the_mean(monkeypatch, tmp_path):
    monkeypatch.setattr(preparation, "select", lambda sample, _: np.zeros(sample.x.shape[1], bool))
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 15))).add_prefix("v")
    record = fit_onset(table, tmp_path / "model", OnsetSettings(**QUICK | {"target": "v0"})).record
    assert (record["kernel"], record["selected"]) == ("MEAN", [])
    np.testing.assert_allclose(predict_onset(tmp_path / "model", table)["prediction"], table["v0"].mean())
    assert onset_figures(read_onset_tables(tmp_path / "model"), "v0")


def test_the_papers_preset_reports_on_a_fifth_with_ard_kernels(fit, tmp_path):
    ran = fit(cohort(100, 1), "--preset", "paper")
    assert "20 of 100 rows" in ran.out and "BIC-only search" in ran.out
    search = pd.read_csv(tmp_path / "model" / "search.csv")
    assert set(search["kernel"]) == {"MEAN", "LIN", "LOGISTIC", "SE", "MAT52", "MAT32", "PER"}


def test_a_named_kernel_skips_the_search_and_its_components_add_up(fit, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"month": rng.uniform(0, 100, 90), "dose": rng.uniform(0, 4, 90)})
    table["years"] = np.sin(2 * np.pi * table["month"] / 12) + 2 * table["dose"] + rng.normal(0, 0.1, 90)
    record = fit(table, "--kernel", "per(month) + LIN(dose)", "--json").json
    assert (record["kernel"], record["candidates"]) == ("LIN(dose) + PER(month)", 1)
    assert record["comparison"][-1]["approach"] == "named kernel"
    line, wave = (
        part for _, part in read_onset_tables(tmp_path / "model")["components"].groupby("component")
    )
    np.testing.assert_allclose(line["effect"], 2 * (line["value"] - table["dose"].mean()), atol=0.1)
    np.testing.assert_allclose(wave["effect"], np.sin(2 * np.pi * wave["value"] / 12), atol=0.25)


def test_an_interrupted_fit_resumes_without_repeating_a_task(tmp_path, monkeypatch, no_figures):
    settings, finished, run_task = OnsetSettings(**QUICK, id="subject"), [], tasks.run_task
    limit = 15

    def mortal(task):
        if len(finished) >= limit:
            raise InterruptedError
        finished.append(task.name)
        return run_task(task)

    monkeypatch.setattr(tasks, "run_task", mortal)
    with pytest.raises(InterruptedError):
        fit_onset(cohort(), tmp_path / "resumed", settings)
    limit = np.inf
    resumed = fit_onset(cohort(), tmp_path / "resumed", settings)
    assert len(finished) == len(set(finished)) > 30
    assert resumed.record == fit_onset(cohort(), tmp_path / "clean", settings).record


def test_a_dask_cluster_gives_the_same_model(tmp_path, no_figures):
    from distributed import Client

    settings = OnsetSettings(**QUICK, id="subject")
    alone = fit_onset(cohort(), "memory://onset/model", settings)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with Client(n_workers=3, threads_per_worker=1, processes=False, protocol="tcp://", **local):
        assert fit_onset(cohort(), tmp_path / "model", settings).record == alone.record


def test_memory_is_planned_and_refused_before_the_work(fit, tmp_path):
    plan = fit(cohort(5000, 1), "--dry-run", "--json").json
    assert plan["peak_task_bytes"] > 2 * 8 * 5000**2
    assert not (tmp_path / "model").exists()
    with open_runner(small=True) as runner, pytest.raises(ValueError, match=plan["worker_memory"]):
        runner.memory = 2**28
        fit_onset(cohort(5000, 1), tmp_path / "model", OnsetSettings(**QUICK), compute=runner)


def test_a_code_in_the_target_is_refused_by_line(fit):
    people = cohort()
    people.loc[4::10, "years"] = 888
    assert "line 6: column 'years' has 888 in 10 of 100 rows" in fit(people, "--id", "subject").err
    assert fit(people, "--id", "subject", "--missing", "years=888", "--kernel", "LIN").status == 0
