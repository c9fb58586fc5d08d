"""Lays out a validation: which rows each fit learns from, and which it is tested on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from distmarker.errors import UserError
from distmarker.markers import folds
from distmarker.markers.split import Split
from distmarker.markers.streams import Stream, stream
from distmarker.markers.subjects import LEAST_PER_GROUP, Subjects
from distmarker.settings.markers import ValidateSettings


@dataclass(frozen=True)
class Repeat:
    """One division of the labelled rows into folds, with true or shuffled labels."""

    name: str
    subjects: Subjects
    folds: np.ndarray
    """Each labelled row's fold."""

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
        rows = np.flatnonzero(self.subjects.usable)
        return {
            f"{self.name}-{k}": self.subjects.split(self.training(k), rows)[0] for k in np.unique(self.folds)
        }


def _repeat(
    name: str, number: int, subjects: Subjects, sites: np.ndarray | None, settings: ValidateSettings
) -> Repeat:
    labelled = subjects.labelled
    if sites is not None:
        repeat = Repeat(name, subjects, np.unique(sites[labelled], return_inverse=True)[1])
    else:
        rng = stream(settings.seed, Stream.VALIDATION_FOLDS, number)
        drawn = folds.stratified(
            folds.strata(subjects.y[labelled], subjects.numeric),
            subjects.groups[labelled],
            settings.folds,
            rng,
        )
        repeat = Repeat(name, subjects, drawn)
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


def lay_out(
    subjects: Subjects, sites: np.ndarray | None, settings: ValidateSettings
) -> tuple[list[Repeat], list[Repeat]]:
    """The repeats with true labels, and one repeat for each shuffle of the labels."""
    labelled = subjects.labelled
    if not settings.leave_site_out:
        sites = None
        subjects.require(labelled, settings.folds, f"Validation with {settings.folds} folds", settings)
    elif sites is None:
        raise UserError("--leave-site-out needs a column of sites. Name it with --site.")
    elif "" in sites[labelled] or len(set(sites[labelled])) < 2:
        raise UserError("--leave-site-out needs two sites or more, and a site for every labelled scan.")
    count = settings.repeats if sites is None else 1
    true = [_repeat(f"repeat-{number}", number, subjects, sites, settings) for number in range(count)]
    strata, shuffles = np.zeros(len(labelled)) if sites is None else sites[labelled], []
    for number in range(settings.permutations):
        y, rng = subjects.y.copy(), stream(settings.seed, Stream.SHUFFLES, number)
        y[labelled] = folds.shuffled(y[labelled], subjects.groups[labelled], strata, rng)
        shuffles.append(_repeat(f"shuffle-{number}", 0, replace(subjects, y=y), sites, settings))
    return true, shuffles
