"""Turns saved effects and a trial's design into tables of sizes. Nothing is resampled, so this is quick."""

import math
from dataclasses import dataclass

import pandas as pd

from distmarker.settings.trials import Sizing
from distmarker.trials.advice import Advice, advise
from distmarker.trials.design import Row
from distmarker.trials.effects import Effects
from distmarker.trials.power import whole
from distmarker.trials.rules.candidates import FEWEST
from distmarker.trials.rules.rule import as_text
from distmarker.trials.sizer import Sizer
from distmarker.trials.verdict import verdict

COUNTS = (
    *("n_per_arm", "n_low", "n_high", "n_total", "screened", "scanned", "n_unenriched", "n_without_marker"),
    *("n_own_loss", "n_adjusted", "n_both", "n_fixed_effect"),
)
"""Columns of whole subjects. They are floats, to hold NaN (no size) and infinity (no upper bound)."""
_RATIOS = ["marker", "other", "outcome", "share", "keep", "other_keep", "ratio", "ratio_low", "ratio_high"]
_WINDOWS = ["outcome", "window", "subjects", "mean_change", "sd_change", "n_per_arm"]


@dataclass(frozen=True)
class SizeTables:
    """The tables of `enrich` that depend on the trial's design, named as their CSV files."""

    enrichment: pd.DataFrame
    summary: pd.DataFrame
    ratios: pd.DataFrame
    windows: pd.DataFrame


def _of(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names if name in row}


def _cutoff(sizer: Sizer, course: Row) -> Row:
    effect, sizes = course["effect"], sizer.enrolment(course["effect"], course)
    found = _of(course, "marker", "outcome", "keep", "cutoff", "subjects") | {
        "n_per_arm": sizes.pop("n_per_arm")
    }
    for name, bound in (("n_low", "effect_high"), ("n_high", "effect_low")):
        found[name] = whole(sizer.size(course[bound], course)) if effect > 0 else math.nan
    found |= sizes | _of(course, "direction", "worse", "mean_change", "sd_change", "sd_adjusted")
    if "sd_without_marker" in course:
        alone = effect * course["sd_adjusted"] / course["sd_without_marker"] if effect > 0 else math.nan
        size = sizer.design.test(sizer.sizing).size(alone, sizer.sizing.power)
        found["n_without_marker"] = whole(size * course["inflation"])
    few, regression = course["changed"] < FEWEST, course.get("regression", 0.0)
    notes = {
        "too few or too alike to size": math.isnan(effect),
        "no decline to slow": effect <= 0,
        "less regression to the mean": regression > 0,
        "change cannot be told from zero": effect > 0 >= course["effect_low"],
        f"fewer than {FEWEST} changed": few,
    }
    found |= {"changed": course["changed"], "few_changed": few}
    found |= {
        "note": "; ".join(text for text, applies in notes.items() if applies),
        "rule": as_text(course["rule"]),
    }
    return (
        found
        | _of(course, "at_baseline", "enrolled")
        | {"regression": regression}
        | sizer.beside(effect, course)
    )


def _summary(advice: Advice) -> Row:
    head, best, advised, shown = advice.head, advice.best, advice.advised, advice.demonstrated
    found = _of(head, "marker", "outcome") | _of(vars(best), "reduction", "reduction_low", "reduction_high")
    found |= {"verdict": "demonstrated gain" if shown else "no demonstrated gain", "demonstrated": shown}
    found |= _of(head, "direction", "direction_from", "worse", "worse_from")
    found |= _of(advised.course, "keep", "cutoff") | advised.sizes
    found |= {
        "n_unenriched": advice.everyone.sizes["n_per_arm"],
        "subjects": advice.everyone.course["subjects"],
        "best_keep": advice.apparent["keep"],
        "best_cutoff": advice.apparent["cutoff"],
        "regresses": advice.regresses,
        "searched": bool(advice.options),
        "change_uncertain": head["change_uncertain"],
        "rule": as_text(advised.course["rule"]),
        "best_rule": as_text(best.course["rule"]),
        "enrolled": advised.course["enrolled"],
        "few_changed": advised.course["changed"] < FEWEST,
    }
    found |= advice.interval() | advice.sizer.beside(advised.effect, advised.course) | advice.strategy()
    return found | {"statement": verdict(advice, found)}


def _ratio(sizer: Sizer, row: Row, advice: list[Advice]) -> Row:
    """A ratio of two markers' effects and its bounds, as ratios of sizes."""

    def inflation(marker: str, keep: float) -> float:
        own = next(a for a in advice if (a.head["marker"], a.head["outcome"]) == (marker, row["outcome"]))
        return next(course["inflation"] for course in own.courses if course["keep"] == keep)

    by_loss = inflation(row["other"], row["other_keep"]) / inflation(row["marker"], row["keep"])
    ends = ("ratio", "ratio_low", "ratio_high")
    scale = by_loss if sizer.effects.layout > 1 else 1
    return row | {end: sizer.reduction(row["other_effect"], row[end]) * scale for end in ends}


def size_tables(effects: Effects, sizing: Sizing) -> SizeTables:
    """The sizes, reductions and costs of a trial with these settings: the numbers that `enrich` prints."""
    advice = advise(sizer := Sizer(effects, sizing))
    # Another window has other visits, so a retention that is given by visit fits the chosen window alone.
    windows = [] if sizing.retention else map(sizer.course, effects.windows)
    return SizeTables(
        pd.DataFrame([_cutoff(sizer, course) for own in advice for course in own.courses]),
        pd.DataFrame(map(_summary, advice)),
        pd.DataFrame([_ratio(sizer, row, advice) for row in effects.ratios], columns=_RATIOS),
        pd.DataFrame([row | sizer.enrolment(row["effect"], row) for row in windows], columns=_WINDOWS),
    )
