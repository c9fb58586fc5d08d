"""Every command agrees on who is a subject, in tables as R and FreeSurfer write them."""

import numpy as np
import pandas as pd
import pytest

import distmarker
from distmarker.errors import UserError
from distmarker.estimators.groups import row_groups
from distmarker.inputs.follow_up.population import assemble
from distmarker.inputs.onset.subjects import find_subjects, is_bookkeeping
from distmarker.inputs.tables import read_table
from distmarker.settings.analysis import Analysis
from distmarker.settings.onset import OnsetSettings
from distmarker.settings.simulate import SimulateSettings
from distmarker.workflows.simulate import simulate

PEOPLE, VISITS = 24, 2
WHO, WHEN = np.divmod(np.arange(PEOPLE * VISITS), VISITS)
LONG = [f"P{who:02}_tp{when + 1}.long.P{who:02}" for who, when in zip(WHO, WHEN, strict=True)]
ANALYSIS = {"marker": ["x"], "outcome": ["y"], "time": "months", "time_unit": "months", "horizon": 12}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subjects") / "study"
    simulate(folder, SimulateSettings(subjects=len(WHO), voxels=100))
    paths = [str(folder / path) for path in pd.read_csv(folder / "subjects.csv")["t1"]]
    return pd.DataFrame({"t1": paths, "group": np.where(WHO % 2, "AD", "CN")})


def test_ingest_never_takes_row_numbers_or_paths_for_subjects(scans, cli, tmp_path):
    for table, message in (scans, "Name it with --id"), (scans.assign(RID=WHO), "repeats 0, 1, 2"):
        table.to_csv(tmp_path / "t.csv")
        assert message in cli("ingest", tmp_path / "t.csv", tmp_path / "c", "--image", "t1").err


@pytest.mark.parametrize(("id_column", "columns"), [(None, {"subject": LONG}), ("t1", {"RID": WHO})])
def test_a_persons_later_scan_counts_as_trained_on(scans, tmp_path, id_column, columns):
    table = scans.assign(**columns, group=scans["group"].where((WHEN == 0) & (WHO < 20), "later"))
    cohort = distmarker.ingest(table, tmp_path / "c", distmarker.IngestSettings(image="t1", id=id_column))
    settings = distmarker.TrainSettings(label="group", control="CN", case="AD", method="mkl")
    scores = distmarker.score(distmarker.train(cohort, tmp_path / "m", settings), cohort)
    assert scores["in_training"].tolist() == (WHO < 20).tolist()


def test_enrich_joins_by_the_id_and_not_by_row_numbers(tmp_path):
    order = np.random.default_rng(0).permutation(PEOPLE)
    pd.DataFrame({"RID": order, "x": order * 1.5}).to_csv(tmp_path / "scores.csv")
    visits = read_table(pd.DataFrame({"ID": np.arange(len(WHO)), "RID": WHO, "months": 12 * WHEN, "y": 1}))
    population = assemble(read_table(tmp_path / "scores.csv"), visits, Analysis(**ANALYSIS))[0]
    assert population.markers["x"].tolist() == [1.5 * int(rid) for rid in sorted(map(str, order))]


def test_enrich_takes_the_baseline_among_longitudinal_names():
    scores = read_table(pd.DataFrame({"Measure:volume": LONG, "x": WHO + 100 * WHEN})[::-1])
    visits = pd.DataFrame({"subject": LONG, "months": 12 * WHEN, "y": 1})
    assert assemble(scores, read_table(visits), Analysis(**ANALYSIS))[0].markers["x"].tolist() == [
        *range(PEOPLE)
    ]
    by_person = read_table(visits.assign(subject=[f"P{who:02}" for who in WHO]))
    with pytest.raises(UserError, match=r"'tp1', 'tp2'.*--baseline-session"):
        assemble(scores, by_person, Analysis(**ANALYSIS))[0]
    chosen = assemble(scores, by_person, Analysis(**ANALYSIS, baseline_session="tp1"))[0]
    assert chosen.markers["x"].tolist() == [*range(PEOPLE)]


def test_onset_groups_longitudinal_names_and_ignores_row_numbers():
    shuffled = np.random.default_rng(0).permutation(len(WHO))
    table = read_table(pd.DataFrame({"X": shuffled, "Measure:volume": LONG, "a": WHO * 0.3, "years": WHEN}))
    found = find_subjects(table, OnsetSettings(target="years"))
    assert (found.id, found.groups.tolist()) == ("Measure:volume", WHO.tolist())
    assert [column for column in table.columns if not is_bookkeeping(table, column)] == ["a", "years"]


def test_estimators_group_by_person_and_learn_no_id():
    frame = pd.DataFrame({"a": WHO * 0.3, "sub": WHEN + WHO * 0.7})
    assert row_groups(frame, None) is None
    for groups in row_groups(frame, LONG), row_groups(frame.set_axis(LONG), None):
        assert groups.tolist() == WHO.tolist()
    for estimator in distmarker.KernelSearchRegressor(), distmarker.MKLClassifier():
        with pytest.raises(UserError, match="X has 'RID', 'Unnamed: 0'"):
            estimator.fit(frame.assign(**{"RID": WHO, "Unnamed: 0": frame.index}), WHO % 2)


@pytest.mark.parametrize(("name", "first"), [("t.csv", "ingest t.csv COHORT"), ("a.nii.gz", "--like MODEL")])
def test_a_table_or_a_scan_in_place_of_a_cohort_says_what_to_run_first(
    cli, tmp_path, monkeypatch, name, first
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text("subject,group")
    ran = cli("train", name, "model", "--label", "group", "--control", "CN", "--case", "AD")
    assert ran.status == 2 and first in ran.err
