"""Known scales, wild values, and the names of events."""

import tomllib
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from distmarker.errors import UserError
from distmarker.inputs.scales import find_scale
from distmarker.inputs.tables import Table, parse_missing
from distmarker.inputs.wild_values import refuse_wild, wild


def table(**columns):
    frame = pd.DataFrame(columns)
    return Table(frame, "visits.csv", range(2, len(frame) + 2))


@pytest.mark.parametrize("column", ["MMSE.x", "mmse_y", "MMSE (0-30)", "mmse_sum"])
def test_a_scale_is_known_after_a_merge_or_with_its_range(column):
    with pytest.raises(UserError, match="MMSE runs from 0 to 30"):
        table(**{column: [28, 25, 88]}).numbers(column)


def test_every_spelling_finds_its_own_scale():
    for name, entry in tomllib.loads(files("distmarker.inputs").joinpath("scales.toml").read_text()).items():
        for spelling in entry["spellings"]:
            assert find_scale(spelling.upper()).name == find_scale(f"{spelling}.bl").name == name
        assert not any(entry["range"][0] <= code <= entry["range"][1] for code in entry["codes"])


@pytest.mark.parametrize(
    ("column", "fine", "bad"),
    [
        ("NACCMMSE", [0, 30], 96),
        ("MMSE total", [0, 30], 31),
        ("MOCATOTS", [0, 30], 88),
        ("NACCGDS", [0, 30], 88),
        ("CDRGLOB", [0.5, 3], 9),
        ("CDR-SB", [0, 24], 45),
        ("ADAS-Cog 13", [12.33, 88], -3),
        ("ACTOT", [5, 56.72], 170),
        ("FAQTOTAL", [0, 30], -1),
        ("ADCS_ADL", [0, 78], 99),
        ("iADRS", [88, 99], 999),
        ("RAVLT.immediate", [0, 75], 450),
    ],
)
def test_an_impossible_score_is_refused_by_line(column, fine, bad):
    people = table(**{column: [*fine * 10, bad]})
    with pytest.raises(UserError, match=f"line 22: column '{column}' has {bad}, and the .* runs from"):
        people.numbers(column)
    read = people.numbers(column, parse_missing([f"{column}={bad}"]))
    np.testing.assert_array_equal(read, [*fine * 10, np.nan])


@pytest.mark.parametrize(
    "column", ["MMSE_z", "mmse_change", "MMSE adjusted", "∆MMSE", "dMMSE", "MMSE %", "CDRSB_slope", "PACC"]
)
def test_a_derived_column_has_no_range(column):
    assert list(table(**{column: [-2.5, -4, 33, 88]}).numbers(column)) == [-2.5, -4, 33, 88]


def test_a_name_that_any_test_could_have_counts_only_as_adni_writes_it():
    assert (find_scale("TOTSCORE").name, find_scale("tot_score")) == ("ADAS-Cog", None)


def test_a_score_that_was_adjusted_under_its_own_name_may_pass_the_top_a_little():
    cells = [24.7, 26.2, 30.4, 31.1, 28]
    assert list(table(MMSE=cells).numbers("MMSE")) == cells
    with pytest.raises(UserError, match="has 270"):
        table(MMSE=[*cells, 270]).numbers("MMSE")


def test_many_codes_do_not_pass_for_a_standardised_score():
    with pytest.raises(UserError, match="has -8, -7"):
        table(MMSE=[-7, -8, -7, 25, 29]).numbers("MMSE")


def test_none_vouches_for_another_scale_of_the_same_name_but_not_for_codes():
    codes = parse_missing(["MMSE=none"])
    assert list(table(MMSE=[71, 88, 100]).numbers("MMSE", codes)) == [71, 88, 100]
    with pytest.raises(UserError, match="has 88"):
        table(MMSE=[21, 88, 30]).numbers("MMSE", codes)


@pytest.mark.parametrize(
    ("rows", "value"),
    [([7], 410.0), ([7], -300.0), (range(7, 400, 9), 888), (range(7, 300), 999), (range(7, 400, 40), 99)],
)
def test_a_wild_value_is_refused_by_line_unless_it_is_vouched_for(rows, value):
    values = np.random.default_rng(0).normal(40, 8, 400).round(1)
    values[list(rows)] = value
    people = table(memory=values)
    with pytest.raises(UserError, match=f"line 9: column 'memory' has {value:g} in {len(rows)} of 400 rows"):
        refuse_wild(people, "memory", values, parse_missing([]))
    refuse_wild(people, "memory", values, parse_missing(["memory=none"]))


@pytest.mark.parametrize("row", [20, 21])
def test_a_value_that_is_wild_only_within_its_subject_is_found_at_either_visit(row):
    random = np.random.default_rng(1)
    values = (random.normal(7000, 1000, (200, 1)) + random.normal(0, 100, (200, 2))).round().ravel()
    values[20:22] = 7000
    values[row] = 3000
    assert not wild(values).any()
    with pytest.raises(UserError, match=f"line {row + 2}: .* has 3000"):
        refuse_wild(table(volume=values), "volume", values, parse_missing([]), np.arange(400) // 2 * 2)


def test_a_far_value_that_decides_nothing_is_kept():
    values = np.random.default_rng(0).random(20_000)
    values[0] = 4
    assert not wild(values).any()
    assert wild(values[:100])[0]


def test_an_extra_digit_is_found_in_a_small_sample():
    samples = np.random.default_rng(3).normal(25, 5, (100, 30)).round()
    samples[:, 0] *= 10
    assert sum(wild(values)[0] for values in samples) >= 95


def test_skewed_and_staged_values_are_seldom_wild():
    random = np.random.default_rng(2)
    samples = [random.lognormal(0, 1.5, size) for size in (30, 100, 500) for _ in range(100)]
    assert sum(wild(values).any() for values in samples) <= 6
    assert not wild(np.repeat([0, 0.5, 3], [80, 20, 1])).any()


@pytest.mark.parametrize(
    ("path", "columns"),
    [
        ("trials/pbcseq.csv", ["bili", "chol", "alk.phos", "ast"]),
        ("paquid/paquid.csv", ["MMSE", "CESD", "IST"]),
        ("stroke-lesions/subjects.csv", ["nihss"]),
        ("kernel-search/servo.csv", ["y"]),
    ],
)
def test_real_skewed_columns_are_not_wild(real_data, path, columns):
    frame = pd.read_csv(real_data / path)
    assert not any(wild(frame[column].to_numpy(float)).any() for column in columns)


def test_the_names_of_events_are_times():
    names = {
        "screening_arm_1": 0,
        "baseline_visit_arm_2": 0,
        "month_6_arm_1": 6,
        "12_month_follow_up_arm_1": 12,
        "18 Months (Arm 1: Drug)": 18,
        "2_year_followup_arm_1": 24,
        "Week 24": 24 * 7 / 30.4375,
        "Year 2.5": 30,
    }
    times = table(event=list(names)).months("event")
    np.testing.assert_allclose(times.months, list(names.values()))
    assert list(np.flatnonzero(times.screening)) == [0]


@pytest.mark.parametrize("name", ["visit_2_arm_1", "event_1_arm_1", "Week -2", "End of treatment"])
def test_an_event_that_names_no_time_since_baseline_is_listed(name):
    with pytest.raises(UserError, match=name):
        table(event=["baseline_arm_1", "month_6_arm_1", name]).months("event")
