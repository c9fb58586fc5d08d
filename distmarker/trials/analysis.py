"""Runs every marker against every outcome, and collects the effects."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from distmarker.errors import UserError
from distmarker.settings.designs import find_design
from distmarker.settings.trials import Analysis, given
from distmarker.trials.bootstrap import draw_counts
from distmarker.trials.checks import contrast, correlation, marker_checks
from distmarker.trials.effects import Effects
from distmarker.trials.follow_up.outcome import Outcome
from distmarker.trials.follow_up.population import Population, tally
from distmarker.trials.rules.curve import Curve, Row, compare, trace_curve

_WINDOWS = (3.0, 6.0, 12.0)


def _signed(row: Row, outcome: Outcome) -> Row:
    """A row whose mean is in the outcome's own direction again."""
    rest = {name: value for name, value in row.items() if name not in ("mean", "sd")}
    return rest | {"mean_change": outcome.sign * row["mean"] + 0.0, "sd_change": row["sd"]}


@np.errstate(divide="ignore", invalid="ignore")
def _window(outcome: Outcome, window: float) -> Row:
    sample = outcome.within(window)
    subjects = int(sample.kept.sum())
    row = {"mean": math.nan, "sd": math.nan, "effect": math.nan}
    if subjects > 2:
        measure = outcome.measure(sample)
        terms, columns = measure.terms(np.ones((1, subjects), bool))
        effect = measure.effect(terms.sum(0)).item()
        row = {name: columns[name].item() for name in ("mean", "sd")}
        row["effect"] = effect if math.isfinite(effect) else math.nan
    return {"outcome": outcome.name, "window": window, "subjects": subjects} | _signed(row, outcome)


def _refuse_unfit(name: str, marker: np.ndarray, outcome: Outcome) -> None:
    sample = outcome.sample
    if not np.ptp(marker):
        raise UserError(
            f"{name} is {marker[0]:g} for all {len(marker)} subjects, so no cut-off divides them."
        )
    if np.mean(marker == sample.start[sample.kept]) < 0.9:
        for later in (sample.end[sample.kept], outcome.last_seen[sample.kept]):
            if np.all(marker == later):
                raise UserError(
                    f"{name} equals {outcome.name} at a later visit, which is hindsight and would invent a "
                    "gain. Give markers measured at baseline."
                )


def _impaired_end(marker: np.ndarray, outcome: Outcome) -> str | None:
    """Where a marker is the outcome's own baseline, in any unit, the end at which subjects do worst."""
    link = outcome.sign * correlation(marker, outcome.sample.start[outcome.sample.kept])
    return "high" if link > 0.999 else "low" if link < -0.999 else None


def _cautions(population: Population, outcome: Outcome, analysis: Analysis) -> Iterator[str]:
    sample, kept = outcome.sample, outcome.sample.kept
    for name, values in population.markers.items():
        if _impaired_end(values[kept], outcome):
            yield (
                f"{name} is the baseline of the outcome {outcome.name}, so regression to the mean shapes its "
                "curve: those who score worst seem to improve, and those who score best seem to decline."
            )
    if atypical := int(population.atypical[kept].sum()):
        yield (
            f"{atypical} of the {kept.sum()} subjects analysed for {outcome.name} have atypical scans, "
            "unlike those the marker was trained on. They are kept; check their scans."
        )
    yield from find_design(analysis.design).cautions(outcome.name, np.nanmean(sample.months[kept]), analysis)


def _describe_sample(effects: Effects, population: Population, outcome: Outcome) -> None:
    analysis, sample, kept = effects.analysis, outcome.sample, outcome.sample.kept
    label = {"outcome": outcome.name}
    effects.outcomes.append(
        label
        | {"subjects": int(kept.sum()), "left_out": int((~kept).sum())}
        | {"worse": outcome.worse, "worse_from": outcome.worse_from}
        | {"months": float(np.nanmean(sample.months[kept])), "atypical": int(population.atypical[kept].sum())}
    )
    variables = population.markers | (
        {} if find_design(analysis.design).of_events else {outcome.name: sample.start}
    )
    for reason, subjects in tally(sample.reasons).items():
        effects.exclusions.append(label | {"reason": reason, "subjects": subjects})
        for name, values in variables.items():
            if found := contrast(values[sample.reasons == reason], values[kept]):
                effects.left_out.append(label | {"reason": reason, "variable": name} | found)
    if not find_design(analysis.design).uses_every_visit:
        windows = {analysis.window, *(window for window in _WINDOWS if window <= analysis.horizon / 2)}
        effects.windows += [_window(outcome, window) for window in sorted(windows)]
    effects.notes += _cautions(population, outcome, analysis)


def _trace(effects: Effects, name: str, marker: np.ndarray, outcome: Outcome, counts: np.ndarray) -> Curve:
    impaired = _impaired_end(marker, outcome)
    keep: str | None
    if asked := given(effects.analysis.keep, name):
        keep, source = asked[0].lower(), "given"
    elif name.casefold() == "score":
        keep, source = "low", "default"
    else:
        # Learning would pick the best scorers, whose fall back to their mean no treatment can slow.
        keep, source = impaired, "impaired end" if impaired else "learned"
    measure = outcome.measure(outcome.sample, marker if effects.analysis.adjust_marker else None)
    curve = trace_curve(measure, marker, keep, counts)
    label = {"marker": name, "outcome": outcome.name}
    directions = {"direction": curve.side, "worse": outcome.worse}
    effects.curves += [label | directions | _signed(row, outcome) for row in curve.rows]
    found = curve.headline
    uncertain = curve.rows[0]["effect_low"] <= 0 or (found.best > 0 and math.isinf(found.ratio_high))
    effects.headlines.append(
        label
        | directions
        | {"direction_from": source, "worse_from": outcome.worse_from, "keep": curve.chosen["keep"]}
        | {"searched": found.best > 0, "change_uncertain": uncertain, "effect": found.effect}
        | {"regresses": impaired not in (None, curve.side)}
        | {"ratio": found.ratio, "ratio_low": found.ratio_low}
        | {"ratio_high": math.inf if uncertain else found.ratio_high}
    )
    effects.checks.append(label | marker_checks(marker, outcome.sign * measure.decline))
    return curve


def analyse(population: Population, outcomes: list[Outcome], analysis: Analysis) -> Effects:
    """Resample. An outcome's results do not depend on which other outcomes are asked for."""
    for outcome in outcomes:
        for name, values in population.markers.items():
            _refuse_unfit(name, values[outcome.sample.kept], outcome)

    effects = Effects(analysis, population.timeline.rule, notes=list(population.notes))
    counts = np.empty((0, 0))
    for outcome in outcomes:
        _describe_sample(effects, population, outcome)
        kept = outcome.sample.kept
        if counts.shape[1] != kept.sum():
            counts = draw_counts(int(kept.sum()), analysis.resamples, analysis.seed)
        curves = {
            name: _trace(effects, name, values[kept], outcome, counts)
            for name, values in population.markers.items()
        }
        for name, other in combinations(curves, 2):
            label = {"marker": name, "other": other, "outcome": outcome.name}
            effects.ratios += [label | row for row in compare(curves[name], curves[other])]
    if (tried := len(effects.headlines)) > 1:
        effects.notes.append(
            f"Each interval allows for the choice of cut-off, but not for picking the best of these {tried} "
            "pairs of marker and outcome."
        )
    return effects
