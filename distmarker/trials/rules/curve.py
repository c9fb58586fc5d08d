"""One marker against one outcome: the effect at each cut-off, the headline, and ratios between markers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from distmarker.trials.bootstrap import TAIL, bca, resample
from distmarker.trials.measures import Measure
from distmarker.trials.rules.headline import Headline, headline
from distmarker.trials.rules.subgroups import SHARES, Subgroups

Row = dict[str, Any]


@dataclass(frozen=True)
class Curve:
    """What resampling found."""

    side: str
    """The end of the marker that is kept."""
    rows: list[Row]
    """One per cut-off, everyone first."""
    chosen: Row
    headline: Headline
    at_share: list[Row]
    """The row nearest each of `SHARES`."""
    draws_at_share: np.ndarray
    """(resamples, shares): effects on the side that each resample chose."""


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def trace_curve(measure: Measure, marker: np.ndarray, keep: str | None, counts: np.ndarray) -> Curve:
    """Cut `marker` (n,) at the end to `keep`, or learn which; `counts` (resamples, n) are the resamples."""
    groups = Subgroups.of(marker, keep)
    terms, columns = measure.terms(groups.members)
    draws = resample(measure, terms, counts)
    followed = ~np.isnan(measure.decline)
    found = headline(draws, (groups.members & followed).sum(1))

    side = keep or str(groups.side[found.best])
    if not side:
        # Too few subjects to choose a cut-off: show the end where decline is faster.
        trend = (marker - marker[followed].mean())[followed] @ measure.decline[followed]
        side = "high" if trend > 0 else "low"
    sides = np.where(found.best_by_resample > 0, groups.side[found.best_by_resample], side)
    low, high = groups.nearest.get("low", 0), groups.nearest.get("high", 0)
    by_resample = np.where((sides == "low")[:, None], low, high)

    known = np.isfinite(draws.estimate)
    effect, effect_low, effect_high = np.where(known, [draws.estimate, *bca(draws)], np.nan)
    subjects = groups.members.sum(1)
    table = {
        "keep": subjects / len(marker),
        "cutoff": np.append(marker.max() if side == "low" else marker.min(), groups.cutoff[1:]),
        "subjects": subjects,
        "changed": (groups.members & followed & (measure.decline != 0)).sum(1),
        **columns,
        "effect": effect,
        "effect_low": np.minimum(effect_low, measure.surest(subjects, TAIL)),
        "effect_high": effect_high,
    }
    rows = [{name: column[k].item() for name, column in table.items()} for k in range(len(subjects))]
    return Curve(
        side=side,
        rows=[row for row, own in zip(rows, groups.side, strict=True) if own in ("", side)],
        chosen=rows[found.chosen],
        headline=found,
        at_share=[rows[k] for k in groups.nearest[side]],
        draws_at_share=np.take_along_axis(draws.in_bag, by_resample, axis=1),
    )


@np.errstate(divide="ignore", invalid="ignore")
def compare(first: Curve, second: Curve) -> list[Row]:
    """The first marker's effect over the second's at each share, from the same resamples of subjects."""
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
