"""The design matrix of `--adjust`: an intercept, standardised numbers and indicators of categories."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from distmarker.errors import UserError, listing

Covariates = Mapping[str, np.ndarray]
"""Floats with NaN for missing, or categories (objects) with "" for missing."""
FAR = 6
"""Training SDs beyond which an adjustment is a guess."""


def complete(covariates: Covariates, count: int) -> np.ndarray:
    """Which of `count` rows have every covariate."""
    known = [
        values != "" if values.dtype == object else np.isfinite(values) for values in covariates.values()
    ]
    return np.logical_and.reduce([np.ones(count, bool), *known])


@dataclass(frozen=True)
class Design:
    """Each covariate's categories, or its mean and SD, among the training rows. It is plain JSON."""

    terms: dict[str, dict[str, Any]]

    @classmethod
    def learn(cls, covariates: Covariates, rows: np.ndarray) -> Self:
        """Learn the coding from `rows`."""
        terms: dict[str, dict[str, Any]] = {}
        for name, every in covariates.items():
            values = every[rows]
            if values.dtype == object:
                terms[name] = {"categories": sorted(set(values))}
            else:
                terms[name] = {"mean": float(values.mean()), "sd": float(values.std()) or 1.0}
        return cls(terms)

    def matrix(self, covariates: Covariates, rows: np.ndarray) -> np.ndarray:
        """The design (rows, columns), whose first column is 1."""
        columns = [np.ones(len(rows))]
        for name, term in self.terms.items():
            values = covariates[name][rows]
            if "categories" not in term:
                columns.append((values - term["mean"]) / term["sd"])
            elif unseen := sorted(set(values).difference(term["categories"])):
                raise UserError(
                    f"The marker adjusts for {name!r}, and its training scans have no "
                    f"{listing(map(repr, unseen))} (only {listing(map(repr, term['categories']))}), "
                    "so that effect is unknown. "
                    f"Train with scans from there, or without adjusting for {name!r}."
                )
            else:
                columns += [values == category for category in term["categories"][1:]]
        return np.column_stack(columns)

    def strangeness(self, covariates: Covariates, rows: np.ndarray) -> np.ndarray:
        """Each row's farthest number from its training mean, as a multiple of the limit.

        A column that is past the limit in most rows is in another unit, and is refused.
        """
        farthest = np.zeros(len(rows))
        for name, term in self.terms.items():
            if "mean" in term:
                values = covariates[name][rows]
                distance = np.abs(values - term["mean"]) / (FAR * term["sd"])
                if np.median(distance) > 1:
                    raise UserError(
                        f"{name!r} is typically {np.median(values):.4g} here, and was {term['mean']:.4g} "
                        f"(SD {term['sd']:.2g}) in training. Give it in the same unit."
                    )
                farthest = np.maximum(farthest, distance)
        return farthest


def least_squares(design: np.ndarray) -> np.ndarray:
    """The map (columns, rows) from values to their slopes. Collinear covariates share their effect."""
    return np.linalg.pinv(design, rtol=1e-10)
