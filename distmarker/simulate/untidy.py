"""Follows people as real cohorts do. Each kind of untidiness can be switched on alone."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from distmarker.simulate.clinic import CDRSB_ERROR, MMSE_ERROR, SCHEDULE, illness_of, on_scale
from distmarker.simulate.people import ERRORS, WORSE, People

_JITTER, _MISSED = 0.25, 0.15
"""The SD of a visit's time, as a share of the shortest interval; and the share of visits missed."""
_LOST_PER_YEAR, _LEAVING_PER_YEAR = 0.05, 0.08
_ALARMING = {"mmse": 3.0, "cdrsb": 2.0}
"""The decline, as seen at the last visit, that multiplies the rate of leaving by e."""
_PRACTICE = 1.2
"""MMSE points that the healthy gain in the end: half at the second test, and half the rest at each later."""
_MEMORY_SHARE = 1 / 3


@dataclass(frozen=True)
class Untidiness:
    """What goes wrong. `Untidiness()` has it all, and `Untidiness.only()` none."""

    staggered: bool = True
    """Visits fall off the schedule, and some are missed."""
    loss: bool = True
    """Some people are lost at random."""
    leaving: bool = True
    """Those who were seen to decline leave sooner."""
    practice: bool = True
    """The MMSE rises with each test taken."""
    bounds: bool = True
    """Scores are rounded, and have a floor and a ceiling."""
    shared_error: bool = True
    """`memory` is part of the MMSE, rather than a test of its own."""
    censoring: bool = True
    """People join over time, so the study's end cuts their follow-up short."""

    @classmethod
    def only(cls, *kinds: str) -> Self:
        """These kinds, and no other."""
        return cls(**{field.name: False for field in fields(cls)} | dict.fromkeys(kinds, True))


@dataclass(frozen=True)
class Observed:
    """What a study sees. Visits are (people, scheduled visits), with NaN for one that did not happen."""

    months: np.ndarray
    scores: dict[str, np.ndarray]
    """`mmse`, `cdrsb`, `memory`, and `converted` (1 from the onset of dementia)."""
    years: np.ndarray
    """Per person, the years to onset, or else to the end of follow-up."""
    onset_seen: np.ndarray

    def frame(self, people: People) -> pd.DataFrame:
        """One row per visit attended, with the person's number as `id` and their baseline features."""
        who, visit = np.nonzero(~np.isnan(self.months))
        visits = {
            name: values[who, visit] for name, values in ({"months": self.months} | self.scores).items()
        }
        return pd.DataFrame({"id": who} | visits | {name: own[who] for name, own in people.features.items()})


def _scores(
    people: People, months: np.ndarray, tests_taken: np.ndarray, errors: np.ndarray, untidy: Untidiness
) -> dict[str, np.ndarray]:
    true = {name: people.start[name][:, None] + people.slope[name][:, None] * months / 12 for name in WORSE}
    if untidy.practice:
        true["mmse"] += _PRACTICE * np.exp(-illness_of(people.severity))[:, None] * (1 - 0.5**tests_taken)
    memory_items, other_items, rating, retest = np.moveaxis(errors, -1, 0)
    half_error = MMSE_ERROR / np.sqrt(2)
    scores = {
        "mmse": true["mmse"] + half_error * (memory_items + other_items),
        "cdrsb": true["cdrsb"] + CDRSB_ERROR * rating,
        "memory": _MEMORY_SHARE * true["mmse"]
        + half_error * (memory_items if untidy.shared_error else retest),
    }
    return {name: on_scale(name, values) for name, values in scores.items()} if untidy.bounds else scores


def screen(people: People, untidy: Untidiness) -> dict[str, np.ndarray]:
    """All that is seen at baseline, to enrol people on. `follow` sees the same at its first visit."""
    at_baseline = np.zeros((len(people), 1))
    scores = _scores(people, at_baseline, at_baseline, people.luck[:, None], untidy)
    return people.features | {name: values[:, 0] for name, values in scores.items()}


def _leaving_month(
    months: np.ndarray, attended: np.ndarray, alarm: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """The rate depends only on what was seen at the last visit attended, so the rest is missing at random."""
    last_attended = np.maximum.accumulate(np.where(attended, np.arange(months.shape[1]), 0), axis=1)
    per_month = _LEAVING_PER_YEAR / 12 * np.exp(np.take_along_axis(alarm, last_attended, 1))
    waits = random.exponential(1 / per_month)
    return np.where(waits < np.diff(months, append=np.inf), months + waits, np.inf).min(1)


def follow(
    people: People,
    random: np.random.Generator,
    untidy: Untidiness,
    schedule: Sequence[float] | np.ndarray = SCHEDULE,
    *,
    ends: np.ndarray | float | None = None,
    watched: str = "mmse",
) -> Observed:
    """Draw visits at the `schedule`'s months, from 0. People leave on seeing the `watched` outcome decline.

    `ends` is the month, for all or for each, at which a trial stops following them; it replaces `censoring`.
    """
    planned, count = np.asarray(schedule, float), len(people)
    shape, later = (count, len(planned)), planned > 0
    months, attended = np.tile(planned, (count, 1)), np.ones(shape, bool)
    if untidy.staggered:
        shifts = np.clip(random.normal(0, _JITTER, shape), -0.48, 0.48) * np.diff(planned).min()
        months, attended = (months + shifts * later).round(1), (random.random(shape) > _MISSED) | ~later
    errors = random.normal(size=(*shape, ERRORS))
    errors[:, 0] = people.luck
    scores = _scores(people, months, np.cumsum(attended, 1) - 1, errors, untidy)

    until = np.full(count, np.inf if ends is None else ends, float)
    if untidy.censoring and ends is None:
        until = planned[-1] * random.uniform(0.5, 1.25, count)
    if untidy.loss:
        until = np.minimum(until, random.exponential(12 / _LOST_PER_YEAR, count))
    if untidy.leaving:
        decline = WORSE[watched] * (scores[watched] - scores[watched][:, :1])
        until = np.minimum(until, _leaving_month(months, attended, decline / _ALARMING[watched], random))
    attended &= months <= until[:, None]

    onset = people.years_to_onset
    scores["converted"] = np.where(onset[:, None] > 0, months / 12 >= onset[:, None], np.nan)
    return Observed(
        np.where(attended, months, np.nan),
        {name: np.where(attended, values, np.nan) for name, values in scores.items()},
        np.minimum(onset, until / 12),
        np.isfinite(onset) & (onset <= until / 12),
    )
