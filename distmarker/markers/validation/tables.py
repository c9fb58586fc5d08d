"""Turns each fold's scores into the tables that a validation saves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from distmarker.markers.folds import independent
from distmarker.markers.sites import numbered
from distmarker.markers.split import Split
from distmarker.markers.validation import metrics, regression, within_sites
from distmarker.markers.validation.repeats import Repeat
from distmarker.store.folder import Arrays

WITHIN = "within_site_"
"""Begins the name of each column that compares scans of one site only."""
_LEAST_SUMMARISED = 5
"""Smaller groups are left out of summaries, which would otherwise show single subjects' scores."""
_CURVES: dict[str, tuple[Callable, tuple[str, str]]] = {
    "roc": (metrics.roc, ("false_positive_rate", "true_positive_rate")),
    "calibration": (metrics.reliability, ("mean_score", "share_of_controls")),
}
_NUMERIC_CURVES = {"calibration": (regression.reliability, ("mean_score", "mean_target"))}


@dataclass(frozen=True)
class Tested:
    """The labelled rows' out-of-fold scores (repeats, rows), by method."""

    scores: dict[str, np.ndarray]
    folds: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    numeric: bool
    shares: np.ndarray
    """One over the number of its subject's scans."""
    sites: np.ndarray | None
    """Numbered, if there are several."""
    folds_are_sites: bool

    @classmethod
    def collect(cls, repeats: list[Repeat], fitted: dict[str, Arrays], methods: list[str]) -> Self:
        """Take each row's score from the fit that left its fold out."""
        subjects = repeats[0].subjects
        places = np.searchsorted(np.flatnonzero(subjects.usable), subjects.labelled)
        scores = {method: np.empty((len(repeats), len(places))) for method in methods}
        for number, repeat in enumerate(repeats):
            for fold in np.unique(repeat.folds):
                held = repeat.folds == fold
                for method in methods:
                    scores[method][number, held] = fitted[f"{repeat.name}-{fold}"][method][places[held]]
        folds = np.array([repeat.folds for repeat in repeats])
        rows, first = subjects.labelled, repeats[0]
        _, subject, scans = np.unique(subjects.ids[rows], return_inverse=True, return_counts=True)
        sites = numbered(subjects.sites[rows], len(rows)) if subjects.sites is not None else np.zeros(0)
        by_site = sites if sites.any() else None, first.leaves_sites_out
        return cls(
            scores, folds, first.y, subjects.groups[rows], subjects.numeric, 1 / scans[subject], *by_site
        )

    def skill(self, method: str, seed: int | None = None) -> metrics.Auc | regression.Explained:
        """A method's AUC or R²; with a seed, also its resamples."""
        if self.numeric:
            return regression.r2(self.scores[method], self.y, self.groups, seed)
        if self.folds_are_sites:
            return self.evidence(method, seed)
        return metrics.auc(self.scores[method], self.folds, self.y, self.groups, seed)

    def evidence(self, method: str, seed: int | None = None) -> metrics.Auc | regression.Explained:
        """What a verdict rests on: the skill within sites, if there are several."""
        if self.sites is None:
            return self.skill(method, seed)
        cells = within_sites.cells(self.scores[method], self.folds, self.sites, self.y)
        measure = within_sites.r2 if self.numeric else within_sites.auc
        kind = regression.Explained if self.numeric else metrics.Auc
        return kind.of(lambda weights: measure(cells, self.y, weights * self.shares), self.groups, seed)

    def at_site(self, rows: np.ndarray) -> "Tested":
        """The same for the rows of one site."""
        scores = {method: values[:, rows] for method, values in self.scores.items()}
        own = self.folds[:, rows], self.y[rows], self.groups[rows], self.numeric, self.shares[rows]
        return Tested(scores, *own, sites=None, folds_are_sites=False)

    def without(self, method: str) -> "Tested":
        """The same for the other methods."""
        return replace(self, scores={name: each for name, each in self.scores.items() if name != method})

    def counts(self) -> dict[str, int]:
        """The numbers of scans."""
        if self.numeric:
            return {"scans": len(self.y)}
        return {"controls": int(self.y.sum()), "cases": int((1 - self.y).sum())}

    def columns(self, skill: metrics.Auc | regression.Explained, prefix: str = "") -> dict[str, float]:
        """A skill and its interval."""
        name = prefix + ("r2" if self.numeric else "auc")
        low, high = skill.interval(independent(self.y, self.groups, self.numeric))
        return {name: skill.value, f"{name}_low": low, f"{name}_high": high}

    def describe(self, method: str, skill: metrics.Auc | regression.Explained) -> dict[str, object]:
        """A method's row of metrics."""
        summary = regression.summary if self.numeric else metrics.summary
        return {"method": method, **self.columns(skill), **summary(self.scores[method], self.y)}


def _curves(tested: Tested) -> dict[str, pd.DataFrame]:
    kinds = _NUMERIC_CURVES if tested.numeric else _CURVES
    return {
        name: pd.concat(
            pd.DataFrame({"method": method, **dict(zip(columns, curve(scores, tested.y), strict=True))})
            for method, scores in tested.scores.items()
        )
        for name, (curve, columns) in kinds.items()
    }


def _gaps(skills: Mapping[str, metrics.Estimate], prefix: str = "") -> pd.DataFrame:
    gaps = [skills[method] - skills[against] for method, against in combinations(skills, 2)]
    rows = [(gap.value, gap.value - gap.margin, gap.value + gap.margin) for gap in gaps]
    return pd.DataFrame(rows, columns=[f"{prefix}difference{end}" for end in ("", "_low", "_high")])


def comparison(tested: Tested, first: Tested, shuffles: list[Tested], seed: int) -> dict[str, pd.DataFrame]:
    """Metrics, paired differences and curves. `first` is the one repeat that shuffles are compared with."""
    skills = {method: tested.skill(method, seed) for method in tested.scores}
    table = pd.DataFrame([tested.describe(method, skill) for method, skill in skills.items()])
    differences = pd.DataFrame(combinations(skills, 2), columns=["method", "against"]).join(_gaps(skills))
    if tested.sites is not None:
        within = {method: tested.evidence(method, seed) for method in skills}
        table = table.join(pd.DataFrame([tested.columns(each, WITHIN) for each in within.values()]))
        differences = differences.join(_gaps(within, WITHIN))
    if shuffles:
        true, *others = np.array([[each.evidence(m).value for m in skills] for each in [first, *shuffles]])
        lost = np.sum(np.array(others) < true - 1e-12, 0)  # Where nothing can be compared, none has lost.
        table["p_value"] = (1 + len(shuffles) - lost) / (1 + len(shuffles))
    return {"metrics": table, "differences": differences} | _curves(tested)


def by_site(tested: Tested, sites: np.ndarray, seed: int) -> pd.DataFrame:
    """Each site's metrics, which are empty where its target does not vary."""
    rows = []
    for site in sorted(set(sites) - {""}):
        part = tested.at_site(sites == site)
        measurable = np.ptp(part.y) and (not part.numeric or len(part.y) >= _LEAST_SUMMARISED)
        for method in tested.scores:
            skill = part.skill(method, seed) if measurable else None
            found = part.describe(method, skill) if skill and np.isfinite(skill.value) else {"method": method}
            rows.append({"site": site} | part.counts() | found)
    return pd.DataFrame(rows)


def out_of_fold(
    splits: dict[str, Split], fitted: dict[str, Arrays], groups: np.ndarray, methods: list[str]
) -> pd.DataFrame:
    """Each usable row's mean score over the fits that saw no scan of its group, indexed by cohort row."""
    rows = next(iter(splits.values())).rows
    unseen = np.array([~np.isin(groups[rows], split.groups) for split in splits.values()])
    means = {m: np.average([fitted[name][m] for name in splits], 0, unseen) for m in methods}
    return pd.DataFrame(means, rows)


def by_group(scores: pd.DataFrame, labels: np.ndarray, trained: set[str]) -> pd.DataFrame:
    """Each marker's distribution in each group, with its coefficient of variation (the paper's Figure 4)."""
    rows = []
    for group, part in scores.groupby(labels[scores.index]):
        for method, values in part.items() if group and len(part) >= _LEAST_SUMMARISED else ():
            about = {
                "method": method,
                "group": group,
                "left_out_of_training": group not in trained,
                "scans": len(values),
            }
            spread = {"mean": values.mean(), "sd": values.std(), "cv": values.std() / values.mean()}
            rows.append(about | spread | {f"q{q}": values.quantile(q / 100) for q in (10, 25, 50, 75, 90)})
    return pd.DataFrame(rows)


def by_fold(tested: Tested, rows: pd.DataFrame) -> pd.DataFrame:
    """Each labelled row's fold and scores in each repeat. `rows` identifies them."""
    target = {"target": tested.y} if tested.numeric else {"control": tested.y == 1}
    return pd.concat(
        rows.assign(
            **target,
            repeat=number,
            fold=folds,
            **{name: scores[number] for name, scores in tested.scores.items()},
        )
        for number, folds in enumerate(tested.folds)
    )
