"""Runs `enrich` on arrays, without tables, so that thousands of simulated cohorts take minutes."""

import numpy as np

from distmarker.settings.trials import Enrich
from distmarker.trials.advice import advise
from distmarker.trials.analysis import analyse
from distmarker.trials.follow_up.outcome import Outcome, Values
from distmarker.trials.follow_up.population import Criterion, Population
from distmarker.trials.follow_up.timeline import Timeline
from distmarker.trials.sizer import Sizer


def effects_of(values, months, markers, *, fixed=(), entry=None, **settings):
    """`values` and `months` are (subjects, visits), with NaN for a missed visit; higher values are worse.

    With one column they are an event flag and its time. `entry` is a bound's baseline values and who passes.
    """
    values, months = np.broadcast_arrays(np.asarray(values, float), np.asarray(months, float))
    who, visit = np.nonzero(~np.isnan(values) & ~np.isnan(months))
    rule, subjects = "timed" if values.shape[1] == 1 else "zero", len(values)
    timeline = Timeline(who, months[who, visit], np.searchsorted(who, np.arange(subjects)), rule)
    searched = [] if fixed or "combine" in settings else list(markers)
    usual = {"outcome": ["y"], "time": "months", "horizon": 24, "marker": searched}
    enrich = Enrich(**usual | ({"rule_from": "earlier"} if fixed else {}) | settings)
    population = Population(
        ids=np.arange(subjects),
        timeline=timeline,
        markers=markers,
        spelling={name: name for name in markers},
        criteria=[Criterion(*entry, is_bound=True)] if entry else [],
        candidates=np.ones(subjects, bool),
        reasons=np.where(entry[1] if entry else np.ones(subjects, bool), "", "failed").astype(object),
        atypical=np.zeros(subjects, bool),
        notes=[],
        columns={},
    )
    outcome = Outcome(population, Values("y", values[who, visit]), enrich.analysis)
    return analyse(population, [outcome], enrich.analysis, fixed), enrich


def advice_on(*cohort, **settings):
    """The advice for each marker."""
    return advise(Sizer(*effects_of(*cohort, **settings)))


def two_visits(decline, start=None):
    """Values and months of a cohort that is seen at baseline and at month 24."""
    start = np.zeros(len(decline)) if start is None else start
    return np.column_stack([start, start + decline]), [0, 24]


def cohorts(runs, stream=1):
    """A generator for each simulated cohort, and a seed for its resamples."""
    return ((np.random.default_rng([run, stream]), run) for run in range(runs))


def print_studies(studies, arguments):
    """Print the Markdown table of each study that `arguments` name, or of all.

    --quick does a hundredth of the runs, and --fifth a fifth.
    """
    for name in [name for name in studies if name in arguments] or studies:
        for number, cells in enumerate(
            studies[name](100 if "--quick" in arguments else 5 if "--fifth" in arguments else 1)
        ):
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)
            if number == 0:
                print("|---" * len(cells) + "|")
        print()
