"""Regression to the mean: the part of a subgroup's decline that no treatment could slow.

Those picked for a good start were partly lucky, and fall back by their next visit. Two visits cannot tell
that from decline, so all of the head start that can be luck is taken off. Later visits can: the line
through them, drawn back to baseline, shows the luck as a jump.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from distmarker.trials.follow_up.outcome import Outcome
from distmarker.trials.follow_up.timeline import at
from distmarker.trials.follow_up.visits import Grid
from distmarker.trials.measures.head_start import Estimate, RuleColumns, Selection, is_baseline, variance_of
from distmarker.trials.measures.measure import Columns, MeanDecline, Measure
from distmarker.trials.models.unstructured import fit_repeated, with_intercept

_CHANCE, _LEAST_EVIDENCE = 0.03, 2.5
"""Subgroups of a marker that is unrelated to baseline have head starts by chance, which bring no false gain.
These are left alone, but for this share of markers, and wherever they are within so many standard errors."""
_FARTHEST_SECOND_VISIT = 3
"""In horizons. A line drawn back from later than that says little of the trial's own months."""


class Regression:
    """Of one outcome. Arrays are per subject of `who`, which is the eligible and any screen failures."""

    def __init__(self, outcome: Outcome) -> None:
        self._follow_up, self.who = outcome.screened_follow_up, outcome.screened
        start = self._follow_up.start
        others = [c for c in outcome.criteria if not is_baseline(c.values[self.who], start)]
        passed = np.logical_and.reduce([self.who, *(criterion.passed for criterion in others)])[self.who]
        self._other_criteria, self._by_others = [criterion.values[self.who] for criterion in others], None
        if others:
            self._by_others = RuleColumns(start, np.column_stack(self._other_criteria)).selection(passed)
        if self._by_others and self._by_others.evidence < _LEAST_EVIDENCE:
            # Criteria that give no head start only narrow the population.
            self.who, self._follow_up, self._by_others = self.who.copy(), self._follow_up.take(passed), None
            self.who[self.who] = passed
        self.eligible = outcome.eligible[self.who]
        first = self._follow_up.pick(self._follow_up.rank == 0)
        change = at(self._follow_up.values, first) - self._follow_up.start
        self._change_variance = variance_of(change, 1.0 * (first >= 0))
        self._failures_followed = self.eligible.all() or (first >= 0)[~self.eligible].mean() > 0.5

    @cached_property
    def _later_visits(self) -> Grid | None:
        """At least two visits after baseline: those up to the horizon, or else up to the second."""
        follow_up = self._follow_up
        if not self._failures_followed or not (second := follow_up.months[follow_up.rank == 1]).size:
            return None
        if len(follow_up.grid.months) > 1:
            return follow_up.grid
        first, month = np.median(follow_up.months[follow_up.rank == 0]), float(np.median(second))
        if not first < month <= _FARTHEST_SECOND_VISIT * follow_up.horizon:
            return None
        return replace(follow_up, horizon=month, window=float(month - first) / 2).grid

    def _visit_means(self, inside: np.ndarray) -> dict[int, Estimate]:
        """The mean decline at each later visit that these subjects can estimate."""
        if self._later_visits is None:
            return {}
        covariates = with_intercept(self._follow_up.start[inside, None])
        if not (fit := fit_repeated(covariates, self._later_visits.changes[inside])):
            return {}
        influence = np.zeros((len(inside), len(fit.visits)))
        influence[inside] = fit.coefficient_influence[:, :, 0]
        influence[inside] += np.outer(covariates[:, 1], fit.coefficients[:, 1]) / inside.sum()
        return {int(j): Estimate(fit.coefficients[k, 0], influence[:, k]) for k, j in enumerate(fit.visits)}

    @cached_property
    def _everyones_means(self) -> dict[int, Estimate]:
        return self._visit_means(np.ones(len(self.eligible), bool))

    def _jump(self, inside: np.ndarray) -> Estimate | None:
        """Where the line through a subgroup's decline beyond everyone's meets baseline."""
        own, everyones = self._visit_means(inside), self._everyones_means
        if self._later_visits is None or len(visits := sorted(own.keys() & everyones.keys())) < 2:
            return None
        months = np.nanmean(self._later_visits.times[:, visits], axis=0)
        weights = np.linalg.pinv(np.column_stack([np.ones(len(months)), months]))[0]
        excess = [own[visit] - everyones[visit] for visit in visits]
        return Estimate(
            weights @ [e.value for e in excess], weights @ np.array([e.influence for e in excess])
        )

    def _pressure(self, pool: np.ndarray, picked: np.ndarray) -> np.ndarray:
        """How hard each criterion on another measurement selects. The luck that it picks is in proportion."""
        shifts = [Selection(own, pool, picked, False).head_start.value for own in self._other_criteria]
        return np.abs(shifts) / [variance_of(own, pool).value or np.inf for own in self._other_criteria]

    def _entry_luck(self, stratum: np.ndarray) -> list[Estimate]:
        """The most that entry can pick in a `stratum`: by other measurements, then by baseline."""
        start, others = self._follow_up.start, self._by_others
        passed = stratum * (others.picked if others else 1)
        by_baseline = Selection(start, passed, stratum * self.eligible, True).most_luck(self._change_variance)
        if not others:
            return [by_baseline]
        # Too much may be taken off everyone's decline. A subgroup must not gain by having less taken off.
        usual = np.maximum(self._pressure(others.pool, others.picked), 1e-300)
        harder = Estimate(np.max(self._pressure(stratum, passed) / usual, initial=1), 0 * start)
        own = replace(others, pool=stratum, picked=passed).head_start
        return [max(own, others.head_start * harder, key=lambda luck: luck.value), by_baseline]

    def amounts(
        self, picked: np.ndarray, reads: Sequence[tuple[str, ...]], values: Mapping[str, np.ndarray]
    ) -> np.ndarray | None:
        """Values (n, K) whose means are each subgroup's regression; None if no subgroup has any.

        `picked` (K, n) says who meets each rule, everyone first, and `reads` names each rule's `values`.
        """
        start = self._follow_up.start
        columns = {
            own: RuleColumns(start, np.column_stack([values[c] for c in own])) for own in set(reads[1:])
        }
        rules = [columns[own].selection(met) for own, met in zip(reads[1:], picked[1:], strict=True)]
        needed = max(_LEAST_EVIDENCE, -ndtri(_CHANCE / max(len(rules), 1)))
        related = any(rule.evidence > needed for rule in rules)
        found = np.zeros(picked.shape)
        for k, rule in enumerate([None, *rules]):
            lucks = [rule.most_luck(self._change_variance)] if rule and related else []
            if not self.eligible.all():
                # A screen failure who has no marker would have met the rule as often as others do.
                measured = columns[reads[k]].measured if rule else picked[0]
                lucks += self._entry_luck(np.where(measured, picked[k], picked[k, measured].mean()))
            lucks = [luck for luck in lucks if luck.value > 0]
            if not lucks or not (inside := picked[k] & self.eligible).any():
                continue
            amount = sum(lucks[1:], lucks[0])
            jump = self._jump(inside)
            if jump and max(jump.value, 0) + jump.error < amount.value + amount.error:
                amount = jump
            found[k] = max(amount.value, 0) + len(start) * amount.influence
        return found.T if found.any() else None


class LessRegression(Measure):
    """A mean decline less its regression. Its subjects are those of a `Regression`."""

    def __init__(self, measure: MeanDecline, eligible: np.ndarray, amounts: np.ndarray) -> None:
        self._measure, self._eligible, self._amounts = measure, eligible, measure.per_jump * amounts

    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        own, columns = self._measure.terms(members)
        terms = np.zeros((*self._amounts.shape, own.shape[2] + 2))
        terms[self._eligible, :, :-2], terms[..., -2], terms[..., -1] = own, 1, self._amounts
        regression = np.where(self._amounts.mean(0) > 1e-9 * columns["sd"], self._amounts.mean(0), 0)
        return terms, columns | {"regression": regression}

    def effect(self, sums: np.ndarray) -> np.ndarray:
        mean, sd = self._measure.mean_and_sd(sums[..., :-2])
        return (mean - sums[..., -1] / sums[..., -2]) / sd


def narrowing_by_luck(columns: Columns) -> np.ndarray:
    """What each subgroup's SD must be multiplied by, so that picking alike errors earns no gain either.

    Its variance moves back to everyone's, all the way where half or more of its extra decline is regression.
    """
    sd, extra = columns.get("sd_adjusted", columns["sd"]), columns["regression"] - columns["regression"][0]
    by_luck = np.where(extra > 0, extra / np.maximum((columns["mean"] - columns["mean"][0]) / 2, extra), 0)
    return np.nan_to_num(np.sqrt(1 + by_luck * np.maximum((sd[0] / sd) ** 2 - 1, 0)), nan=1.0, posinf=1.0)
