"""Results in plain words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from distmarker.settings.conditions import Condition
from distmarker.settings.designs import find_design
from distmarker.settings.durations import MONTHS_PER
from distmarker.settings.trials import SampleSize, Trial

DIRECTION_SOURCES = {
    "given": "as given",
    "default": "the default",
    "learned": "learned",
    "impaired end": "the outcome's impaired end",
    "scale": "as on this scale",
    "parts": "as its first part",
    "combined": "as the score predicts decline",
    "searched": "the best of those tried",
    "fixed": "fixed in advance",
    "whole sample": "as the whole sample moves",
}
"""Where the direction of an outcome or a marker came from."""
_BOUND_WORDS = {"<=": "at or below", ">=": "at or above", "<": "below", ">": "above"}
BASELINES = {"zero": "time 0", "first": "each subject's first visit", "timed": "baseline"}


def count(value: float) -> str:
    """A number of subjects."""
    return "none" if math.isnan(value) else "infinity" if math.isinf(value) else f"{value:,.0f}"


def factor(value: float) -> str:
    """A reduction or a ratio."""
    return "none" if math.isnan(value) else "infinity" if math.isinf(value) else f"{value:,.2f}"


def amount(value: float) -> str:
    """A mean or an SD, in its own unit."""
    return "none" if math.isnan(value) else f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def share(value: float) -> str:
    """A share, with a decimal where it would otherwise read as none or all."""
    return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.0095 else f"{value:.0%}"


def _in_own_unit(months: float) -> tuple[str, str]:
    """A time as it was most likely given: in months, or else in whole weeks or days."""
    for unit, steps in (("months", 100), ("weeks", 1), ("days", 1)):
        if abs((number := months / MONTHS_PER[unit]) * steps - round(number * steps)) < 1e-6:
            return f"{number:g}", unit
    return f"{months:.3g}", "months"


def duration(months: float) -> str:
    """As in "24 weeks"."""
    number, unit = _in_own_unit(months)
    return f"{number} {unit[:-1] if number == '1' else unit}"


def moment(months: float) -> str:
    """As in "week 24"."""
    number, unit = _in_own_unit(months)
    return f"{unit[:-1]} {number}"


def in_arm(size: float, trial: Trial) -> str:
    """A size, which under unequal allocation is the control arm's."""
    return f"{count(size)} {'per arm' if trial.allocation == 1 else 'controls'}"


def whom(bounds: Sequence[Sequence[str]]) -> str:
    """Whom a rule keeps."""
    own = list(map(Condition._make, bounds))
    if [bound.operator for bound in own] == [">=", "<="] and own[0].column == own[1].column:
        return f"{own[0].column} from {own[0].limit:.6g} to {own[1].limit:.6g}"
    return " and ".join(f"{bound.column} {_BOUND_WORDS[bound.operator]} {bound.limit:.6g}" for bound in own)


def describe_test(trial: Trial, design: str) -> str:
    """The test that a size is for."""
    parts = [
        find_design(design).title,
        "t-test" if trial.test == "t" else "normal approximation",
        f"{'two' if trial.sides == 2 else 'one'}-sided alpha {trial.alpha:g}",
    ]
    if trial.allocation != 1:
        parts.append(f"{trial.allocation:g} treated per control")
    if trial.accrual:
        parts.append(f"{duration(trial.accrual)} of accrual before that follow-up")
    return ", ".join(parts)


def describe_trial(trial: Trial, design: str, *, own_loss: bool = False) -> str:
    """The test, and the loss that is allowed for. With `own_loss`, a design may take it from the cohort."""
    lost = 1 - trial.given_retention[-1] if trial.given_retention else trial.dropout
    own = own_loss and lost is None and find_design(design).counts_loss
    loss = "each subgroup's own loss" if own else f"{100 * lost:.3g}% dropout" if lost else "no dropout"
    return f"{describe_test(trial, design)}, {loss}"


def describe_solution(result: Mapping[str, Any], settings: SampleSize) -> str:
    """The answer of `sample-size`, its unknown first."""
    controls, treated = result["n_per_arm"], result["n_treated"]
    arms = f"{controls} per arm" if controls == treated else f"{controls} controls and {treated} treated"
    size = f"{arms} ({result['n_total']} in all)"
    power, slowing = f"{100 * result['power']:.3g}% power", f"{100 * result['slowing']:.3g}% slowing"
    answer = {
        "size": f"{size} give {power} to detect {slowing}.",
        "power": f"{power} to detect {slowing}, with {size}.",
        "slowing": f"{slowing} can be detected with {power}, with {size}.",
    }[result["solved"]]
    if "events" in result:
        answer += f" That takes {count(math.ceil(result['events'] - 1e-9))} events."
    return f"{answer}\nDesign: {describe_trial(settings, settings.design)}."
