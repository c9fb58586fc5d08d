"""The searches that an analysis asks for on one outcome."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from distmarker.errors import UserError
from distmarker.settings.analysis import Analysis, given
from distmarker.trials.checks import correlation
from distmarker.trials.follow_up.outcome import Outcome
from distmarker.trials.follow_up.population import Population
from distmarker.trials.follow_up.timeline import at
from distmarker.trials.measures.head_start import is_baseline
from distmarker.trials.rules.candidates import Candidates, meeting
from distmarker.trials.rules.rule import Bounds, Rule, Score, as_text, columns_of
from distmarker.trials.rules.score import learn_score

_FEWEST_KEPT = 5


@dataclass(frozen=True)
class Search:
    """One row of the summary: the rules on offer, and what they read."""

    name: str
    candidates: Candidates
    direction_from: str
    values: dict[str, np.ndarray]
    """Baseline values of the population, by column, with any learned score among them."""
    scores: dict[str, Score] = field(default_factory=dict)
    learning: float = 1.0

    @property
    def is_fixed(self) -> bool:
        """Whether nothing is chosen."""
        return self.direction_from == "fixed"

    def reads(self, bounds: Bounds) -> tuple[str, ...]:
        """The table's columns behind `bounds`."""
        return tuple(Rule(self.name, bounds, self.scores).reads)

    def columns(self, bounds: Bounds, who: np.ndarray) -> np.ndarray:
        """The (n, c) markers that `bounds` are on."""
        names = columns_of(bounds)
        return np.array([self.values[name][who] for name in names]).reshape(len(names), who.sum()).T


def refuse_unfit(name: str, marker: np.ndarray, outcome: Outcome) -> None:
    """Refuse a marker (per eligible subject) that divides nobody, or that is the outcome in hindsight."""
    if not np.ptp(marker):
        raise UserError(
            f"{name} is {marker[0]:g} for all {len(marker)} subjects, so no cut-off divides them."
        )
    follow_up, signed = outcome.follow_up, outcome.read.sign * marker
    if np.mean(signed == follow_up.start) < 0.9 or follow_up.timed:
        for later in (
            follow_up.start + follow_up.grid.changes[:, -1],
            at(follow_up.values, follow_up.last_visit),
        ):
            seen = ~np.isnan(later)
            if (
                seen.sum() > 4
                and np.ptp(later[seen])
                and np.allclose(signed[seen], later[seen], rtol=1e-12, atol=1e-12)
            ):
                raise UserError(
                    f"{name} equals {outcome.name} at a later visit, which is hindsight and would invent a "
                    "gain. Give markers measured at baseline."
                )


def _end_to_keep(
    asked: str, population: Population, outcome: Outcome, analysis: Analysis
) -> tuple[str | None, str]:
    """The end, or None to learn it, and where it came from."""
    if ends := given(analysis.keep, asked):
        return ends[0].lower(), "given"
    name = population.spelling[asked]
    marker = population.markers[name][outcome.eligible]
    if asked.casefold() == "score" and name not in population.predictions:
        return "low", "default"
    if is_baseline(marker, start := outcome.follow_up.start):
        return "high" if correlation(marker, start) > 0 else "low", "impaired end"
    return None, "learned"


def _learning(names: Iterable[str], population: Population, outcome: Outcome) -> float:
    """As `Learned.learning`, for markers that were learned elsewhere. A weaker one is more noise."""
    known = ~np.isnan(decline := outcome.measure.decline)
    learned = (
        population.markers[name][outcome.eligible] for name in population.cross_fitted.intersection(names)
    )
    links = (np.nan_to_num(correlation(marker[known], decline[known])) for marker in learned)
    return 1 + max(((1 - link**2) ** 2 for link in links), default=0.0)


def _combined(name: str, asked: list[str], population: Population, outcome: Outcome, seed: int) -> Search:
    columns = {own: population.markers[own] for own in map(population.spelling.__getitem__, asked)}
    eligible = {own: values[outcome.eligible] for own, values in columns.items()}
    learned = learn_score(name, eligible, outcome.measure.decline, outcome.follow_up, seed)
    values = learned.score.of(columns)
    values[outcome.eligible] = learned.out_of_fold
    candidates = Candidates.cutoffs(name, learned.out_of_fold, "high")
    return Search(
        name,
        candidates,
        "combined",
        columns | {name: values},
        {name: learned.score},
        max(learned.learning, _learning(columns, population, outcome)),
    )


def _fixed(rule: Rule, population: Population, outcome: Outcome) -> Search:
    values = {name: population.markers[population.spelling[name]] for name in rule.reads}
    values |= {name: score.of(values) for name, score in rule.scores.items()}
    if (
        kept := np.sum(meeting(rule.bounds, values, len(outcome.eligible)) & outcome.eligible)
    ) < _FEWEST_KEPT:
        seen = {name: values[name][outcome.eligible] for name in columns_of(rule.bounds)}
        ranges = (f"{name} runs from {own.min():.6g} to {own.max():.6g}" for name, own in seen.items())
        raise UserError(
            f"The rule {as_text(rule.bounds)} keeps {kept} of {outcome.eligible.sum()} subjects, in whom "
            f"{' and '.join(ranges)}. Check its bounds and their units."
        )
    return Search(rule.marker, Candidates.fixed(rule.bounds), "fixed", values, rule.scores)


def searches(
    population: Population, outcome: Outcome, analysis: Analysis, fixed: Sequence[Rule]
) -> Iterator[Search]:
    """The `fixed` rules, each marker, each learned score, and the best pair of markers."""
    searched = {name.casefold() for name in [*analysis.markers, *analysis.combinations]}
    for rule in fixed:
        also_searched = rule.marker.casefold() in searched
        yield _fixed(
            replace(rule, marker=f"{rule.marker} (fixed)") if also_searched else rule, population, outcome
        )
    markers, keep = {}, {}
    for name, asked in {population.spelling[asked]: asked for asked in analysis.markers}.items():
        markers[name] = marker = population.markers[name][outcome.eligible]
        keep[name], source = _end_to_keep(asked, population, outcome, analysis)
        middle = keep[name] == "middle"
        candidates = (
            Candidates.windows(name, marker) if middle else Candidates.cutoffs(name, marker, keep[name])
        )
        yield Search(
            name, candidates, source, population.markers, learning=_learning([name], population, outcome)
        )
    for name, columns in analysis.combinations.items():
        yield _combined(name, columns, population, outcome, analysis.seed)
    if analysis.pairs:
        name = " & ".join(markers) if len(markers) == 2 else "best pair"
        yield Search(
            name,
            Candidates.pairs(markers, keep),
            "searched",
            population.markers,
            learning=_learning(markers, population, outcome),
        )
