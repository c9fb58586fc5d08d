"""Turns each fold's scores into the tables that a validation saves."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from distmarker.markers.folds import groups_per_class
from distmarker.markers.split import Split
from distmarker.markers.validation import metrics
from distmarker.markers.validation.repeats import Repeat
from distmarker.store.folder import Arrays

_LEAST_SUMMARISED = 5
"""Smaller groups are left out of summaries, which would otherwise show single subjects' scores."""


@dataclass(frozen=True)
class Tested:
    """The labelled rows' out-of-fold scores (repeats, rows), by method."""

    scores: dict[str, np.ndarray]
    folds: np.ndarray
    y: np.ndarray
    groups: np.ndarray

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
        return cls(scores, folds, repeats[0].y, subjects.groups[subjects.labelled])

    def auc(self, method: str, seed: int | None = None) -> metrics.Auc:
        """A method's AUC; with a seed, also its resamples."""
        return metrics.auc(self.scores[method], self.folds, self.y, self.groups, seed)

    def take(self, rows: np.ndarray) -> "Tested":
        """The same for some of the rows."""
        scores = {method: values[:, rows] for method, values in self.scores.items()}
        return Tested(scores, self.folds[:, rows], self.y[rows], self.groups[rows])

    def describe(self, method: str, auc: metrics.Auc) -> dict[str, object]:
        """A method's row of metrics."""
        low, high = auc.interval(min(groups_per_class(self.y, self.groups)))
        row = {"method": method, "auc": auc.value, "auc_low": low, "auc_high": high}
        return row | metrics.summary(self.scores[method], self.y)


def comparison(tested: Tested, first: Tested, shuffles: list[Tested], seed: int) -> dict[str, pd.DataFrame]:
    """Metrics, paired differences and curves. `first` is the one repeat that shuffles are compared with."""
    aucs = {method: tested.auc(method, seed) for method in tested.scores}
    table = pd.DataFrame([tested.describe(method, auc) for method, auc in aucs.items()])
    if shuffles:
        beaten = [sum(s.auc(method).value >= first.auc(method).value for s in shuffles) for method in aucs]
        table["p_value"] = (1 + np.array(beaten)) / (1 + len(shuffles))
    gaps = {pair: aucs[pair[0]] - aucs[pair[1]] for pair in combinations(aucs, 2)}
    differences = pd.DataFrame(
        [(*pair, gap.value, gap.value - gap.margin, gap.value + gap.margin) for pair, gap in gaps.items()],
        columns=["method", "against", "difference", "difference_low", "difference_high"],
    )
    tables = {"metrics": table, "differences": differences}
    for name, curve, columns in (
        ("roc", metrics.roc, ("false_positive_rate", "true_positive_rate")),
        ("calibration", metrics.reliability, ("mean_score", "share_of_controls")),
    ):
        tables[name] = pd.concat(
            pd.DataFrame({"method": method, **dict(zip(columns, curve(scores, tested.y), strict=True))})
            for method, scores in tested.scores.items()
        )
    return tables


def by_site(tested: Tested, sites: np.ndarray, seed: int) -> pd.DataFrame:
    """Each site's metrics, which are empty where it has only one class."""
    rows = []
    for site in sorted(set(sites) - {""}):
        part = tested.take(sites == site)
        counts = {"site": site, "controls": int(part.y.sum()), "cases": int((1 - part.y).sum())}
        for method in tested.scores:
            auc = part.auc(method, seed) if counts["controls"] and counts["cases"] else None
            rows.append(
                counts
                | (part.describe(method, auc) if auc and np.isfinite(auc.value) else {"method": method})
            )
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
    return pd.concat(
        rows.assign(
            control=tested.y == 1,
            repeat=number,
            fold=folds,
            **{name: scores[number] for name, scores in tested.scores.items()},
        )
        for number, folds in enumerate(tested.folds)
    )
