"""The onset model as a marker of a study's enrichment."""

import numpy as np
import pandas as pd
import pytest

from distmarker import Enrich, enrich, predict_onset
from distmarker.errors import UserError
from distmarker.inputs.tables import Table
from distmarker.settings.study import parse_study
from distmarker.simulate.people import draw_people
from distmarker.simulate.untidy import Untidiness, follow
from distmarker.workflows.study.onset_marker import beside_scans, onset_scores, with_onset_marker

TRIAL = {"outcome": ["cdrsb"], "time": "months", "time_unit": "months", "horizon": 24, "resamples": 200}


def test_it_follows_the_imaging_markers_by_default(finished):
    rows = finished.result.summary
    assert list(dict.fromkeys(row["marker"] for row in rows)) == ["rda", "mkl", "onset"]


def test_without_scans_everyone_is_sized_as_by_the_commands(blank, tmp_path):
    rng = np.random.default_rng(0)
    people = draw_people(200, rng)
    seen = follow(people, rng, Untidiness.only("censoring"))
    visits = seen.frame(people)[["id", "months", "cdrsb"]]
    table = pd.DataFrame(people.features).assign(
        id=visits["id"].unique(), years=seen.years, onset=seen.onset_seen
    )
    visits.to_csv(tmp_path / "visits.csv", index=False)
    table.to_csv(tmp_path / "regions.csv", index=False)
    onset = {"table": "regions.csv", "target": "years", "event": "onset", "kernel": "LIN", "folds": 2}
    (row,) = blank.change(onset=onset, enrich={"visits": "visits.csv", **TRIAL}).run().summary
    settings = Enrich(marker=["prediction"], keep=["prediction=low"], **TRIAL)
    result = enrich(predict_onset(blank.out / "onset", table), visits, tmp_path / "alone", settings)
    assert 0 < table["onset"].mean() < 1 and row["marker"] == "onset"
    assert row["n_per_arm"] == result.to_json()["summary"][0]["n_per_arm"]


def test_a_prediction_joins_the_scan_of_its_own_visit():
    sections = {"cohort": "c", "marker": {"label": "dx", "control": "CN", "case": "AD"}, "train": {}}
    study = parse_study(
        sections | {"onset": {"table": "t", "target": "y"}, "enrich": {"visits": "v", **TRIAL}}, "s"
    )
    table = Table(pd.DataFrame({"RID": ["a", "a", "b"], "visit": ["m12", "bl", "m12"]}))
    scans = Table(pd.DataFrame({"subject": ["a", "a", "b"], "session": ["bl", "m12", "bl"]}))
    assert list(beside_scans(study, scans, onset_scores(study, table))) == ["1", "0", ""]
    assert with_onset_marker(study, scans, table) is study
    assert with_onset_marker(study, scans.take([0, 1]), table).enrich.marker[-1] == "onset"
    with pytest.raises(UserError, match="several rows for one subject"):
        beside_scans(study, Table(scans.frame[["subject"]]), onset_scores(study, table))
