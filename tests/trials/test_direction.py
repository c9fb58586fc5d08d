"""Which way is worse, and values that must not decide a trial's size."""

import numpy as np
import pandas as pd
import pytest

from distmarker.errors import UserError


def two_visits(outcome, mean, by_marker, subjects=500):
    """The outcome changes by `mean`, and by `by_marker` more for each SD of the volume."""
    random = np.random.default_rng(3)
    volume, start = random.normal(size=subjects), random.normal(20, 1.5, subjects)
    end = start + mean + by_marker * volume + random.normal(0, 1, subjects)
    columns = {"subject": [f"s{number}" for number in range(subjects)] * 2, "volume": np.tile(volume, 2)}
    return pd.DataFrame(
        columns | {"months": np.repeat([0, 24], subjects), outcome: np.r_[start, end].round()}
    )


@pytest.fixture
def direction(analysed):
    def run(visits, outcome, **changes):
        found = analysed(visits, visits, marker=["volume"], outcome=[outcome], **changes).effects.headlines[0]
        return found["worse"], found["worse_from"], found["direction"]

    return run


def test_a_known_scale_beats_the_sample_and_the_user_beats_both(direction):
    assert direction(two_visits("MoCA", 0.5, 1), "MoCA") == ("down", "scale", "low")
    assert direction(two_visits("FAQ", -0.5, 1), "FAQ") == ("up", "scale", "high")
    assert direction(two_visits("MoCA", 0.5, 1), "MoCA", worse=["moca=up"]) == ("up", "given", "high")


def test_a_change_beyond_doubt_gives_an_unknown_outcome_its_direction(direction):
    assert direction(two_visits("recall", -2, 0.5), "recall") == ("down", "whole sample", "low")
    assert direction(two_visits("errors", 2, 0.5), "errors") == ("up", "whole sample", "high")


@pytest.mark.parametrize(
    ("mean", "by_marker", "why"), [(0.05, 0, "too uncertain"), (0.5, 1, "falls in .* the lowest volume")]
)
def test_a_doubtful_direction_is_asked_for(direction, mean, by_marker, why):
    visits = two_visits("recall", mean, by_marker)
    with pytest.raises(UserError, match=f"{why}.*--worse 'recall=down'"):
        direction(visits, "recall")
    assert direction(visits, "recall", worse=["recall=down"])[:2] == ("down", "given")


def test_a_diagnosis_that_moves_the_other_way_is_seen_though_it_is_no_marker(direction):
    visits = two_visits("recall", 1, 0).assign(group=np.tile(np.repeat(["AD", "CN"], [50, 450]), 2))
    visits.loc[(visits.group == "AD") & (visits.months > 0), "recall"] -= 3
    with pytest.raises(UserError, match="50 subjects whose group is AD"):
        direction(visits, "recall")


def test_a_wild_outcome_is_refused_only_where_it_is_used(direction):
    visits = two_visits("recall", -2, 0.5)
    later = pd.concat([visits, visits.head(1).assign(months=60, recall=180)])
    assert direction(later, "recall") == direction(visits, "recall")
    visits.loc[600, "recall"] = 180
    with pytest.raises(UserError, match="row 601: column 'recall' has 180"):
        direction(visits, "recall")
    assert direction(visits, "recall", missing=["recall=none"], worse=["recall=down"])[0] == "down"
