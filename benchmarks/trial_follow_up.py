"""Checks `enrich` on untidy follow-up, where the truth is known.

python -m benchmarks.trial_follow_up [--quick] [faults] [untidy] [practice] [floors] [DESIGN...]
"""

import sys
from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.special import expit

from benchmarks.trial_cohorts import advice_on, cohorts, print_studies
from distmarker.simulate.people import draw_people
from distmarker.simulate.untidy import Untidiness, follow
from distmarker.trials.models.mixed import Lines, fit_mixed
from distmarker.trials.models.unstructured import fit_repeated, with_intercept

VISITS = np.arange(0.0, 25, 6)
DESIGNS = ("change", "ancova", "mmrm", "slope", "conversion", "survival")
KEPT = np.array([0.1, 0.2, 0.4, 0.7, 1])


def lucky_starts(random, months, *, faster=0.0, subjects=1000):
    """A score of two noisy halves, that truly declines by 2 in two years, plus `faster` per SD ahead."""
    level = random.normal(size=(subjects, 1))
    true = 1.5 * level + (2 - faster * level + random.normal(0, 1, (subjects, 1))) * np.array(months) / 24
    half, other = true / 2 + random.normal(0, 1.2, (2, *true.shape))
    markers = {"half": half[:, 0], "rounded": (half + other)[:, 0].round(), "own": (half + other)[:, 0]}
    return half + other, months, markers | {"level": level[:, 0]}


def leaving(random, subjects=1000):
    """The same people twice: all seen throughout, and then leaving once they are seen to have worsened."""
    marker = random.normal(size=subjects)
    slopes = 2 + 0.5 * marker + random.normal(0, 2.5, subjects)
    full = (
        random.normal(0, 4, (subjects, 1)) + np.outer(slopes, VISITS / 12) + random.normal(size=(subjects, 5))
    )
    leaves = random.random((subjects, 4)) < expit(-3 + 0.5 * (full[:, :-1] - full[:, :1]))
    gone = np.column_stack([np.zeros(subjects), np.cumsum(leaves, 1)]) > 0
    return full, np.where(gone, np.nan, full), {"x": marker}


def _claims(runs, months, names, faster=0.0, entry=None, **settings):
    found = []
    for random, seed in cohorts(runs):
        values, months, markers = lucky_starts(random, months, faster=faster)
        bound = (markers["own"], markers["own"] < entry) if entry is not None else None
        chosen = {name: markers[name] for name in names}
        advice = advice_on(values, months, chosen, entry=bound, seed=seed, resamples=500, **settings)
        found.append(any(own.demonstrated for own in advice))
    return f"{np.mean(found):.1%}"


def _fault_rows(scale):
    runs = 200 // scale
    yield "A gain is claimed for", "Two visits", "Three", "Five, MMRM"
    plans = [([0, 24], "change"), ([0, 12, 24], "change"), (VISITS, "mmrm")]
    for title, names, options in [
        ("A subscore or a rounded copy", ["half", "rounded"], {}),
        ("The best scores on the outcome itself", ["own"], {"keep": ["own=low"]}),
        (
            "A score learned from a subscore and the true level",
            ["half", "level"],
            {"combine": ["c=half,level"]},
        ),
        ("The true level, after a bound on the outcome", ["level"], {"entry": -1}),
        ("A real gain: better starters decline faster", ["level"], {"faster": 1.0}),
    ]:
        yield title, *(_claims(runs, months, names, design=design, **options) for months, design in plans)


def _observed(people, random, untidy, design):
    """What `enrich` is given: an event flag with its time, or else the visits."""
    seen = follow(people, random, untidy)
    if design == "survival":
        return seen.onset_seen[:, None], 12 * seen.years[:, None]
    return seen.scores["converted"] if design == "conversion" else -seen.scores["mmse"], seen.months


def _statistic(design, arms, untidy, seeds):
    """The z of one trial. MMRM and log-rank trials lose subjects as the cohort did; the others lose none."""
    if design not in ("mmrm", "survival"):
        untidy = replace(untidy, staggered=False, loss=False, leaving=False, censoring=False)
    seen = [follow(arm, np.random.default_rng(seed), untidy) for arm, seed in zip(arms, seeds, strict=True)]
    if design == "survival":
        data = [
            stats.CensoredData.right_censored(np.minimum(s.years, 2), ~s.onset_seen | (s.years > 2))
            for s in seen
        ]
        return stats.logrank(*data).statistic
    if design == "conversion":
        control, treated = (np.mean(arm.years_to_onset <= 2) for arm in arms)
        pooled = (control + treated) / 2
        return (control - treated) / np.sqrt(2 * pooled * (1 - pooled) / len(arms[0]))
    scores = [-own.scores["mmse"][:, : len(VISITS)] for own in seen]
    if design == "slope":
        subject, years = np.repeat(np.arange(len(arms[0])), len(VISITS)), np.tile(VISITS / 12, len(arms[0]))
        fits = [fit_mixed(Lines.of(subject, years, own.ravel())) for own in scores]
        return (fits[0].slope - fits[1].slope) / np.sqrt(sum(np.sum(fit.slope_influence**2) for fit in fits))
    scores, is_control = np.vstack(scores), np.repeat([1.0, 0.0], len(arms[0]))
    covariates = with_intercept(
        np.column_stack([is_control, *([] if design == "change" else [scores[:, 0]])])
    )
    fit = fit_repeated(covariates, (scores - scores[:, :1])[:, 1 if design == "mmrm" else -1 :])
    return fit.coefficients[-1, 1] / np.linalg.norm(fit.coefficient_influence[:, -1, 1])


def _twins(people, design):
    if design in ("conversion", "survival"):
        return people, people.delayed(0.75, of="risk" if design == "conversion" else "hazard")
    return people, people.slowed(0.25)


def _true_sizes(pool, design, untidy, largest):
    """The size with 80% power at each share `KEPT`, from one huge trial whose arms have the same luck."""
    sizes = []
    for share in KEPT:
        inside = pool.features["hippocampus"] <= np.quantile(pool.features["hippocampus"], share)
        people = pool.take(np.flatnonzero(inside)[:largest])
        sizes.append(
            len(people) * (2.801585 / _statistic(design, _twins(people, design), untidy, (0, 0))) ** 2
        )
    return np.array(sizes)


def _simulated_power(pool, design, untidy, size, trials):
    twins, random, found = _twins(pool, design), np.random.default_rng(0), []
    for _ in range(trials):
        arms = [arm.take(random.integers(len(pool), size=size)) for arm in twins]
        found.append(_statistic(design, arms, untidy, random.integers(2**32, size=2)) > 1.959964)
    return np.mean(found)


def sized_from_cohorts(design, untidy, runs, trials, largest=40_000):
    """Median power and coverage of the unenriched size, then of the advised one."""
    pool = draw_people(10 * largest, np.random.default_rng(0))
    volumes, true_sizes = np.sort(pool.features["hippocampus"]), _true_sizes(pool, design, untidy, largest)
    plain, advised = [], []
    for random, seed in cohorts(runs):
        people = draw_people(600, random)
        cohort, marker = _observed(people, random, untidy, design), {"x": people.features["hippocampus"]}
        advice = advice_on(*cohort, marker, design=design, keep=["x=low"], seed=seed, resamples=1000)[0]
        all_, size = advice.everyone.course, advice.sizer.size
        plain.append([size(all_[name], all_) for name in ("effect", "effect_high", "effect_low")])
        share = np.searchsorted(volumes, advice.advised.course["cutoff"], "right") / len(volumes)
        truth = np.exp(np.interp(share, KEPT, np.log(true_sizes)))
        advised.append([advice.advised.sizes["n_per_arm"], *advice.interval().values(), truth])
    (sizes, low, high), (own, own_low, own_high, truths) = np.array(plain).T, np.array(advised).T
    median = int(np.ceil(np.median(sizes)))
    return (
        median,
        _simulated_power(pool.take(np.arange(largest)), design, untidy, median, trials),
        np.mean((low <= true_sizes[-1]) & (true_sizes[-1] <= high)),
        np.median(stats.norm.cdf(2.801585 * np.sqrt(own / truths) - 1.959964)),
        np.mean((own_low <= truths) & (truths <= own_high)),
    )


def _power_rows(untidy, designs, runs, trials):
    def rows(scale):
        yield (
            "Design",
            "Median size",
            "Its power",
            "Interval holds truth",
            "Advised: median power",
            "Holds truth",
        )
        for design in [own for own in designs if own in sys.argv] or designs:
            size, *shares = sized_from_cohorts(
                design, untidy, runs // scale, trials // scale, 40_000 // scale
            )
            yield design, size, *(f"{share:.1%}" for share in shares)

    return rows


STUDIES = {
    "faults": _fault_rows,
    "untidy": _power_rows(Untidiness(practice=False, bounds=False), DESIGNS, 200, 2000),
    "practice": _power_rows(Untidiness(bounds=False), DESIGNS[:4], 100, 1000),
    "floors": _power_rows(Untidiness(practice=False), DESIGNS[:4], 100, 1000),
}

if __name__ == "__main__":
    print_studies(STUDIES, sys.argv)
