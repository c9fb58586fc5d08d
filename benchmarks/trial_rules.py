"""Checks the search for windows, pairs and learned scores, and their confirmation, against known truths.

python -m benchmarks.trial_rules [--quick] [window] [noise] [combine] [confirm]
"""

import sys

import numpy as np

from benchmarks.trial_cohorts import advice_on, cohorts, print_studies, two_visits
from distmarker.trials.rules.candidates import SHARES, meeting

PER_ARM = 2 * (1.959964 + 0.841621) ** 2 / 0.25**2
WEAK = [f"m{number}" for number in range(5)]


def middle_third(random, subjects):
    """Decline is three times as fast in the middle third of x."""
    x = random.normal(size=subjects)
    return np.where(np.abs(x) < 0.43, 3, 1) + random.normal(0, 3.1, subjects), {"x": x}


def weak_markers(random, subjects):
    """Five markers that each correlate 0.18 with the decline."""
    markers = random.normal(size=(5, subjects))
    return 0.4 + 0.18 * markers.sum(0) + random.normal(0, 0.915, subjects), dict(
        zip(WEAK, markers, strict=True)
    )


def true_size(population, rule):
    """The size that a rule needs among `population`, a large draw of declines and markers."""
    decline, markers = population
    if rule:
        values = markers | {name: score.of(markers) for name, score in rule.scores.items()}
        decline = decline[meeting(rule.bounds, values, len(decline))]
    return PER_ARM * decline.var() / decline.mean() ** 2


def _advised(advice):
    return advice.rule() if advice.demonstrated else None


def _window_rows(scale):
    population, found = middle_third(np.random.default_rng(0), 1_000_000), []
    for random, seed in cohorts(200 // scale):
        decline, markers = middle_third(random, 900)
        advice = advice_on(*two_visits(decline), markers, keep=["x=middle"], seed=seed)[0]
        found.append((advice.advised.sizes["n_per_arm"], true_size(population, _advised(advice))))
    reported, true = np.array(found).T
    best, everyone = PER_ARM * 3.1**2 / 9, true_size(population, None)
    yield (
        "Everyone",
        "The true window",
        "Median size reported",
        "Median true size of that rule",
        "Worse than none",
    )
    yield (
        *(f"{size:.0f}" for size in (everyone, best, np.median(reported), np.median(true))),
        f"{np.mean(true > everyone):.1%}",
    )


def noise(runs, search, resamples=1000):
    """For each run, whether any gain is claimed, and the reduction of the search's own first row."""
    names = [f"n{number}" for number in range(20)]
    settings = {
        "Windows": {"keep": [f"{name}=middle" for name in names]},
        "Pairs": {"pairs": True},
        "A learned score": {"combine": [f"score={','.join(names)}"]},
    }[search]
    for random, seed in cohorts(runs):
        decline, markers = (
            random.normal(0.5, 1, 200),
            dict(zip(names, random.normal(size=(20, 200)), strict=True)),
        )
        advice = advice_on(
            *two_visits(decline, random.normal(size=200)), markers, seed=seed, resamples=resamples, **settings
        )
        yield any(own.demonstrated for own in advice), advice[-1].best.reduction


def _noise_rows(scale):
    yield "Search of 20 noise columns", "Any gain claimed", "Median reduction"
    for search in ("Windows", "Pairs", "A learned score"):
        claimed, reductions = np.array(list(noise(1000 // scale, search, 500))).T
        yield search, f"{claimed.mean():.1%}", f"{np.median(reductions):.2f}"


def _combine_rows(scale):
    population, found = weak_markers(np.random.default_rng(0), 400_000), []
    decline, total, everyone = population[0], sum(population[1].values()), true_size(population, None)
    kept = (decline[total >= np.quantile(total, 1 - share)] for share in SHARES)
    ideal = everyone / min(PER_ARM * own.var() / own.mean() ** 2 for own in kept)
    for random, seed in cohorts(200 // scale):
        decline, markers = weak_markers(random, 600)
        learned = advice_on(*two_visits(decline), markers, combine=[f"score={','.join(WEAK)}"], seed=seed)[0]
        single = min(advice_on(*two_visits(decline), markers, seed=seed), key=lambda own: -own.best.effect)
        found.append([everyone / true_size(population, rule) for rule in (_advised(learned), single.rule())])
    learned, single = np.array(found).T
    yield "True weights", "Learned score", "Best single marker", "The score beats it"
    yield (
        *(f"{gain:.2f}" for gain in (ideal, np.median(learned), np.median(single))),
        f"{np.mean(learned > single):.1%}",
    )


def confirmed(runs, draw, settings, subjects=600, resamples=1000):
    """Whether the interval of a rule that is found in one cohort, and tested in another, holds its truth."""
    population = draw(np.random.default_rng(0), 400_000)
    everyone = true_size(population, None)
    for random, seed in cohorts(runs):
        (decline, markers), (later, others) = draw(random, subjects), draw(random, subjects)
        rule = advice_on(*two_visits(decline), markers, seed=seed, resamples=resamples, **settings)[0].rule()
        tested = advice_on(*two_visits(later), others, fixed=[rule], seed=seed, resamples=resamples)[0].best
        yield tested.reduction_low <= everyone / true_size(population, rule) <= tested.reduction_high


def _confirm_rows(scale):
    yield "Rule found in one cohort", "Its interval in another holds the truth"
    for title, draw, settings in [
        ("A cut-off", weak_markers, {"marker": WEAK[:1]}),
        ("A window", middle_third, {"keep": ["x=middle"]}),
        ("A learned score", weak_markers, {"combine": [f"score={','.join(WEAK)}"]}),
    ]:
        yield title, f"{np.mean(list(confirmed(500 // scale, draw, settings))):.1%}"


STUDIES = {"window": _window_rows, "noise": _noise_rows, "combine": _combine_rows, "confirm": _confirm_rows}

if __name__ == "__main__":
    print_studies(STUDIES, sys.argv)
