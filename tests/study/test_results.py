"""A study gives the commands' numbers, from scores that do not leak."""

import contextlib

import pandas as pd
import pytest

from distmarker.cluster.threads import on_threads
from distmarker.errors import UserError
from distmarker.settings.compute import Compute
from distmarker.store.folder import Folder
from distmarker.workflows.study import run_study
from distmarker.workflows.study.text import study_text

LABELS = "--label diagnosis --control CN --case AD"
MARKER = {
    "rda": f"{LABELS} --blocks 10 --pretraining-epochs 2 --tuning-epochs 3",
    "mkl": f"{LABELS} --svm-c 1",
}
TRIAL = "--outcome cdrsb --time months --time-unit months --horizon 24 --resamples 200 --seed 3"


def exclusions(study):
    table = pd.read_csv(study.out / "enrichment/exclusions.csv")
    return table[table.outcome == "cdrsb"].set_index("reason").subjects.to_dict()


@pytest.mark.parametrize("method", ["rda", "mkl"])
def test_commands_give_the_same_scores_and_sizes(finished, data, cli, tmp_path, method):
    cohort, model, scores = finished.out / "cohort.zarr", tmp_path / "model", tmp_path / "scores.csv"
    assert cli("train", cohort, model, *MARKER[method].split(), "--method", method, "--seed", 3).status == 0
    assert cli("score", model, cohort, "--out", scores).status == 0
    assert scores.read_bytes() == (finished.out / f"{method}-scores.csv").read_bytes()
    options = [*TRIAL.split(), "--where", "diagnosis=MCI", "--out", tmp_path / "sizes", "--json"]
    (alone,) = cli("enrich", scores, data / "visits.csv", *options).json["summary"]
    (own,) = (row for row in finished.result.summary if (row["marker"], row["outcome"]) == (method, "cdrsb"))
    for name in ("n_per_arm", "screened", "cutoff", "direction", "reduction", "reduction_low"):
        assert own[name] == alone[name]


def test_the_models_own_subjects_are_left_out(study):
    study.rerun(enrich={"where": []})
    assert exclusions(study)["used to train the marker"] == 180
    with pytest.raises(UserError, match="90 used to train the marker"):
        study.rerun(enrich={"where": "diagnosis=AD"})


def test_out_of_fold_scores_cover_controls_and_cases(study):
    study.rerun(enrich={"where": [], "scores_from": "validation", "marker": ["svm", "rda"]})
    assert "used to train the marker" not in exclusions(study)
    curve, scores = (
        pd.read_csv(study.out / name) for name in ("enrichment/enrichment.csv", "validation/scores.csv")
    )
    for marker, rows in curve.groupby("marker"):
        assert set(rows.cutoff) <= set(scores[marker]) and set(rows.direction) == {"low"}
    assert "out-of-fold scores, each" in (study.out / "report.html").read_text("utf-8")


def test_markers_and_the_population_come_from_either_table(study, data):
    change = {"marker": ["mkl", "mmse", "age"], "where": ["diagnosis=MCI", "sex=F"], "outcome": "cdrsb"}
    summary = study.change(enrich=change | {"worse": [], "keep": "mkl=high"}).run().summary
    subjects = pd.read_csv(data / "subjects.csv").query("diagnosis == 'MCI'")
    assert [row["marker"] for row in summary] == ["mkl", "mmse", "age"] and summary[0]["direction"] == "high"
    assert exclusions(study)["outside the population by sex"] == sum(subjects.sex == "M")


def test_a_scan_from_after_baseline_is_no_baseline_marker(fresh, data):
    subjects = pd.read_csv(data / "subjects.csv")
    late = (subjects.diagnosis == "MCI") & (subjects.index < 30)
    subjects.assign(months=24 * late, t1=f"{data}/" + subjects.t1).to_csv(
        fresh.path.with_name("s.csv"), index=False
    )
    fresh.without_rda().rerun(ingest={"table": "s.csv"}, validate=None, onset=None, train={"method": "mkl"})
    assert exclusions(fresh)["with no score from baseline"] == late.sum() == 10


def test_a_study_can_start_from_a_cohort_or_a_table_of_scores(fresh, finished):
    top = {"cohort": str(finished.out / "cohort.zarr")}
    fresh.without_rda()
    first = fresh.change(top=top, ingest=None, validate=None, onset=None, train={"method": "mkl"}).run()
    scores = {"scores": str(finished.out / "mkl-scores.csv")}
    second = fresh.change(top={"cohort": None}, marker=None, train=None, enrich=scores).run()
    assert "cohort" not in first.stages and list(second.stages) == ["enrichment", "report"]
    sizes = [[row["n_per_arm"] for row in rows] for rows in (first.summary, second.summary)]
    assert sizes[0] == sizes[1] == [r["n_per_arm"] for r in finished.result.summary if r["marker"] == "mkl"]


def test_the_scans_stages_share_one_cluster_and_a_finished_study_starts_none(study, monkeypatch):
    started = []

    @contextlib.contextmanager
    def cluster(compute):
        started.append(compute.workers)
        with on_threads(2) as runner:
            yield runner

    monkeypatch.setattr("distmarker.cluster.connect.local_cluster", cluster)
    monkeypatch.setattr("distmarker.cluster.dask_runner.DaskRunner", lambda runner, *_, **__: runner)
    study.run(compute=Compute(workers=2))
    study.rerun(validate=None, enrich=None, marker={"svm_c": 2.0})
    assert started == []
    changes = {"marker": {"svm_c": 3.0, "scaling": "global"}, "onset": {"folds": 3}}
    assert {"rda", "mkl", "onset"} < set(study.rerun(compute={"workers": 3}, **changes))
    assert started == [3, 3]  # Onset has its own.


def test_the_demo_runs_every_stage_and_ends_with_its_sizes_and_report(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("distmarker.workflows.demo.SIZE", {"subjects": 60, "voxels": 100, "effect": 2})
    monkeypatch.chdir(tmp_path)
    ran, folder = cli("demo"), tmp_path / "distmarker-demo"
    *_, sizes, last = ran.out.strip().split("\n\n")
    assert last == f"Report: {folder / 'report.html'}" and "per arm" in sizes and "simulated" in ran.out
    page = (folder / "report.html").read_text("utf-8")
    assert "<strong>Simulated data.</strong>" in page
    for section in ("quality", "validation", "markers", "enrichment", "onset"):
        assert f'<section id="{section}">' in page
    assert "Evidence map of t1" in page and "corrected over the brain by 1,000 shuffles" in page
    assert "--overwrite" in cli("demo").err
    assert set(cli("run", folder / "study.toml", "--json").json["stages"].values()) == {"reused"}


def test_the_demo_never_replaces_a_users_study(cli, tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    assert "no demo" in cli("demo", tmp_path, "--overwrite").err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_study_and_its_results_may_be_urls(data, tmp_path):
    folder = Folder.at(f"memory://{tmp_path.name}")
    folder.write("regions.csv", (data / "regions.csv").read_bytes())
    onset = {"table": "regions.csv", "target": "years_to_onset", "kernel": "LIN", "folds": 2}
    folder.write("study.toml", study_text({"onset": onset}))
    first, second = (run_study(folder.address("study.toml")) for _ in range(2))
    assert first.report == folder.address("study-results/report.html")
    assert b"Onset model" in folder.read("study-results/report.html")
    assert set(second.stages.values()) == {"reused"}
