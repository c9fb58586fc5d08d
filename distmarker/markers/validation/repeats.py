"""Lays out a validation: which rows each fit learns from, and which it is tested on."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from distmarker.errors import UserError
from distmarker.markers import folds
from distmarker.markers.sites import LEAST_REFERENCE, numbered
from distmarker.markers.split import Split
from distmarker.markers.streams import Stream, stream
from distmarker.markers.subjects import LEAST_PER_GROUP, Subjects
from distmarker.settings.markers import ValidateSettings

log = logging.getLogger("distmarker")


@dataclass(frozen=True)
class Repeat:
    """One division of the labelled rows into folds, with true or shuffled labels."""

    name: str
    subjects: Subjects
    folds: np.ndarray
    """Each labelled row's fold."""
    leaves_sites_out: bool

    @property
    def y(self) -> np.ndarray:
        """The labelled rows' labels."""
        return self.subjects.y[self.subjects.labelled]

    def training(self, fold: int) -> np.ndarray:
        """The cohort rows that a fold's markers learn from: none is related to one of its test rows."""
        labelled = self.subjects.labelled
        groups = self.subjects.groups[labelled]
        return labelled[~np.isin(groups, groups[self.folds == fold])]

    @cached_property
    def splits(self) -> dict[str, Split]:
        """Each fold's split, which scores every usable row."""
        rows, found = np.flatnonzero(self.subjects.usable), {}
        for fold in np.unique(self.folds):
            split, _ = self.subjects.split(self.training(fold), rows)
            held = np.searchsorted(rows, self.subjects.labelled[self.folds == fold])
            found[f"{self.name}-{fold}"] = replace(split, new_site=held) if self.leaves_sites_out else split
        return found


def _repeat(
    name: str, number: int, subjects: Subjects, sites: np.ndarray, settings: ValidateSettings
) -> Repeat:
    labelled = subjects.labelled
    if settings.leave_site_out:
        repeat = Repeat(name, subjects, sites, True)
    else:
        rng = stream(settings.seed, Stream.VALIDATION_FOLDS, number)
        drawn = folds.stratified(
            folds.strata(subjects.y[labelled], subjects.numeric),
            subjects.groups[labelled],
            settings.folds,
            rng,
            sites,
        )
        repeat = Repeat(name, subjects, drawn, False)
    for fold in np.unique(repeat.folds):
        subjects.require(repeat.training(fold), LEAST_PER_GROUP, "Training without one fold", settings)
    if not subjects.numeric and not any(
        len(set(repeat.y[repeat.folds == fold])) == 2 for fold in np.unique(repeat.folds)
    ):
        raise UserError(
            "No fold holds both a control and a case, so the label cannot be told from the site or group."
        )
    _ = repeat.splits  # A covariate's category that a fold lacks is refused now, before the work.
    return repeat


def _check_sites_as_folds(subjects: Subjects, settings: ValidateSettings) -> None:
    if subjects.sites is None:
        raise UserError("--leave-site-out needs a column of sites. Name it with --site.")
    if subjects.site_column in subjects.covariates:
        raise UserError(
            f"A site that is left out has no known effect: drop --adjust {subjects.site_column} or "
            "--leave-site-out. --harmonise can learn it."
        )
    if "" in subjects.sites[subjects.labelled] or not subjects.several_sites:
        raise UserError("--leave-site-out needs two sites or more, and a site for every labelled scan.")
    if settings.harmonise and (small := subjects.unharmonised(LEAST_REFERENCE)):
        log.warning("Sites of under %d scans are not harmonised while left out: %s.", LEAST_REFERENCE, small)


def lay_out(subjects: Subjects, settings: ValidateSettings) -> tuple[list[Repeat], list[Repeat]]:
    """The repeats with true labels, and one repeat for each shuffle of the labels within sites."""
    labelled = subjects.labelled
    if settings.leave_site_out:
        _check_sites_as_folds(subjects, settings)
    else:
        subjects.require(labelled, settings.folds, f"Validation with {settings.folds} folds", settings)
    sites = numbered(None if subjects.sites is None else subjects.sites[labelled], len(labelled))
    count, shuffles = 1 if settings.leave_site_out else settings.repeats, []
    true = [_repeat(f"repeat-{number}", number, subjects, sites, settings) for number in range(count)]
    for number in range(settings.permutations):
        y, rng = subjects.y.copy(), stream(settings.seed, Stream.SHUFFLES, number)
        y[labelled] = folds.shuffled(y[labelled], subjects.groups[labelled], sites, rng)
        shuffles.append(_repeat(f"shuffle-{number}", 0, replace(subjects, y=y), sites, settings))
    return true, shuffles
