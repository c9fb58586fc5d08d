"""A cohort's rows as a marker sees them, and the splits made of them."""

import logging
import shlex
from collections import Counter
from dataclasses import dataclass

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.markers import folds
from distmarker.markers.preparation.covariates import Design
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings

log = logging.getLogger("distmarker")

LEAST_PER_GROUP = 5


@dataclass(frozen=True)
class Subjects:
    """Arrays have one entry per row of the cohort."""

    usable: np.ndarray
    y: np.ndarray
    """1 for a usable control, 0 for a usable case, and otherwise NaN."""
    groups: np.ndarray
    """Rows that share a subject, a scan or a value of the grouping column share a number."""
    covariates: dict[str, np.ndarray]
    left_out: dict[str, int]

    @property
    def labelled(self) -> np.ndarray:
        """The rows of usable controls and cases."""
        return np.flatnonzero(np.isfinite(self.y))

    def require(self, rows: np.ndarray, least: int, purpose: str, settings: MarkerSettings) -> None:
        """Refuse unless `rows` hold enough independent controls and cases."""
        controls, cases = folds.groups_per_class(self.y[rows], self.groups[rows])
        if min(controls, cases) < least:
            others = "".join(f" {count} left out: {reason}." for reason, count in self.left_out.items())
            if settings.group:
                others += f" Each value of {settings.group!r} counts once; for sites, use --leave-site-out."
            raise UserError(
                f"{purpose} needs at least {least} subjects (or unrelated groups) of each class, and has "
                f"{controls} controls ({settings.control}) and {cases} cases ({settings.case}).{others}"
            )

    def split(self, training: np.ndarray, rows: np.ndarray) -> tuple[Split, Design]:
        """The split that learns from the cohort rows `training` and scores `rows`, which include them."""
        self._refuse_unlearned_categories(training, rows)
        design = Design.learn(self.covariates, training)
        matrix = design.matrix(self.covariates, rows)
        if self.covariates and 2 * matrix.shape[1] > len(training):
            raise UserError(
                f"--adjust needs {matrix.shape[1]} slopes per voxel, too many for {len(training)} "
                "training scans. Check that no column of IDs or dates is among the covariates."
            )
        return Split(
            rows, np.searchsorted(rows, training), self.y[training], self.groups[training], matrix
        ), design

    def _refuse_unlearned_categories(self, training: np.ndarray, rows: np.ndarray) -> None:
        """A fold cannot adjust a scan for a category, such as a site, that none of its training scans has."""
        for name, values in self.covariates.items():
            if values.dtype != object or not (unseen := set(values[rows]) - set(values[training])):
                continue
            sizes = Counter(values[self.labelled])
            rare = sorted(unseen | {category for category, size in sizes.items() if size == 1})
            counts = listing(f"{category!r} has {sizes[category]}" for category in rare)
            remedy = " ".join(f"--where {shlex.quote(f'{name}!={category}')}" for category in rare[:8])
            raise UserError(
                f"Too few controls and cases share a value of {name!r} to validate with --adjust: {counts}. "
                "A fold that holds them out has no scan left from which to learn their effect. "
                f"Leave them out with {remedy}, merge them with another {name}, or do not adjust for it."
            )

    def announce(self, settings: MarkerSettings) -> dict[str, int]:
        """Log who is used, and return the numbers of control and case scans."""
        counts = {"controls": int(np.sum(self.y == 1)), "cases": int(np.sum(self.y == 0))}
        log.info(
            "Scans: %d controls (%s) and %d cases (%s).",
            counts["controls"],
            settings.control,
            counts["cases"],
            settings.case,
        )
        for reason, count in self.left_out.items():
            log.info("Left out of training: %d with %s.", count, reason)
        for name, values in self.covariates.items():
            log.info("Adjusting for %s as %s.", name, "categories" if values.dtype == object else "a number")
        return counts
