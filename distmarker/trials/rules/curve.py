"""One search's result: the effect of each rule worth showing, and the gains that could be advised."""

import math
from dataclasses import dataclass

import numpy as np

from distmarker.trials.bootstrap import TAIL, bca
from distmarker.trials.design import Row
from distmarker.trials.measures.measure import MeanDecline
from distmarker.trials.rules.adjustment import adjustment
from distmarker.trials.rules.candidates import SHARES
from distmarker.trials.rules.headline import Gain
from distmarker.trials.rules.subgroups import Subgroups


@dataclass(frozen=True)
class Curve:
    """What resampling found."""

    side: str
    """The end of the marker that is kept, or the kind of rule."""
    rows: list[Row]
    """Everyone, and then ever fewer."""
    options: list[Row]
    """A `Gain` and its place in `rows`, for each rule that could be advised. The largest effect is first."""
    markers: np.ndarray
    """(n, c): the markers of the first option."""
    at_share: list[Row]
    """For plain cut-offs, the row nearest each of `SHARES`."""
    draws_at_share: np.ndarray | None
    """(resamples, shares): their effects, on the side that each resample chose."""


def _best_first(gains: dict[int, Gain], effects: np.ndarray) -> list[int]:
    """Demonstrated gains come before the others."""
    return sorted(gains, key=lambda k: (gains[k].ratio_low <= 1, -effects[k]))


def _side(found: Subgroups, ranked: list[int], marker: np.ndarray) -> str:
    sides, decline = found.search.candidates.sides, found.measure.decline
    if ranked or len(set(sides[1:])) == 1:
        return sides[ranked[0] if ranked else 1]
    if not found.search.candidates.nearest:
        return "middle" if found.search.direction_from == "given" else "pair"
    # Too few subjects to choose a cut-off: show the end where decline is faster.
    known = ~np.isnan(decline)
    return "high" if (marker - marker[known].mean())[known] @ decline[known] >= 0 else "low"


def _shown(found: Subgroups, ranked: list[int], side: str) -> list[int]:
    """Every cut-off on that side. Of the many windows or pairs, the best at each tenth of the subjects."""
    candidates, keep = found.search.candidates, found.members.mean(1)
    if candidates.nearest or found.search.is_fixed:
        return [k for k, own in enumerate(candidates.sides) if own in ("", side)]
    best = {round(10 * keep[k]): k for k in reversed(ranked)}
    return sorted([0, *best.values()], key=lambda k: -keep[k])


def _rows(found: Subgroups, shown: list[int], side: str, markers: np.ndarray) -> list[Row]:
    measure, draws, members = found.measure, found.draws.take(shown), found.members[shown]
    effect, low, high = np.where(np.isfinite(draws.estimate), [draws.estimate, *bca(draws)], np.nan)
    subjects = (members & measure.used).sum(1)
    table = {"keep": members.mean(1), "at_baseline": members.sum(1), "subjects": subjects}
    table |= {"changed": (members & measure.changed).sum(1)}
    table |= {name: column[shown] for name, column in found.columns.items()}
    table |= {
        "effect": effect,
        "effect_low": np.minimum(low, measure.surest(subjects, TAIL)),
        "effect_high": high,
    }
    rows = [{name: column[place].tolist() for name, column in table.items()} for place in range(len(shown))]
    for row, inside, k in zip(rows, members, shown, strict=True):
        rule = found.search.candidates.rules[k]
        row |= {"rule": [list(own) for own in rule], "cutoff": rule[0].limit if len(rule) == 1 else math.nan}
        if isinstance(measure, MeanDecline):
            covariates = (
                np.column_stack([markers, (markers - markers.mean(0)) ** 2]) if side == "middle" else markers
            )
            row |= adjustment(measure, inside, covariates, row.get("sd_adjusted", row["sd"]))
    if side in ("low", "high"):
        rows[0]["cutoff"] = float(markers.max() if side == "low" else markers.min())
    return rows


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def trace_curve(found: Subgroups, eligible: np.ndarray, critical: float) -> Curve:
    """Rank the rules, with lower bounds at `critical` standard errors unless the rule is fixed."""
    search, candidates, draws = found.search, found.search.candidates, found.draws
    gains = found.gains.of_each(None if search.is_fixed else critical)
    ranked = _best_first(gains, draws.estimate)
    markers = search.columns(candidates.rules[ranked[0] if ranked else -1], eligible)
    if not markers.size:
        markers = search.values.get(search.name, np.zeros(len(eligible)))[eligible, None]
    side = _side(found, ranked, markers[:, 0])
    shown = _shown(found, ranked, side)
    rows = _rows(found, shown, side, markers)
    offered = [k for k in ranked if k in shown and (k == ranked[0] or gains[k].ratio_low > 1)]
    options = [{"row": shown.index(k)} | gains[k]._asdict() for k in offered]
    if side not in candidates.nearest:
        return Curve(side, rows, options, markers, [], None)
    chosen = found.gains.best_by_resample
    sides = np.where(chosen > 0, np.array(candidates.sides)[chosen], side)
    nearest = np.where(
        (sides == "low")[:, None], candidates.nearest.get("low", 0), candidates.nearest.get("high", 0)
    )
    at_share = [rows[shown.index(k)] for k in candidates.nearest[side]]
    return Curve(side, rows, options, markers, at_share, np.take_along_axis(draws.in_bag, nearest, axis=1))


@np.errstate(divide="ignore", invalid="ignore")
def compare(first: Curve, second: Curve) -> list[Row]:
    """The first marker's effect over the second's at each share, from the same resamples of subjects."""
    if first.draws_at_share is None or second.draws_at_share is None:
        return []
    ratios = np.maximum(first.draws_at_share, 0) / np.maximum(second.draws_at_share, 0)
    # A resample in which neither subgroup declines could favour either marker, so it widens both ends.
    lows = np.quantile(np.where(np.isnan(ratios), 0, ratios), TAIL, axis=0, method="lower")
    highs = np.quantile(np.where(np.isnan(ratios), np.inf, ratios), 1 - TAIL, axis=0, method="higher")
    rows = []
    for place, (one, other) in enumerate(zip(first.at_share, second.at_share, strict=True)):
        ratio = np.maximum(one["effect"], 0) / np.maximum(other["effect"], 0)
        rows.append(
            {
                "share": float(SHARES[place]),
                "keep": one["keep"],
                "other_keep": other["keep"],
                "other_effect": other["effect"],
                "ratio": float(ratio),
                "ratio_low": float(np.fmin(lows[place], ratio)),
                "ratio_high": float(np.fmax(highs[place], ratio)),
            }
        )
    return rows
