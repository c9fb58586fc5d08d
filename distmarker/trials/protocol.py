"""A paragraph for the protocol of each advised trial, with the figures that a reviewer would ask for."""

import json
import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from distmarker.settings.designs import find_design
from distmarker.settings.trials import Sizing
from distmarker.trials.advice import Advice, advise
from distmarker.trials.design import Row
from distmarker.trials.effects import Effects
from distmarker.trials.power import whole
from distmarker.trials.rules.headline import POINTWISE
from distmarker.trials.simulation import TRIALS
from distmarker.trials.sizer import Sizer
from distmarker.trials.wording import amount, count, describe_test, duration, in_arm, share, whom

COLUMNS = ["marker", "outcome", "n_per_arm", "simulated_power", "assurance", "n_fixed_effect", "paragraph"]
_QUANTILES = [NormalDist().inv_cdf((place + 0.5) / 200) for place in range(200)]
_LARGEST_SIMULATED = 10**9
_LABELS = ("marker", "direction", "cutoff", "explained", "explained_p")


@lru_cache(maxsize=256)
def _simulated_power(design: str, course: str, sizing: str, size: int, seed: int) -> float:
    """Cached by its JSON, since the markers that show no gain all advise one trial."""
    trial = Sizing.model_validate_json(sizing)
    return find_design(design).simulate(json.loads(course), trial, size, np.random.default_rng(seed))


def _assurance(advice: Advice) -> float:
    """Power averaged over a normal distribution of the effect, as wide as the subgroup's interval."""
    advised, course = advice.advised, advice.advised.course
    error = min(course["effect_high"] - course["effect_low"], 1e9) / (2 * POINTWISE)
    size = advised.sizes["n_per_arm"] / course["inflation"]
    powers = [advice.sizer.test.power(max(advised.effect + error * z, 1e-6), size) for z in _QUANTILES]
    return sum(powers) / len(powers)


def _credited(course: Row) -> float:
    """The mean decline that a treatment could slow."""
    return course["mean_change"] * (1 if course["worse"] == "up" else -1) - course.get("regression", 0)


def _size_for_fixed_amount(advice: Advice) -> float:
    """The size if the treatment prevents as much here as it would among everyone, and no more."""
    sizer, course = advice.sizer, advice.advised.course
    slowing = sizer.sizing.slowing * _credited(advice.everyone.course) / _credited(course)
    if not slowing > 0:
        return math.nan
    trial = sizer.sizing.model_copy(update={"slowing": min(slowing, 1)})
    size = sizer.design.test(trial, sizer.analysis.adjust_marker).size(course["effect"], trial.power)
    return whole(size * course["inflation"])


def _paragraph(advice: Advice, row: Row) -> str:
    sizer, advised, outcome = advice.sizer, advice.advised, row["outcome"]
    analysis, trial, design, course = sizer.analysis, sizer.sizing, sizer.design, advised.course
    criteria = " and ".join([*analysis.where, *([whom(course["rule"])] if course["rule"] else [])])
    planned, dropout = design.as_planned(course, trial)
    lost = planned["lost"] if dropout is None else dropout
    expected = _credited(course) * (advised.effect / course["effect"]) ** (2 if design.of_events else 1)
    sd = course["sd_adjusted" if "sd_adjusted" in course else "sd_change"]
    untreated = (
        f"a risk of {share(expected)}"
        if design.of_events
        else f"a mean decline of {amount(expected)} ({design.quantity.lower()}, SD {amount(sd)})"
    )
    interval, sizes = advice.interval(), advised.sizes
    adjusted = ", adjusted for the marker" * analysis.adjust_marker
    sentences = [
        f"Population: subjects {f'with {criteria} at baseline' if criteria else 'like those of the cohort'}.",
        f"Endpoint: {outcome} over {duration(analysis.horizon)}.",
        f"Estimand: {design.estimand(analysis, outcome)}.",
        f"Analysis: {describe_test(trial, analysis.design)}{adjusted}.",
        f"Missing data: the size allows for {f'a loss of {share(lost)}' if lost else 'no loss'}. "
        f"{design.missing_data}.",
        f"Effect: {course['subjects']:,} untreated subjects give {untreated}, and the "
        f"treatment is assumed to lower {design.slowed} by {share(trial.slowing)}.",
        f"Size: {in_arm(sizes['n_per_arm'], trial)} ({count(sizes['n_total'])} in all) give "
        f"{share(trial.power)} power, and {count(sizes['screened'])} candidates must be screened.",
        f"Of {TRIALS:,} simulated trials of that size, {row['simulated_power']:.0%} were significant.",
        f"The cohort leaves the size uncertain (95% interval {count(interval['n_low'])} to "
        f"{count(interval['n_high'])}), and the power averaged over that uncertainty (the assurance) is "
        f"{row['assurance']:.0%}.",
    ]
    if course["rule"] and not math.isnan(row["n_fixed_effect"]):
        sentences.append(
            "If the treatment instead prevents a fixed amount, the same as it would among everyone, the "
            f"trial needs {in_arm(row['n_fixed_effect'], trial)}, against "
            f"{count(advice.everyone.sizes['n_per_arm'])} without enrichment."
        )
    return " ".join(sentences)


def protocols(effects: Effects, sizing: Sizing) -> list[Row]:
    """One row for each marker and outcome whose advised trial has a size."""
    rows, analysis = [], effects.analysis
    trial = sizing.model_dump_json(include=set(Sizing.model_fields))
    for advice in advise(Sizer(effects, sizing)):
        advised, size = advice.advised, advice.advised.sizes["n_per_arm"]
        if not size < _LARGEST_SIMULATED:
            continue
        course = {name: value for name, value in advised.course.items() if name not in _LABELS}
        simulated = json.dumps(course | {"effect": advised.effect})
        row = {"marker": advice.head["marker"], "outcome": advice.head["outcome"], "n_per_arm": size}
        row["simulated_power"] = _simulated_power(analysis.design, simulated, trial, int(size), analysis.seed)
        row |= {"assurance": _assurance(advice), "n_fixed_effect": _size_for_fixed_amount(advice)}
        rows.append(row | {"paragraph": _paragraph(advice, row)})
    return rows
