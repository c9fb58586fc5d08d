"""Bounds in --where and --event, and mistakes that would otherwise give a plausible size."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pydantic import ValidationError

from distmarker.errors import UserError


def same(one, other):
    assert_frame_equal(one.sizes.enrichment, other.sizes.enrichment)


def test_bounds_pick_a_range_at_baseline(study, analysed):
    scores, visits = study
    start = visits.query("months == 0").set_index("subject")["mmse"]
    low, high = np.sort(start)[[40, 240]]
    inside = start.index[start.between(low, high)]
    bounded = analysed(scores, visits, where=[f"mmse>={low}", f"MMSE <= {high}"])
    filtered = analysed(scores[scores["subject"].isin(inside)], visits).sizes.enrichment
    picked = ["keep", "cutoff", "subjects", "mean_change", "sd_change"]
    assert_frame_equal(bounded.sizes.enrichment[picked], filtered[picked])
    assert bounded.sizes.enrichment.enrolled[0] == len(inside) / 300
    inside = start.index[start.between(low, high, "neither")]
    strict = analysed(scores, visits, where=[f"mmse>{low}", f"mmse<{high}"])
    filtered = analysed(scores[scores["subject"].isin(inside)], visits).sizes.enrichment
    assert_frame_equal(strict.sizes.enrichment[picked], filtered[picked])


def test_a_stage_past_the_event_counts_as_converted(study, analysed):
    scores, visits = study
    cdr = np.select([visits["mmse"] < 21, visits["mmse"] < 24], [1, 0.5], 0)
    options = {"outcome": ["CDR"], "design": "conversion"}
    expected = analysed(scores, visits.assign(CDR=(cdr > 0).astype(int)), **options)
    for event in (["CDR>=0.5"], ["cdr=0.5", "CDR=1"]):
        same(analysed(scores, visits.assign(CDR=cdr), event=event, **options), expected)
    with pytest.raises(UserError, match=r"--event 'CDR>=0\.5'"):
        analysed(scores, visits.assign(CDR=cdr), event=["CDR=0.5"], **options)


@pytest.mark.parametrize("column", ["VISCODE", "session_id", "Visit"])
def test_a_later_scan_is_known_under_other_names_for_its_session(study, analysed, column):
    scores, visits = study
    late = np.arange(len(scores)) % 3 == 0
    coded = scores.assign(**{column: np.where(late, "m24", "bl")})
    same(analysed(coded, visits), analysed(scores[~late], visits))


def test_a_scan_from_screening_is_kept_when_both_tables_have_codes(study, analysed):
    scores, visits = study
    coded = visits.assign(session=np.tile(["bl", "m12", "m24"], 300))
    same(analysed(scores.assign(session=["sc", "bl"] * 150), coded), analysed(*study))


def test_a_misspelt_column_of_missing_codes_is_refused(study, analysed):
    with pytest.raises(UserError, match="Did you mean 'mmse'"):
        analysed(*study, missing=["mmes=0"])
    with pytest.raises(UserError, match="Did you mean 'score'"):
        analysed(*study, missing=["scor=99"])
    same(analysed(*study, missing=["SCORE=99"]), analysed(*study))


def test_days_read_as_months_give_no_slopes(study, analysed):
    scores, visits = study
    longer = pd.concat([visits, visits.query("months == 24").assign(months=36)])
    with pytest.raises(UserError, match=r"90 years after baseline.*--time-unit"):
        analysed(scores, longer.assign(months=longer["months"] * 30), design="slope")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"where": ["mmse 24"]}, "NAME>=NUMBER"),
        ({"where": ["group>=MCI"]}, "NAME>=NUMBER"),
        ({"worse": ["mmse>=up"]}, "NAME=VALUE"),
        ({"visit_every": 3}, "--visit-every would be ignored by the change design"),
        ({"outcome": ["Months"]}, "cannot be an --outcome"),
    ],
)
def test_senseless_settings_are_refused(study, analysed, settings, message):
    with pytest.raises(ValidationError, match=message):
        analysed(*study, **settings)
