"""Each kind of untidiness does what it says and no more, and a treated arm has the effect asked for."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

from distmarker.settings.simulate import SimulateSettings
from distmarker.simulate.people import draw_people
from distmarker.simulate.untidy import Untidiness, follow, screen
from distmarker.workflows.simulate import simulate

PEOPLE = draw_people(40_000, np.random.default_rng(0))
TRUE_CHANGE = 2 * PEOPLE.slope["mmse"].mean()


def seen(*kinds, people=PEOPLE, **options):
    return follow(people, np.random.default_rng(1), Untidiness.only(*kinds), [0, 6, 12, 18, 24], **options)


def change(observed):
    return observed.scores["mmse"][:, -1] - observed.scores["mmse"][:, 0]


def test_with_nothing_untidy_the_truth_is_seen():
    tidy = seen()
    assert (tidy.months == [0, 6, 12, 18, 24]).all()
    assert change(tidy).mean() == pytest.approx(TRUE_CHANGE, abs=0.03)
    assert tidy.onset_seen.all()
    np.testing.assert_array_equal(tidy.years, PEOPLE.years_to_onset)


def test_staggered_visits_keep_their_order():
    months = seen("staggered").months
    assert np.isnan(months[:, 1:]).mean() == pytest.approx(0.15, abs=0.01)
    assert np.nanstd(months[:, 2]) == pytest.approx(1.4, abs=0.1)
    assert np.nanmin(np.diff(months)) > 0


def test_leaving_biases_completers_and_random_loss_does_not():
    assert np.nanmean(change(seen("leaving"))) > TRUE_CHANGE + 0.15
    lost = change(seen("loss"))
    assert np.nanmean(lost) == pytest.approx(TRUE_CHANGE, abs=0.03)
    assert np.isnan(lost).mean() == pytest.approx(1 - np.exp(-0.1), abs=0.01)


def test_leaving_depends_only_on_what_was_seen():
    """So filling each visit in by regression on the earlier ones recovers the truth."""
    mmse = seen("leaving").scores["mmse"]
    for visit in range(1, 5):
        earlier, gone = np.c_[np.ones(len(mmse)), mmse[:, :visit]], np.isnan(mmse[:, visit])
        mmse[gone, visit] = earlier[gone] @ np.linalg.lstsq(earlier[~gone], mmse[~gone, visit])[0]
    assert (mmse[:, -1] - mmse[:, 0]).mean() == pytest.approx(TRUE_CHANGE, abs=0.05)


def test_practice_hides_decline_and_scales_have_ends():
    assert 0.5 < change(seen("practice")).mean() - TRUE_CHANGE < 1.2
    bounded = seen("bounds").scores
    assert (bounded["mmse"].max(), bounded["cdrsb"].min()) == (30, 0)
    assert seen().scores["mmse"].max() > 30


@pytest.mark.parametrize(("kinds", "expected"), [((), 0), (("shared_error",), 0.5**0.5)])
def test_the_subscore_shares_the_outcomes_error(kinds, expected):
    baseline, true = screen(PEOPLE, Untidiness.only(*kinds)), PEOPLE.start["mmse"]
    link = np.corrcoef(baseline["mmse"] - true, baseline["memory"] - true / 3)[0, 1]
    assert link == pytest.approx(expected, abs=0.02)
    np.testing.assert_array_equal(seen(*kinds).scores["memory"][:, 0], baseline["memory"])


def test_censored_people_are_free_of_dementia_when_last_seen():
    observed = seen("censoring", "leaving", "loss")
    free = ~observed.onset_seen
    assert 0.3 < free.mean() < 0.8
    assert (observed.years[free] < PEOPLE.years_to_onset[free]).all()
    assert np.nansum(observed.scores["converted"][free]) == 0


def test_treatment_slows_the_mean_change_or_the_hazard():
    assert change(seen(people=PEOPLE.slowed(0.25))).mean() == pytest.approx(0.75 * TRUE_CHANGE, abs=0.03)
    assert PEOPLE.slowed(0.25).slope["mmse"].std() == pytest.approx(PEOPLE.slope["mmse"].std())
    control = PEOPLE.take(np.arange(3000))
    arms = [seen(people=people, ends=36) for people in (control, control.delayed(0.7))]
    years, events = np.r_[arms[0].years, arms[1].years], np.r_[arms[0].onset_seen, arms[1].onset_seen]
    cox = PHReg(years, np.repeat([0.0, 1.0], 3000)[:, None], events).fit()
    assert np.exp(cox.params[0]) == pytest.approx(0.7, abs=0.01)
    risks = [(people.years_to_onset < 2).mean() for people in (PEOPLE, PEOPLE.delayed(0.7, "risk"))]
    assert risks[1] == pytest.approx(0.7 * risks[0], abs=0.001)


def test_the_untidy_study_changes_only_the_follow_up_and_the_clean_one_is_as_released(cli, tmp_path):
    simulate(tmp_path / "clean", SimulateSettings(subjects=60, voxels=50))
    assert cli("simulate", tmp_path / "untidy", "--subjects", 60, "--voxels", 50, "--untidy").status == 0
    released = b"".join((tmp_path / "clean" / name).read_bytes() for name in ("visits.csv", "regions.csv"))
    assert hashlib.sha256(released).hexdigest()[:16] == "d8e53832e64d30c6"
    clean, untidy = (pd.read_csv(tmp_path / name / "regions.csv") for name in ("clean", "untidy"))
    pd.testing.assert_frame_equal(clean.iloc[:, :-1], untidy.iloc[:, :-2])
    assert untidy.years_to_onset[untidy.onset == 1].equals(clean.years_to_onset[untidy.onset == 1])
    assert (untidy.years_to_onset <= clean.years_to_onset)[untidy.onset == 0].all()
    assert untidy.onset.value_counts(dropna=False).size == 3
    assert 'event = "onset"' in (tmp_path / "untidy/study.toml").read_text()
    assert "memory" in pd.read_csv(tmp_path / "untidy/visits.csv")
