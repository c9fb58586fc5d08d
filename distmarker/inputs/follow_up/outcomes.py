"""Reads each outcome from the visits, and finds which way is worse."""

from collections.abc import Collection, Sequence

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.conditions import meeting
from distmarker.inputs.follow_up.population import assemble
from distmarker.inputs.scales import find_scale
from distmarker.inputs.tables import MissingCodes, Table, parse_missing
from distmarker.inputs.wild_values import refuse_wild
from distmarker.settings.analysis import Analysis, given
from distmarker.settings.conditions import conditions
from distmarker.settings.designs import find_design
from distmarker.trials.follow_up.composite import composite
from distmarker.trials.follow_up.direction import sample_direction
from distmarker.trials.follow_up.outcome import Outcome, Values
from distmarker.trials.follow_up.population import Population
from distmarker.trials.follow_up.timeline import SAME_TIME
from distmarker.trials.rules.rule import Rule


def refuse_middle_stage(name: str, values: np.ndarray, converted: np.ndarray) -> None:
    """On a clinical scale, whoever is past the stage that counts as converted must count too."""
    if not find_scale(name) or not converted.any():
        return
    counted, others = np.unique(values[converted]), values[~converted]
    if (others < counted[0]).any() and (others > counted[-1]).any():
        raise UserError(
            f"--event counts only a {name} of {listing(f'{value:g}' for value in counted)}, so subjects past "
            f"that stage would count as not converted. Give --event '{name}>={counted[0]:g}', or "
            f"'{name}<={counted[-1]:g}' if low is worse."
        )


def _events(visits: Table, name: str, analysis: Analysis, codes: MissingCodes) -> np.ndarray:
    """Per visit: 1 where the event shows, 0 where it does not, and NaN where that is unknown."""
    numbers = visits.numbers(name, codes) if visits.is_numeric(name) else None
    if events := [event for event in conditions(analysis.event) if visits.find(event.column) == name]:
        converted, absent = meeting(visits, events, codes), visits.labels(name) == ""
        if numbers is not None:
            absent = np.isnan(numbers)
            refuse_middle_stage(name, numbers[~absent], converted[~absent])
        return np.where(absent, np.nan, converted)
    if numbers is None or not np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
        raise UserError(
            f"{name} holds more than 0 and 1. Say what counts as converted: --event {name}=VALUE."
        )
    return numbers


def _sample_direction(visits: Table, rising: Outcome, population: Population, analysis: Analysis) -> str:
    """From everyone screened, since those who pass a bound on the outcome move back by regression."""
    who = rising.screened
    first = visits.take(population.timeline.baseline[who])
    baseline = {name: first.labels(name) for name in visits.columns if name != rising.name}
    for name, values in population.markers.items():
        baseline[name] = np.nan_to_num(values[who], nan=np.nanmedian(values[who]))
    changes = find_design(analysis.design).measure(rising.screened_follow_up, analysis, []).decline
    return sample_direction(rising.name, changes, baseline)


def _amounts(
    visits: Table, column: str, population: Population, analysis: Analysis, otherwise: Sequence[str] = ()
) -> Values:
    """A column of numbers, and which way is worse. `otherwise` stands in for its --worse and its scale."""
    name, codes, timeline = visits.find(column), parse_missing(analysis.missing), population.timeline
    values = visits.numbers(name, codes)
    rising = Outcome(population, Values(name, values), analysis)
    last = max(analysis.horizon + rising.follow_up.window, np.nanmax(rising.measure.months)) + SAME_TIME
    used = rising.screened[timeline.subject] & (timeline.months >= 0) & (timeline.months <= last)
    refuse_wild(visits, name, np.where(used, values, np.nan), codes, timeline.baseline[timeline.subject])
    asked, scale = given(analysis.worse, column), find_scale(name)
    if scale and asked and asked[0].lower() != scale.worse:
        population.notes.append(
            f"On the usual {name} worse is {scale.worse}, and --worse says {asked[0].lower()}. Unless this "
            "column is reversed, these sizes are for a treatment that slows improvement."
        )
    if scale and not asked:
        return Values(name, values, scale.worse, "scale")
    if worse := asked or otherwise:
        return Values(name, values, worse[0].lower())
    return Values(name, values, _sample_direction(visits, rising, population, analysis), "whole sample")


def _composite(visits: Table, name: str, population: Population, analysis: Analysis) -> Values:
    if visits.has(name):
        raise UserError(f"{visits.name} has a column {name!r} already. Give the --composite another name.")
    weights, asked = analysis.composites[name], given(analysis.worse, name)
    parts = [_amounts(visits, column, population, analysis, asked) for column in weights]
    worse, source = (asked[0].lower(), "given") if asked else (parts[0].worse, "parts")
    values, used = composite(name, parts, list(weights.values()), worse, population, analysis)
    return Values(name, values, worse, source, used)


def read_follow_up(
    scores: Table,
    visits: Table,
    analysis: Analysis,
    rules: Sequence[Rule] = (),
    earlier: Collection[str] = (),
) -> tuple[Population, list[Outcome]]:
    """The population and its outcomes. Whatever is wrong with the tables is refused here.

    `rules` are those of an earlier result, whose subjects have the digests in `earlier`.
    """
    population, visits = assemble(
        scores, visits, analysis, [c for rule in rules for c in rule.reads], earlier
    )
    found: dict[str, Values] = {}
    for column in analysis.outcomes:
        if column in analysis.composites:
            read = _composite(visits, column, population, analysis)
        elif find_design(analysis.design).of_events:
            name = visits.find(column)
            read = Values(name, _events(visits, name, analysis, parse_missing(analysis.missing)))
        else:
            read = _amounts(visits, column, population, analysis)
        found[read.name] = read
    return population, [Outcome(population, read, analysis) for read in found.values()]
