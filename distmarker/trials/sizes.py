"""Turns saved effects and a trial's design into sizes. Nothing is resampled, so this is quick."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from distmarker.settings.designs import find_design
from distmarker.settings.trials import Sizing
from distmarker.trials.effects import Effects
from distmarker.trials.power import whole
from distmarker.trials.rules.curve import Row
from distmarker.trials.rules.headline import FEWEST
from distmarker.trials.wording import verdict

COUNTS = ("n_per_arm", "n_low", "n_high", "n_total", "screened", "n_unenriched", "n_without_marker")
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


class _Sizer:
    def __init__(self, effects: Effects, sizing: Sizing) -> None:
        self.analysis, self.sizing = effects.analysis, sizing
        sizing.check_test(self.analysis.design)
        self.design = find_design(self.analysis.design)
        self.plan = self.design.plan(sizing, self.analysis.adjust_marker)

    def inflation(self, row: Row) -> float:
        """How much dropout enlarges a trial of this subgroup."""
        return self.design.inflation(row, self.analysis, self.sizing)

    def size(self, effect: float, inflation: float = 1.0) -> float:
        return self.plan.size(effect, self.sizing.power) * inflation

    def enrolment(self, effect: float, row: Row) -> Row:
        """Whom a trial of this subgroup enrols and screens, and its cost; NaN without a decline."""
        size = self.size(effect, self.inflation(row)) if effect > 0 else math.nan
        total = whole(size) + whole(size * self.sizing.allocation)
        found = {"n_per_arm": whole(size), "n_total": total, "screened": whole(total / row["keep"])}
        screen, participant = self.sizing.cost_screen, self.sizing.cost_participant
        if screen is not None and participant is not None:
            found["cost"] = screen * found["screened"] + participant * total
        return found

    def cutoff(self, row: Row) -> Row:
        declines, inflation = row["effect"] > 0, self.inflation(row)
        sizes = self.enrolment(row["effect"], row)
        found = {name: row[name] for name in ("marker", "outcome", "keep", "cutoff", "subjects")}
        found["n_per_arm"] = sizes.pop("n_per_arm")
        for name, bound in (("n_low", "effect_high"), ("n_high", "effect_low")):
            found[name] = whole(self.size(row[bound], inflation)) if declines else math.nan
        found |= sizes | {name: row[name] for name in ("direction", "worse", "mean_change", "sd_change")}
        if "sd_adjusted" in row:
            found["sd_adjusted"] = row["sd_adjusted"]
        if "sd_without_marker" in row:
            alone = abs(row["mean_change"]) / row["sd_without_marker"] if declines else math.nan
            found["n_without_marker"] = whole(self.design.plan(self.sizing).size(alone, self.sizing.power))
        few = row["changed"] < FEWEST
        notes = {
            "too few or too alike to size": math.isnan(row["effect"]),
            "no decline to slow": row["effect"] <= 0,
            "change cannot be told from zero": declines and row["effect_low"] <= 0,
            f"fewer than {FEWEST} changed": few,
        }
        note = "; ".join(text for text, applies in notes.items() if applies)
        return found | {"changed": row["changed"], "few_changed": few, "note": note}

    def ratios(self, base: float, row: Row, name: str) -> Row:
        """A ratio of effects and its bounds, as ratios of sizes."""
        ends = ("", "_low", "_high")
        return {name + end: self.plan.reduction(base, row["ratio" + end], self.sizing.power) for end in ends}

    def summary(self, head: Row, curve: list[Row]) -> Row:
        everyone, chosen = curve[0], next(row for row in curve if row["keep"] == head["keep"])
        found: dict[str, Any] = {"marker": head["marker"], "outcome": head["outcome"]}
        found |= self.ratios(everyone["effect"], head, "reduction")
        shown = found["reduction_low"] > 1 and not head["regresses"]
        found |= {"verdict": "demonstrated gain" if shown else "no demonstrated gain", "demonstrated": shown}
        found |= {name: head[name] for name in ("direction", "direction_from", "worse", "worse_from")}
        # Without a demonstrated gain the advice is to enrol everyone, and the sizes are that trial's.
        advised, effect = (chosen, head["effect"]) if shown else (everyone, everyone["effect"])
        found |= {name: advised[name] for name in ("keep", "cutoff")} | self.enrolment(effect, advised)
        found |= {
            "n_unenriched": self.enrolment(everyone["effect"], everyone)["n_per_arm"],
            "subjects": everyone["subjects"],
            "best_keep": chosen["keep"],
            "best_cutoff": chosen["cutoff"],
            "regresses": head["regresses"],
            "searched": head["searched"],
            "change_uncertain": head["change_uncertain"],
        }
        return found | {"statement": verdict(found, self.sizing)}


def size_tables(effects: Effects, sizing: Sizing) -> SizeTables:
    """The sizes, reductions and costs of a trial with these settings: the numbers that `enrich` prints."""
    sizer = _Sizer(effects, sizing)
    curves: dict[tuple[str, str], list[Row]] = {}
    for row in effects.curves:
        curves.setdefault((row["marker"], row["outcome"]), []).append(row)
    summary = [sizer.summary(head, curves[head["marker"], head["outcome"]]) for head in effects.headlines]
    ratios = [row | sizer.ratios(row["other_effect"], row, "ratio") for row in effects.ratios]
    windows = [row | sizer.enrolment(row["effect"], row | {"keep": 1}) for row in effects.windows]
    return SizeTables(
        pd.DataFrame([sizer.cutoff(row) for row in effects.curves]),
        pd.DataFrame(summary),
        pd.DataFrame(ratios, columns=_RATIOS),
        pd.DataFrame(windows, columns=_WINDOWS),
    )
