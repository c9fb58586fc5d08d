"""Checks trial sizes, intervals and the corrected headline against simulations whose truth is known.

python -m benchmarks.trial_accuracy [--quick] [power] [noise] [gain] [coverage] [designs]
"""

import math
import sys

import numpy as np
from scipy import optimize, stats

from benchmarks.trial_cohorts import advice_on, cohorts, print_studies, two_visits
from benchmarks.trial_power import simulated_power
from distmarker.settings.trials import SampleSize, schedule
from distmarker.trials.rules.candidates import SHARES
from distmarker.workflows.sample_size import sample_size

RESAMPLES = 2000
SLOPE = {"design": "slope", "slope": 6, "slope_variance": 24, "residual_variance": 10, "horizon": 18}
LOSING = {"intercept_variance": 55, "correlation": 0.8, "dropout": 0.3}
TRIALS = {
    "Change, normal": {"change": 2, "sd": 3},
    "Change, t, small": {"change": 3, "sd": 1.5, "slowing": 0.5, "test": "t"},
    "Change, 2:1, 20% dropout, power 0.9": {
        "change": 2,
        "sd": 2,
        "allocation": 2,
        "dropout": 0.2,
        "power": 0.9,
    },
    "ANCOVA, normal": {"design": "ancova", "change": 2, "sd": 2, "correlation": -0.5},
    "ANCOVA, t, small": {"design": "ancova", "change": 4, "sd": 1.2, "correlation": 0.5, "test": "t"},
    "Slope": SLOPE | {"visit_every": 3},
    "Slope, 2:1, 30% dropout": SLOPE | LOSING | {"allocation": 2},
    "Conversion": {"design": "conversion", "rate": 0.2, "slowing": 0.3, "power": 0.9},
    "Conversion, 2:1, 20% dropout": {"design": "conversion", "rate": 0.5, "allocation": 2, "dropout": 0.2},
}


def linear_study(random, subjects, mean, correlation):
    """A standard normal marker, and a decline of SD 1 that is faster where the marker is low."""
    marker, noise = random.normal(size=(2, subjects))
    return two_visits(mean - correlation * marker + math.sqrt(1 - correlation**2) * noise), marker, "change"


def true_effect(mean, correlation, cutoff):
    """Mean over SD of that decline, among markers at or below the cut-off."""
    mills = stats.norm.pdf(cutoff) / stats.norm.cdf(cutoff)
    return (mean + correlation * mills) / np.sqrt(1 - correlation**2 * mills * (mills + cutoff))


def best_reduction(mean, correlation):
    return max(1, (true_effect(mean, correlation, stats.norm.ppf(SHARES)).max() / mean) ** 2)


def curves(study, runs, keep, resamples=RESAMPLES):
    """Analyse `runs` studies, each with its own subjects and resamples."""
    for random, seed in cohorts(runs):
        cohort, marker, design = study(random)
        settings = {"design": design, "keep": [f"x={keep}"] if keep else [], "resamples": resamples}
        yield advice_on(*cohort, {"x": marker}, seed=seed, **settings)[0]


def reductions(found):
    """The estimates, lower bounds and upper bounds."""
    return np.array([(a.best.reduction, a.best.reduction_low, a.best.reduction_high) for a in found]).T


def noise(runs, keep, resamples=RESAMPLES):
    return reductions(curves(lambda random: linear_study(random, 150, 0.3, 0), runs, keep, resamples))


def gain(runs, best, keep, resamples=RESAMPLES):
    """The estimates and bounds where the `best` reduction is this, and each reported rule's truth."""
    correlation = optimize.brentq(lambda r: best_reduction(0.3, r) - best, 0.01, 0.9)
    found = list(curves(lambda random: linear_study(random, 500, 0.3, correlation), runs, keep, resamples))
    signs = np.array([1 if advice.head["direction"] == "low" else -1 for advice in found])
    effects = true_effect(
        0.3, signs * correlation, signs * [advice.best.course["cutoff"] for advice in found]
    )
    return *reductions(found), (np.maximum(effects, 1e-9) / 0.3) ** 2


def coverage(study, truth, runs, resamples=RESAMPLES):
    """How often the intervals hold `truth(cutoff)`: at cut-offs that keep 150 or more, and the headline's."""
    rows, headlines = [], []
    for advice in curves(study, runs, "low", resamples):
        effects = [truth(math.inf if row["keep"] == 1 else row["cutoff"]) for row in advice.courses]
        pairs = zip(advice.courses, effects, strict=True)
        rows.append(
            [row["effect_low"] <= e <= row["effect_high"] for row, e in pairs if row["at_baseline"] >= 150]
        )
        best = advice.best
        chosen = advice.sizer.reduction(effects[0], truth(best.course["cutoff"]) / effects[0])
        headlines.append(best.reduction_low <= chosen <= best.reduction_high)
    return np.mean(rows, axis=0), np.mean(headlines)


def large_sample_truth(draw, effect):
    """The effect at any cut-off, from two million subjects of `draw`, by `effect` of those kept."""
    marker, *values = draw(np.random.default_rng(0), 2_000_000)
    grid = np.append(np.linspace(-2, 2, 21), 8)
    table = [effect(*(value[marker <= cutoff] for value in values)) for cutoff in grid]
    return lambda cutoff: np.interp(cutoff, grid, table)


def other_designs(strength):
    """Studies of 400 with skewed, adjusted, censored and longitudinal outcomes: name, study, truth."""
    years = np.array(schedule(24, 6))

    def skewed(random, n):
        marker = random.normal(size=n)
        return marker, np.rint(random.gamma(1.5, np.exp(-strength * marker)) + random.normal(0, 1.5, n))

    def adjusted(random, n):
        marker, start, rest = random.normal(size=(3, n))
        return marker, 0.6 - strength * marker - 0.6 * start + rest, start

    def onset(random, n):
        marker = random.normal(size=n)
        return marker, random.exponential(60 * np.exp(2 * strength * marker))

    def slopes(random, n):
        marker = random.normal(size=n)
        return marker, 0.7 - strength * marker + random.normal(size=n)

    def skewed_study(random):
        marker, decline = skewed(random, 400)
        return two_visits(decline), marker, "change"

    def adjusted_study(random):
        marker, decline, start = adjusted(random, 400)
        return two_visits(decline, start), marker, "ancova"

    def onset_study(random):
        marker, months = onset(random, 400)
        last = random.choice([6, 12, 18, 24], 400, p=[0.1, 0.1, 0.1, 0.7])
        converted = np.where(12 * years <= last[:, None], 12 * years >= months[:, None], np.nan)
        return (converted, 12 * years), marker, "conversion"

    def slope_study(random):
        marker, slope = slopes(random, 400)
        values = (
            random.normal(0, 2, (400, 1)) + np.outer(slope, years) + random.normal(size=(400, len(years)))
        )
        attended = (random.random(values.shape) < 0.8) | (years == 0)
        return (np.where(attended, values, np.nan), 12 * years), marker, "slope"

    def residual_sd(decline, start):
        return decline.std() * math.sqrt(1 - np.corrcoef(decline, start)[0, 1] ** 2)

    within = 1 / (len(years) * years.var())
    yield "Skewed whole scores", skewed_study, large_sample_truth(skewed, lambda d: d.mean() / d.std())
    yield "ANCOVA", adjusted_study, large_sample_truth(adjusted, lambda d, s: d.mean() / residual_sd(d, s))
    yield "Conversion", onset_study, large_sample_truth(onset, lambda months: np.mean(months <= 24) ** 0.5)
    yield "Slope", slope_study, large_sample_truth(slopes, lambda s: s.mean() / (s.var() + within) ** 0.5)


def _power_rows(scale):
    yield "Design", "Per arm", "Nominal", "Simulated power"
    for name, given in TRIALS.items():
        settings = SampleSize(**given)
        found = sample_size(settings)
        power = simulated_power(
            settings,
            found["n_per_arm"],
            found["n_treated"],
            (5000 if settings.design == "slope" else 20_000) // scale,
        )
        yield name, found["n_per_arm"], f"{settings.power:.0%}", f"{power:.1%}"


def _noise_rows(scale):
    yield "Noise marker, direction", "Median reduction", "Smallest", "False claims"
    for keep in ("low", None):
        estimate, low, _ = noise(1000 // scale, keep)
        median, smallest = np.nanmedian(estimate), np.nanmin(estimate)
        yield "given" if keep else "learned", f"{median:.2f}", f"{smallest:.2f}", f"{np.mean(low > 1):.1%}"


def _gain_rows(scale):
    yield (
        "Best reduction",
        "Direction",
        "The rule's own",
        "Estimate / that",
        "Demonstrated",
        "Interval holds it",
    )
    for best in (2, 4, 10):
        for keep in ("low", None):
            estimate, low, high, truth = gain(1000 // scale, best, keep)
            medians = f"{np.median(truth):.2f}", f"{np.median(estimate / truth):.2f}"
            shares = f"{np.mean(low > 1):.1%}", f"{np.mean((low <= truth) & (truth <= high)):.1%}"
            yield best, "given" if keep else "learned", *medians, *shares


def _coverage_rows(scale):
    yield "Mean change / SD", "Correlation with marker", "Coverage by cut-off", "Headline coverage"
    for mean, correlation in [(0.5, 0), (0.5, 0.4), (1, 0.6)]:
        rows, headline = coverage(
            lambda random, m=mean, r=correlation: linear_study(random, 500, m, r),
            lambda cutoff, m=mean, r=correlation: true_effect(m, r, min(cutoff, 8)),
            1000 // scale,
        )
        yield mean, correlation, f"{rows.min():.1%} to {rows.max():.1%}", f"{headline:.1%}"


def _design_rows(scale):
    yield "Outcome", "Coverage by cut-off", "Headline coverage", "False claims from noise, direction learned"
    for (name, study, truth), (_, null, _) in zip(other_designs(0.4), other_designs(0), strict=True):
        rows, headline = coverage(study, truth, 500 // scale, 1000)
        claims = np.mean(reductions(curves(null, 500 // scale, None, 1000))[1] > 1)
        yield name, f"{rows.min():.1%} to {rows.max():.1%}", f"{headline:.1%}", f"{claims:.1%}"


STUDIES = {
    "power": _power_rows,
    "noise": _noise_rows,
    "gain": _gain_rows,
    "coverage": _coverage_rows,
    "designs": _design_rows,
}

if __name__ == "__main__":
    print_studies(STUDIES, sys.argv)
