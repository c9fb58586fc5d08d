"""Reads each outcome from the visits, and finds which way is worse."""

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.conditions import meeting
from distmarker.inputs.follow_up.population import assemble
from distmarker.inputs.scales import find_scale
from distmarker.inputs.tables import MissingCodes, Table, parse_missing
from distmarker.inputs.wild_values import refuse_wild
from distmarker.settings.conditions import conditions
from distmarker.settings.designs import find_design
from distmarker.settings.trials import Analysis, given
from distmarker.trials.follow_up.direction import sample_direction
from distmarker.trials.follow_up.outcome import Outcome
from distmarker.trials.follow_up.population import Population
from distmarker.trials.follow_up.timeline import SAME_TIME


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


def _outcome(visits: Table, column: str, population: Population, analysis: Analysis) -> Outcome:
    name, codes, design = visits.find(column), parse_missing(analysis.missing), find_design(analysis.design)
    if design.of_events:
        return Outcome(population, name, _events(visits, name, analysis, codes), analysis)
    outcome, timeline = Outcome(population, name, visits.numbers(name, codes), analysis), population.timeline
    kept, last = outcome.sample.kept, analysis.horizon + analysis.window if design.at_one_visit else np.inf
    used = kept[timeline.subject] & (timeline.months >= 0) & (timeline.months <= last + SAME_TIME)
    refuse_wild(
        visits, name, np.where(used, outcome.values, np.nan), codes, timeline.baseline[timeline.subject]
    )
    if worse := given(analysis.worse, column):
        outcome.worse = worse[0].lower()
    elif scale := find_scale(name):
        outcome.worse, outcome.worse_from = scale.worse, "scale"
    else:
        first = visits.take(timeline.baseline[kept])
        baseline = {other: first.labels(other) for other in visits.columns if other != name}
        baseline |= {other: values[kept] for other, values in population.markers.items()}
        outcome.worse = sample_direction(name, outcome.measure(outcome.sample).decline, baseline)
        outcome.worse_from = "whole sample"
    return outcome


def read_follow_up(scores: Table, visits: Table, analysis: Analysis) -> tuple[Population, list[Outcome]]:
    """The population and its outcomes. Whatever is wrong with the tables is refused here."""
    population, visits = assemble(scores, visits, analysis)
    columns = {visits.find(column): column for column in analysis.outcome}
    return population, [_outcome(visits, column, population, analysis) for column in columns.values()]
