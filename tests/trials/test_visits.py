"""Which visit, which score and which subjects count."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from distmarker.errors import UserError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def exclusions(result):
    return {row["reason"]: row["subjects"] for row in result.effects.exclusions}


def same(one, other):
    assert_frame_equal(one.sizes.enrichment, other.sizes.enrichment)


def with_screening(visits, time):
    return pd.concat([visits, visits.groupby("subject").head(1).assign(months=time, mmse=10)])


def as_codes(visits):
    return visits.assign(months=visits.months.map({0: "bl", 12: "m12", 24: "M24"}))


FORMS = {
    "shuffled": lambda v: (v.sample(frac=1, random_state=0), {}),
    "days": lambda v: (v.assign(months=v.months * 30), {"time_unit": "days"}),
    "age": lambda v: (
        v.assign(months=60 + v.subject.astype(int) / 17 + v.months / 12),
        {"time_unit": "years"},
    ),
    "earlier screening": lambda v: (with_screening(v, -1), {}),
    "codes": lambda v: (with_screening(as_codes(v), "sc"), {"time_unit": None}),
    "dates": lambda v: (
        v.assign(
            months=pd.Timestamp("2010-01-01") + pd.to_timedelta(v.months * 30 + v.subject.astype(int), "D")
        ),
        {},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_time_agree(study, analysed, form):
    visits, settings = FORMS[form](study[1])
    same(analysed(study[0], visits, **settings), analysed(*study))


def test_the_nearest_measured_visit_in_the_window_is_used(analysed):
    later = {"a": {20: 1, 25: 2}, "b": {21: 3, 27: 4}, "c": {24: None, 30: 5}, "d": {18: 6}, "e": {24: 8}}
    rows = [(name, 0, 0) for name in "abcdef"] + [("f", 17, 9), ("f", 31, 9), ("g", 12, 0), ("g", 24, 9)]
    rows += [(name, month, value) for name, seen in later.items() for month, value in seen.items()]
    visits = pd.DataFrame(rows, columns=["subject", "months", "y"]).assign(score=lambda v: v.subject.map(ord))
    result = analysed(visits, visits, outcome=["y"], worse=["y=up"])
    assert result.sizes.enrichment.mean_change[0] == pytest.approx(np.mean([2, 3, 5, 6, 8]))
    assert exclusions(result) == {"with no baseline visit": 1, "with no y between baseline and month 24": 1}
    assert result.sizes.windows.subjects.tolist() == [3, 5, 6]
    assert "No cut-off keeps the 30" in result.sizes.summary.statement[0]


def test_an_unclear_baseline_is_refused(study, analysed):
    scores, visits = study
    staggered = visits.assign(months=visits.months + visits.subject.astype(int) % 4)
    with pytest.raises(UserError, match="--baseline first"):
        analysed(scores, staggered)
    same(analysed(scores, staggered, baseline="first"), analysed(*study))


def test_everyone_left_out_is_counted_once_and_compared(study, analysed, caplog):
    scores, visits = study
    scores = scores.assign(in_training=scores.index < 30, atypical=scores.index >= 297)
    scores.loc[30:35, "score"] = np.nan
    scores.loc[37, "subject"] = "sub-037"
    lost = visits.subject.between("040", "069") & (visits.months > 0)
    result = analysed(scores, visits[~lost], where=["GROUP=mci"])
    assert exclusions(result) == {
        "outside the population by group": 100,
        "used to train the marker": 20,
        "with no mmse between baseline and month 24": 20,
        "with no score at baseline": 4,
        "not in the scores table": 1,
        "not in the visits table": 1,
    }
    assert result.sizes.summary.subjects[0] == 301 - 146
    assert "'sub-037'" in caplog.text and "'037'" in caplog.text
    assert "2 of the 155 subjects analysed for mmse have atypical scans" in result.effects.notes[0]
    compared = result.tables["left_out"].set_index(["reason", "variable"])
    expected = scores.score[:30][scores.index[:30] % 3 > 0].mean()
    assert compared.loc[("used to train the marker", "score"), "mean"] == pytest.approx(expected)


def test_values_of_one_where_column_are_alternatives(study, analysed):
    same(analysed(*study, where=["group=MCI", "group=AD"]), analysed(*study))


def test_markers_in_the_visits_come_from_baseline_only(study, analysed):
    scores, visits = study
    joined = visits.merge(scores).assign(score=lambda v: v.score.where(v.months == 0, v.mmse))
    same(analysed(joined, joined), analysed(*study))
    same(analysed(joined[["subject", "months", "score"]][::-1], visits), analysed(*study))
    same(analysed(scores[["subject"]], joined), analysed(*study))


@pytest.mark.parametrize(
    ("sessions", "settings"),
    [(("ses-M00", "ses-M24"), {}), (("sc", "m24"), {}), (("2", "1"), {"baseline_session": "2"})],
)
def test_a_later_session_never_stands_in_for_baseline(study, analysed, sessions, settings):
    scores, visits = study
    both = pd.concat([scores.assign(session=sessions[1], score=0.5), scores[1:].assign(session=sessions[0])])
    result = analysed(both, visits, **settings)
    same(result, analysed(scores[1:], visits))
    assert exclusions(result) == {"with no score from baseline": 1}


def test_sessions_join_to_the_visits_sessions(study, analysed):
    scores, visits = study
    both = pd.concat([scores.assign(session="A", score=0.5), scores.assign(session="B")])
    same(analysed(both, visits.assign(session=np.tile(list("BAC"), 300))), analysed(*study))


def test_scores_that_do_not_say_which_is_baseline_are_refused(study, analysed):
    scores, visits = study
    with pytest.raises(UserError, match="--baseline-session"):
        analysed(pd.concat([scores.assign(session=1), scores.assign(session=2)]), visits)
    with pytest.raises(UserError, match="a second baseline row"):
        analysed(pd.concat([scores, scores[:1]]), visits)


def test_a_later_outcome_as_the_marker_is_refused(study, analysed):
    with pytest.raises(UserError, match="hindsight"):
        analysed(study[1].groupby("subject").mmse.last().reset_index(name="score"), study[1])


def test_hindsight_and_regression_to_the_mean_are_noted(study, analysed):
    visits = study[1].assign(final=np.repeat(np.arange(300) % 2, 3))
    notes = " ".join(analysed(visits, visits, marker=["mmse"], where=["final=1"]).effects.notes)
    assert "final is the same at every visit" in notes
    assert "regression to the mean" in notes


def test_missing_codes_are_never_averaged(study, analysed):
    scores, visits = study
    coded = visits.assign(mmse=visits.mmse.mask(visits.index == 2, -4))
    with pytest.raises(UserError, match="--missing"):
        analysed(scores, coded)
    same(analysed(scores, coded, missing=["mmse=-4"]), analysed(scores, visits.drop(2)))


def test_conversion_keeps_early_converters_and_censors_early_leavers(analysed):
    courses = [{12: "AD"}, {12: "MCI"}, {12: "MCI", 26: "AD"}, {12: "AD", 24: "MCI"}, {20: "MCI", 36: "AD"}]
    rows = [
        (n, m, dx) for n, seen in enumerate([*courses, {24: "MCI"}]) for m, dx in ({0: "MCI"} | seen).items()
    ]
    visits = pd.DataFrame([*rows, (9, 0, "AD"), (9, 24, "AD")], columns=["score", "months", "dx"])
    visits = visits.assign(subject=visits["score"])
    result = analysed(visits, visits, outcome=["dx"], design="conversion", event=["dx=AD"])
    # After month 12, the event between months 12 and 26 and that between 20 and 36 count in proportion.
    assert result.sizes.enrichment.mean_change[0] == pytest.approx(1 - (4 / 6) * (1 - (12 / 14 + 4 / 16) / 3))
    assert exclusions(result) == {"converted already at baseline": 1}
    with pytest.raises(UserError, match="--event dx=VALUE"):
        analysed(visits, visits, outcome=["dx"], design="conversion")


def test_real_tables_run_as_they_are(real_data, analysed):
    oasis, paquid = real_data / "oasis/oasis_longitudinal.csv", real_data / "paquid/paquid.csv"
    result = analysed(
        oasis, oasis, marker=["nWBV"], outcome=["MMSE", "CDR"], time="MR Delay", time_unit="days"
    )
    table = pd.read_csv(oasis)
    start = table.query("Visit == 1").set_index("Subject ID").MMSE
    table["apart"] = (table["MR Delay"] / 30.4375 - 24).abs()
    for row in result.sizes.windows[:2].itertuples():
        near = table.dropna(subset="MMSE").query("apart <= @row.window").sort_values("apart")
        change = (near.groupby("Subject ID").MMSE.first() - start).dropna()
        fitted = np.polyval(np.polyfit(start[change.index], change, 1), start)
        assert (row.subjects, row.mean_change) == pytest.approx((len(change), fitted.mean()))
    assert result.sizes.windows.n_per_arm[:2].tolist() == pytest.approx([2191, 4471], abs=1)
    assert not result.sizes.summary.demonstrated.any()
    result = analysed(paquid, paquid, marker=["MMSE"], outcome=["MMSE"], time="age", time_unit="years")
    assert not result.sizes.summary.demonstrated[0]
    lowest = result.sizes.enrichment.iloc[-1]
    assert lowest.mean_change > 0 and np.isnan(lowest.n_per_arm)


def test_regression_to_the_mean_is_no_gain(analysed):
    noise = np.random.default_rng(0).normal(size=1000)
    visits = pd.DataFrame({"subject": np.arange(1000) // 2, "months": np.tile([0, 24], 500)})
    visits["mmse"] = 25 - visits.months / 60 + noise
    summary = analysed(visits, visits, marker=["mmse"]).sizes.summary.iloc[0]
    assert (summary.direction, summary.direction_from, summary.demonstrated) == ("low", "impaired end", False)
    summary = analysed(visits, visits, marker=["mmse"], keep=["mmse=high"]).sizes.summary.iloc[0]
    assert summary.reduction_low < 1 and summary.regresses and not summary.demonstrated
    assert "regression to the mean" in summary.statement
