"""Runs every search on every outcome, and collects the effects."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np

from distmarker.settings.analysis import Analysis
from distmarker.settings.designs import find_design
from distmarker.trials.bootstrap import draw_counts
from distmarker.trials.checks import contrast, marker_checks
from distmarker.trials.design import Row
from distmarker.trials.effects import Effects
from distmarker.trials.follow_up.outcome import Outcome
from distmarker.trials.follow_up.population import Population, tally
from distmarker.trials.measures.head_start import is_baseline
from distmarker.trials.measures.measure import MeanDecline
from distmarker.trials.measures.regression import Regression
from distmarker.trials.rules.curve import Curve, compare, trace_curve
from distmarker.trials.rules.headline import critical_value
from distmarker.trials.rules.rule import Rule
from distmarker.trials.rules.search import Search, refuse_unfit, searches
from distmarker.trials.rules.subgroups import Subgroups, measure_subgroups

_OTHER_WINDOWS = (3.0, 6.0, 12.0)
_WIDE_SEARCHES = ("middle", "pair")


def _signed(row: Row, outcome: Outcome) -> Row:
    """A row whose mean is in the outcome's own direction again."""
    rest = {name: value for name, value in row.items() if name not in ("mean", "sd")}
    return rest | {"mean_change": outcome.read.sign * row["mean"] + 0.0, "sd_change": row["sd"]}


@np.errstate(divide="ignore", invalid="ignore")
def _window(outcome: Outcome, window: float, analysis: Analysis, regression: float) -> Row:
    """Everyone's effect, less their `regression`, had the horizon's visit been taken from this window."""
    follow_up = replace(outcome.follow_up, window=window)
    subjects = int(np.sum(~np.isnan(follow_up.grid.changes[:, -1])))
    row = {"mean": math.nan, "sd": math.nan, "effect": math.nan}
    if subjects > 2:
        measure = find_design(analysis.design).measure(follow_up, analysis, [])
        terms, columns = measure.terms(np.ones((1, len(follow_up)), bool))
        row = {name: column[0].tolist() for name, column in columns.items()}
        effect = measure.effect(terms.sum(0)).item() * (1 - regression / row["mean"] if row["mean"] else 1)
        row["effect"] = effect if math.isfinite(effect) else math.nan
    return {"outcome": outcome.name, "window": window, "subjects": subjects} | _signed(row, outcome)


def _cautions(population: Population, outcome: Outcome, analysis: Analysis) -> Iterator[str]:
    kept = outcome.reasons == ""
    for name in analysis.markers:
        name = population.spelling[name]
        if is_baseline(population.markers[name][outcome.eligible], outcome.follow_up.start):
            yield (
                f"{name} is the baseline of the outcome {outcome.name}, so regression to the mean shapes its "
                "curve: those who score worst seem to improve, and those who score best seem to decline."
            )
    if atypical := int(population.atypical[kept].sum()):
        yield (
            f"{atypical} of the {kept.sum()} subjects analysed for {outcome.name} have atypical scans, "
            "unlike those the marker was trained on. They are kept; check their scans."
        )
    yield from find_design(analysis.design).cautions(
        outcome.name, np.nanmean(outcome.measure.months), analysis
    )


def _describe_sample(effects: Effects, population: Population, outcome: Outcome, regression: float) -> None:
    analysis, kept, label = effects.analysis, outcome.reasons == "", {"outcome": outcome.name}
    design, window = find_design(analysis.design), outcome.follow_up.window
    effects.outcomes.append(
        label
        | {"subjects": int(kept.sum()), "left_out": int((~kept).sum())}
        | {"at_baseline": int(outcome.eligible.sum()), "passing": outcome.passing}
        | {"worse": outcome.read.worse, "worse_from": outcome.read.worse_from, "parts": outcome.read.parts}
        | {"months": float(np.nanmean(outcome.measure.months)), "window": window}
        | {"atypical": int(population.atypical[kept].sum())}
    )
    variables = population.markers | ({} if design.of_events else {outcome.name: outcome.start})
    for reason, subjects in tally(outcome.reasons).items():
        effects.exclusions.append(label | {"reason": reason, "subjects": subjects})
        for name, values in variables.items():
            if found := contrast(values[outcome.reasons == reason], values[kept]):
                effects.left_out.append(label | {"reason": reason, "variable": name} | found)
    if design.at_one_visit:
        windows = {window, *(own for own in _OTHER_WINDOWS if own <= analysis.horizon / 2)}
        effects.windows += [_window(outcome, own, analysis, regression) for own in sorted(windows)]
    effects.notes += _cautions(population, outcome, analysis)


def _record(effects: Effects, found: Subgroups, curve: Curve, outcome: Outcome) -> None:
    search, read = found.search, outcome.read
    label = {"marker": search.name, "outcome": outcome.name}
    directions = {"direction": curve.side, "worse": read.worse}
    effects.curves += [label | directions | _signed(row, outcome) for row in curve.rows]
    uncertain = curve.rows[0]["effect_low"] <= 0 or any(math.isinf(o["ratio_high"]) for o in curve.options)
    effects.headlines.append(
        label
        | directions
        | {"direction_from": search.direction_from, "worse_from": read.worse_from}
        | {
            "change_uncertain": uncertain,
            "scores": {name: asdict(own) for name, own in search.scores.items()},
        }
        | {
            "options": [
                option | {"ratio_high": math.inf} if uncertain else option for option in curve.options
            ]
        }
    )
    marker = curve.markers[:, 0] if curve.markers.shape[1] == 1 else np.zeros(len(curve.markers))
    effects.checks.append(label | marker_checks(marker, read.sign * found.measure.decline))


def _measured(asked: Sequence[Search], outcome: Outcome, analysis: Analysis) -> Iterator[Subgroups]:
    """Every search is resampled with the same draws, so that they can be compared."""
    regression = Regression(outcome) if isinstance(outcome.measure, MeanDecline) else None
    who = regression.who if regression else outcome.eligible
    counts = draw_counts(int(who.sum()), analysis.resamples, analysis.seed)
    for search in asked:
        measure = outcome.measure
        if analysis.adjust_marker:
            markers = search.columns(sum(search.candidates.rules, ()), outcome.eligible)
            measure = find_design(analysis.design).measure(outcome.follow_up, analysis, list(markers.T))
        yield measure_subgroups(search, outcome, measure, regression, counts)


def _critical_values(measured: Sequence[Subgroups]) -> list[float]:
    """A marker's cut-offs are judged alone. Asking for windows or pairs makes all the searches one."""
    if any(side in _WIDE_SEARCHES for found in measured for side in found.search.candidates.sides[1:2]):
        return [critical_value([found.gains for found in measured if not found.search.is_fixed])] * len(
            measured
        )
    return [critical_value([found.gains]) for found in measured]


def analyse(
    population: Population, outcomes: Sequence[Outcome], analysis: Analysis, fixed: Sequence[Rule] = ()
) -> Effects:
    """Resample. An outcome's results do not depend on which other outcomes are asked for."""
    for outcome in outcomes:
        for name, values in population.markers.items():
            refuse_unfit(name, values[outcome.eligible], outcome)
    effects = Effects(
        analysis, population.timeline.rule, notes=list(population.notes), columns=population.columns
    )
    for outcome in outcomes:
        measured = list(_measured(list(searches(population, outcome, analysis, fixed)), outcome, analysis))
        curves = {}
        for found, critical in zip(measured, _critical_values(measured), strict=True):
            curves[found.search.name] = curve = trace_curve(found, outcome.eligible, critical)
            _record(effects, found, curve, outcome)
        _describe_sample(effects, population, outcome, curve.rows[0].get("regression", 0.0))
        for name, other in combinations(curves, 2):
            label = {"marker": name, "other": other, "outcome": outcome.name}
            effects.ratios += [label | row for row in compare(curves[name], curves[other])]
    if (tried := sum(head["direction_from"] != "fixed" for head in effects.headlines)) > 1:
        together = any(head["direction"] in _WIDE_SEARCHES for head in effects.headlines)
        if not together or len(outcomes) > 1:
            among = f"{len(outcomes)} outcomes" if together else f"{tried} pairs of marker and outcome"
            effects.notes.append(
                f"Each interval allows for the choice of rule, but not for picking the best of these {among}."
            )
    return effects
