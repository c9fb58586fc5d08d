"""A cohort's rows as a marker sees them, and the splits made of them."""

import logging
import shlex
from collections import Counter
from dataclasses import dataclass

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.markers import folds
from distmarker.markers.preparation.covariates import Design
from distmarker.markers.sites import LEAST_SUBJECTS, learnable
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings

log = logging.getLogger("distmarker")

LEAST_PER_GROUP = 5
"""Subjects of each class that a marker needs. A numeric target needs twice as many in all."""


@dataclass(frozen=True)
class Subjects:
    """Arrays have one entry per row of the cohort."""

    usable: np.ndarray
    y: np.ndarray
    """The numeric target, or 1 for a control and 0 for a case. NaN where a row is unusable or has neither."""
    groups: np.ndarray
    """Rows that share a subject, a scan or a value of the grouping column share a number."""
    covariates: dict[str, np.ndarray]
    left_out: dict[str, int]
    numeric: bool
    ids: np.ndarray
    site_column: str | None
    sites: np.ndarray | None
    """Each row's site, or "" if it is not known."""

    @property
    def labelled(self) -> np.ndarray:
        """The usable rows with a target."""
        return np.flatnonzero(np.isfinite(self.y))

    @property
    def several_sites(self) -> bool:
        """Whether the labelled rows are from more than one site."""
        return self.sites is not None and len(set(self.sites[self.labelled])) > 1

    def unharmonised(self, least_scans: int = 0) -> str:
        """The sites with too few labelled scans to be harmonised, in words. It is an error if all are."""
        assert self.sites is not None
        sites = self.sites[self.labelled]
        enough = learnable(sites, self.ids[self.labelled], least_scans)
        small = [f"{site or 'no site'!r} ({count})" for site, count in Counter(sites[~enough]).items()]
        if not least_scans and not enough.any():
            raise UserError(
                f"--harmonise needs a site with {LEAST_SUBJECTS} training subjects, and {self.site_column!r} "
                f"has only these, with their scans: {listing(small)}. Name a coarser column with --site."
            )
        return listing(small) if small else ""

    def require(self, rows: np.ndarray, least: int, purpose: str, settings: MarkerSettings) -> None:
        """Refuse unless `rows` hold `least` independent subjects on each side of the target."""
        y, groups = self.y[rows], self.groups[rows]
        if self.numeric:
            total, values = len(np.unique(groups)), len(np.unique(y))
            enough = total >= 2 * least and values > 1
            needs = f"{2 * least} subjects (or unrelated groups) whose {settings.target} is known and varies"
            found = f"{total}, with {values} different values"
        else:
            controls, cases = folds.groups_per_class(y, groups)
            enough, needs = (
                min(controls, cases) >= least,
                f"{least} subjects (or unrelated groups) of each class",
            )
            found = f"{controls} controls ({settings.control}) and {cases} cases ({settings.case})"
        if not enough:
            others = "".join(f" {count} left out: {reason}." for reason, count in self.left_out.items())
            if settings.group:
                others += f" Each value of {settings.group!r} counts once; for sites, use --leave-site-out."
            raise UserError(f"{purpose} needs at least {needs}, and has {found}.{others}")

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
        y, units = self.y[training], None
        if self.numeric:
            units = float(y.mean()), float(y.std())
            y = (y - units[0]) / units[1]
        places, sites = np.searchsorted(rows, training), None if self.sites is None else self.sites[rows]
        return Split(rows, places, y, self.groups[training], matrix, units, sites), design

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
                f"Too few subjects share a value of {name!r} to validate with --adjust: {counts}. "
                "A fold that holds them out has no scan left from which to learn their effect. "
                f"Leave them out with {remedy}, merge them with another {name}, or do not adjust for it."
            )

    def announce(self, settings: MarkerSettings) -> dict[str, int]:
        """Log who is used, and return the record's counts of scans."""
        y = self.y[self.labelled]
        if self.numeric:
            counts = {"scans": len(y)}
            log.info("Scans: %d, whose %s runs from %g to %g.", len(y), settings.target, y.min(), y.max())
        else:
            counts = {"controls": int(np.sum(y == 1)), "cases": int(np.sum(y == 0))}
            classes = counts["controls"], settings.control, counts["cases"], settings.case
            log.info("Scans: %d controls (%s) and %d cases (%s).", *classes)
        for reason, count in self.left_out.items():
            log.info("Left out of training: %d with %s.", count, reason)
        for name, values in self.covariates.items():
            log.info("Adjusting for %s as %s.", name, "categories" if values.dtype == object else "a number")
        if settings.harmonise:
            self._warn_of_sites()
        return counts

    def _warn_of_sites(self) -> None:
        assert self.sites is not None
        if small := self.unharmonised():
            log.warning("Sites of under %d training subjects are not harmonised: %s.", LEAST_SUBJECTS, small)
        sites, y = self.sites[self.labelled], self.y[self.labelled]
        harmonised = np.unique(sites[learnable(sites, self.ids[self.labelled])])
        if uniform := [repr(site) for site in harmonised if not np.ptp(y[sites == site])]:
            log.warning(
                "The target does not vary at %s, so harmonising takes disease there for the site's effect.",
                listing(uniform),
            )
