"""Trial data in any layout give the result of a tidy table of observed values."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from distmarker.errors import UserError
from distmarker.inputs.tables import read_table
from distmarker.inputs.trial_tables import tidy_tables
from distmarker.settings.analysis import Analysis

WEEKS = {"time": "week", "time_unit": "weeks", "horizon": "24w", "window": "2w", "outcome": ["ACTOT"]}
ADAM = WEEKS | {"time": "AVISIT", "time_unit": None}


def same(one, other):
    assert_frame_equal(one.sizes.enrichment, other.sizes.enrichment)


@pytest.fixture
def trial():
    """Subjects, and their observed visits. A fifth leave before week 24."""
    random = np.random.default_rng(4)
    subjects = pd.DataFrame({"USUBJID": [f"01-{n:03}" for n in range(150)], "score": random.random(150)})
    visits = subjects.loc[subjects.index.repeat(3), ["USUBJID"]].assign(week=[0, 12, 24] * 150)
    pace = np.repeat(0.3 * (1 - subjects.score.to_numpy()), 3)
    visits["ACTOT"] = (np.repeat(random.normal(25, 4, 150), 3) + pace * visits.week).round()
    visits["ACTOT"] += random.integers(-2, 3, 450)
    visits["ACITM01"] = random.integers(0, 10, 450)
    return subjects, visits[(visits.week < 24) | (visits.index % 5 > 0)].reset_index(drop=True)


def as_adam(visits):
    """With a carried-forward row, a retest and a screening visit for everyone, and a baseline named Day 1."""
    rows = visits.melt(["USUBJID", "week"], var_name="PARAMCD", value_name="AVAL")
    rows = rows.assign(AVISIT="Week " + rows.week.astype(str), ADY=7 * rows.week + 1, ANL01FL="Y", DTYPE="")
    rows.loc[rows.week == 0, ["AVISIT", "ABLFL", "ANL01FL"]] = "Day 1", "Y", ""
    first = rows[rows.week == 0].assign(ABLFL="")
    extras = [
        first.assign(AVISIT="Week 24", ADY=169, DTYPE="LOCF", ANL01FL="Y"),
        first.assign(AVISIT="Unscheduled", ADY=170, AVAL=60),
        first.assign(AVISIT="Screening", ADY=-14, AVAL=3, ANL01FL="Y"),
    ]
    everything = pd.concat([rows, *extras]).drop(columns="week").sample(frac=1, random_state=0)
    return everything.assign(STUDYID="S1").iloc[:, ::-1].reset_index(drop=True)


@pytest.mark.parametrize("time", [{}, {"time": "ADY", "time_unit": "days"}])
def test_adam_gives_the_observed_visits(trial, analysed, time):
    subjects, visits = trial
    markers = {"marker": ["score", "ACITM01"]}
    same(analysed(subjects, as_adam(visits), **ADAM | time | markers), analysed(*trial, **WEEKS | markers))


def test_a_subject_without_a_baseline_row_is_left_out_not_started_late(trial, analysed):
    subjects, visits = trial
    visits = visits[(visits.week > 0) | (visits.USUBJID > "01-009")]
    found = analysed(subjects, as_adam(visits), **ADAM | {"time": "ADY", "time_unit": "days"})
    assert {
        "outcome": "ACTOT",
        "reason": "with no baseline visit",
        "subjects": 10,
    } in found.effects.exclusions


def test_adam_faults_are_named_by_their_own_row(trial, analysed):
    subjects, rows = trial[0], as_adam(trial[1])
    row = rows.query("PARAMCD == 'ACTOT' and AVISIT == 'Week 12'").index[0]
    with pytest.raises(UserError, match=f"row {row + 1}: column 'ACTOT' has 250"):
        wrong = rows.assign(AVAL=rows.AVAL.mask(rows.index == row, 250))
        analysed(subjects, wrong, **ADAM | {"outcome": ["ACITM01", "ACTOT"], "worse": ["ACITM01=up"]})
    with pytest.raises(UserError, match=f"row {len(rows) + 1}: a second observed ACTOT"):
        analysed(subjects, pd.concat([rows, rows.loc[[row]]]), **ADAM)
    for outcome, message in ("ACTOTT", "Did you mean 'ACTOT'"), ("AVAL", "one row per parameter"):
        with pytest.raises(UserError, match=message):
            analysed(subjects, rows, **ADAM | {"outcome": [outcome]})


def test_cnsr_marks_those_without_an_event():
    columns = {"USUBJID": list("abcabc"), "PARAMCD": ["OS"] * 3 + ["TTDEM"] * 3}
    table = read_table(pd.DataFrame(columns | {"AVAL": [9, 9, 9, 3, 4, 5], "CNSR": [1, 1, 1, 0, 1, 2]}))
    options = {"time": "AVAL", "time_unit": "days", "horizon": 6}
    tidy = tidy_tables(table, table, Analysis(outcome=["ttdem"], **options), [])[1]
    assert (list(tidy.numbers("TTDEM")), list(tidy.numbers("AVAL"))) == ([1, 0, 0], [3, 4, 5])
    with pytest.raises(UserError, match="CNSR is 1 for those who had none"):
        tidy_tables(table, table.take([3, 4, 5]), Analysis(outcome=["CNSR"], **options), [])


def as_waves(subjects, visits, names, column="ACTOT"):
    wide = visits.pivot(index="USUBJID", columns="week", values=column).set_axis(names, axis=1)
    return subjects.join(wide, on="USUBJID")


@pytest.mark.parametrize(
    "names",
    [
        ["ACTOT_bl", "ACTOT_w12", "ACTOT_w24"],
        ["ACTOT", "actot 12 weeks", "Week 24 ACTOT"],
        ["ACTOT.0", "ACTOT.12", "ACTOT.24"],
    ],
)
def test_waves_named_by_their_time(trial, analysed, names):
    wide = as_waves(*trial, names)
    found = analysed(wide, wide, **WEEKS)
    same(found, analysed(*trial, **WEEKS))
    assert not any("hindsight" in note for note in found.effects.notes)


def test_numbered_waves_need_their_own_times(trial, analysed):
    wide = as_waves(*trial, ["ACTOT_v1", "ACTOT_v2", "ACTOT_v3"])
    with pytest.raises(UserError, match="names do not say when"):
        analysed(wide, wide, **WEEKS)
    wide = as_waves(wide, trial[1], ["week_v1", "week_v2", "week_v3"], "week")
    same(analysed(wide, wide, **WEEKS), analysed(*trial, **WEEKS))


def test_versions_of_a_scale_are_not_waves(trial, analysed):
    wide = trial[0].assign(ADAS11=10, ADAS13=15)
    with pytest.raises(UserError, match="has no column"):
        analysed(wide, wide, **WEEKS | {"outcome": ["ADAS"]})


def test_arms_are_pooled_only_when_each_is_named(trial, analysed):
    subjects, visits = trial
    armed = subjects.assign(TRT01P=["Placebo", "Low", "High"] * 50)
    with pytest.raises(UserError, match=r"3 arms .* High \(50\).* --where 'TRT01P=Placebo'"):
        analysed(armed, visits, **WEEKS, where=["score>=0"])
    same(analysed(armed, visits, **WEEKS, where=["TRT01P=Placebo"]), analysed(subjects[::3], visits, **WEEKS))
    pooled = [f"TRT01P={arm}" for arm in ("Placebo", "Low", "High")]
    same(analysed(armed, visits, **WEEKS, where=pooled), analysed(*trial, **WEEKS))


def test_redcaps_arms_are_not_pooled(trial, analysed):
    subjects, visits = trial
    arm = np.where(visits.USUBJID < "01-075", "_arm_1", "_arm_2")
    events = visits.assign(redcap_event_name="week_" + visits.week.astype(str) + arm)
    with pytest.raises(UserError, match="2 arms of 'redcap_event_name'"):
        analysed(subjects, events, **ADAM | {"time": "redcap_event_name"})


def test_the_cdisc_pilot_reads_as_its_observed_placebo_visits(real_data, analysed):
    subjects, rows = (real_data / "trials" / name for name in ("adsl.csv", "adqsadas.csv"))
    observed = pd.read_csv(rows).query("PARAMCD == 'ACTOT' and ANL01FL == 'Y' and DTYPE.isna()")
    tidy = observed.query("TRTP == 'Placebo'").rename(columns={"AVAL": "ACTOT", "AVISITN": "week"})
    marker = {"marker": ["MMSETOT"], "id": "USUBJID"}
    found = analysed(subjects, rows, **ADAM | marker, where=["TRTP=Placebo"])
    same(found, analysed(subjects, tidy[["USUBJID", "week", "ACTOT"]], **WEEKS | marker))
    assert not any("hindsight" in note for note in found.effects.notes)
