"""Results in plain words."""

import math
from collections.abc import Mapping
from typing import Any

from distmarker.settings.designs import find_design
from distmarker.settings.trials import SampleSize, Trial

DIRECTION_SOURCES = {
    "given": "as given",
    "default": "the default",
    "learned": "learned",
    "impaired end": "the outcome's impaired end",
    "scale": "as on this scale",
    "whole sample": "as the whole sample moves",
}
"""Where the direction of an outcome or a marker came from."""


def count(value: float) -> str:
    """A number of subjects."""
    return "none" if math.isnan(value) else "infinity" if math.isinf(value) else f"{value:,.0f}"


def factor(value: float) -> str:
    """A reduction or a ratio."""
    return "none" if math.isnan(value) else "infinity" if math.isinf(value) else f"{value:,.2f}"


def amount(value: float) -> str:
    """A mean or an SD, in its own unit."""
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def rule(marker: str, side: str, cutoff: float) -> str:
    """Whom a cut-off keeps."""
    return f"{marker} at or {'below' if side == 'low' else 'above'} {cutoff:.6g}"


def describe_trial(trial: Trial, design: str) -> str:
    """The test that a size is for."""
    parts = [
        find_design(design).title,
        "t-test" if trial.test == "t" else "normal approximation",
        f"{'two' if trial.sides == 2 else 'one'}-sided alpha {trial.alpha:g}",
    ]
    if trial.allocation != 1:
        parts.append(f"{trial.allocation:g} treated per control")
    if trial.dropout:
        parts.append(f"{100 * trial.dropout:g}% dropout")
    return ", ".join(parts)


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
    return f"{answer}\nDesign: {describe_trial(settings, settings.design)}."


def describe_ratio(row: Mapping[str, Any]) -> str:
    """A row of the ratios between markers."""
    keeping, ratio = f"Keeping about {row['share']:.0%}", row["ratio"]
    if 0 < ratio < math.inf:
        return (
            f"{keeping}, {row['other']} needs {factor(ratio)} times as many subjects as {row['marker']} "
            f"(95% interval {factor(row['ratio_low'])} to {factor(row['ratio_high'])})."
        )
    without = "either marker" if math.isnan(ratio) else row["other"] if ratio else row["marker"]
    return f"{keeping}, {row['marker']} and {row['other']} have no ratio: there is no size for {without}."


def _size(row: Mapping[str, Any], name: str, trial: Trial) -> str:
    return f"{count(row[name])} {'per arm' if trial.allocation == 1 else 'controls'}"


def verdict(row: Mapping[str, Any], trial: Trial) -> str:
    """A row of the summary as a few sentences."""
    outcome, declines = row["outcome"], not math.isnan(row["n_unenriched"])
    reduction = (
        f"{factor(row['reduction'])} (95% interval {factor(row['reduction_low'])} to "
        f"{factor(row['reduction_high'])})"
    )
    if row["demonstrated"]:
        sentences = [
            f"Enrol subjects with {rule(row['marker'], row['direction'], row['cutoff'])}, "
            f"{row['keep']:.0%} of those screened.",
            f"A trial on {outcome} then needs about {_size(row, 'n_per_arm', trial)}"
            + (f" instead of {count(row['n_unenriched'])}" if declines else "")
            + f", and screens {count(row['screened'])} people.",
            f"Corrected for the choice of cut-off, the reduction is {reduction}.",
        ]
    else:
        sentences = [f"No demonstrated gain from {row['marker']} for a trial on {outcome}."]
        if not row["searched"]:
            sentences.append("No cut-off keeps the 30 subjects, with varied outcomes, that a choice needs.")
        elif declines:
            sentences.append(f"Corrected for the choice of cut-off, the reduction is {reduction}.")
        if row["regresses"]:
            sentences.append(
                "Those who score best at baseline fall back by regression to the mean, which no treatment "
                "slows, so no reduction among them counts as a gain."
            )
        if declines:
            sentences.append(f"Enrolling everyone needs {_size(row, 'n_unenriched', trial)}.")
    if not declines:
        sentences.append("The whole sample does not decline, so an unenriched trial has no size.")
    elif row["change_uncertain"]:
        sentences.append(
            "The whole sample's mean change cannot be told from zero, so the upper bounds on its size "
            "and on the reduction are infinite."
        )
    return " ".join(sentences)
