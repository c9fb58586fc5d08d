"""Finds the scans that a marker's maps are measured and tested on."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from distmarker.cluster import Runner
from distmarker.cohorts.labels import open_cohort, read_subjects
from distmarker.cohorts.matching import Matched
from distmarker.cohorts.site_reference import SiteReference
from distmarker.errors import UserError
from distmarker.inputs.masks import read_atlas
from distmarker.inputs.region_names import read_region_names
from distmarker.markers.maps.measuring import Mapped, Seen, case_sign, measure_maps
from distmarker.markers.maps.permutation import Contrasts
from distmarker.markers.maps.regions import Atlas
from distmarker.markers.sites import numbered
from distmarker.markers.skill import lacks_skill
from distmarker.markers.streams import Stream, stream
from distmarker.markers.subjects import LEAST_PER_GROUP
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location, fingerprint
from distmarker.store.model import Model

log = logging.getLogger("distmarker")

_LEAST_SCANS = 10
_OF_THE_TARGET = ("label", "control", "case", "target", "group", "site", "missing", "seed")


@dataclass(frozen=True)
class Labelled:
    """The matched rows whose target is known, ready to be tested."""

    matched: Matched
    places: np.ndarray
    contrasts: Contrasts
    sites: int


def _with_estimators_columns(matched: Matched) -> Cohort:
    """An estimator was given its y, which no table holds. The model kept it for its training scans."""
    trained, cohort = matched.model.folder.read_json("training.json"), matched.cohort
    if not trained.get("columns"):
        return cohort
    kept = pd.DataFrame(trained["columns"], [trained["subjects"], trained["sessions"]])
    found = kept[~kept.index.duplicated()].reindex([cohort.subjects, cohort.sessions], fill_value="")
    return replace(cohort, table=cohort.table.assign(**{name: found[name].to_numpy() for name in found}))


def _labelled(matched: Matched, missing: Sequence[str]) -> Labelled:
    model = matched.model
    stored = {name: value for name, value in model.record["settings"].items() if name in _OF_THE_TARGET}
    settings = MarkerSettings.model_validate(stored | {"missing": [*stored["missing"], *missing]})
    subjects = read_subjects(_with_estimators_columns(matched), model.grids, settings)
    places = np.flatnonzero(np.isin(matched.rows, subjects.labelled))
    rows = matched.rows[places]
    subjects.require(rows, LEAST_PER_GROUP, "The test", settings)
    sites = numbered(None if subjects.sites is None else subjects.sites[rows], len(rows))
    y, rng = case_sign(model) * subjects.y[rows], stream(settings.seed, Stream.SHUFFLES)
    if not (contrasts := Contrasts.of(y, matched.design[places], sites, subjects.groups[rows], rng)):
        raise UserError(f"{settings.predicted!r} cannot be told from the sites and covariates.")
    return Labelled(matched, places, contrasts, int(sites.max()) + 1)


def _training_scans(model: Model, moved_to: Location | Cohort | None, missing: Sequence[str]) -> Matched:
    """The scans that the model learned from, in the cohort where it found them or in one that is named."""
    trained = model.folder.read_json("training.json")
    if (address := model.training_cohort() if moved_to is None else moved_to) is None:
        raise UserError("The model does not say where its training cohort is.")
    cohort = open_cohort(address)
    own = pd.Index(cohort.subjects).isin(trained["subjects"])
    for name, digests in trained["digests"].items():  # Another cohort may number its subjects alike.
        own &= pd.Index(cohort.modality(name).digests).isin(digests)
    if not own.any():
        raise UserError(f"{cohort.folder} holds none of the model's training scans.")
    return Matched.of(model, cohort[own], where=model.record["settings"].get("where", ()), missing=missing)


def _least(matched: Matched) -> int:
    """The scans that a pattern must be measured across."""
    return max(_LEAST_SCANS, 2 * matched.design.shape[1])


@dataclass(frozen=True)
class Mapping:
    """A cohort to map. The training scans stand in for it where it is too small, or has no labels."""

    matched: Matched
    own: np.ndarray
    """The place of the one matched row that gets a map of its own, or no place."""
    across: Matched
    labelled: Labelled | None
    untested: str
    """Why there are no labelled scans, if there are none."""

    @classmethod
    def of(
        cls,
        matched: Matched,
        subject: str | None,
        session: str | None,
        training: Location | Cohort | None,
        missing: Sequence[str],
    ) -> Self:
        """Check all that can be checked before the work. A cohort of one scan is that scan's own map."""
        model = matched.model
        if not any(each["grid"] or each.get("named") for each in model.record["modalities"]):
            raise UserError(f"{model.folder} was trained on plain arrays, which have no place in a brain.")
        if session is not None and subject is None:
            raise UserError("--session picks one scan of a subject; name the subject with --subject.")
        alone = len(matched.rows) == 1
        own = np.array([0] * alone if subject is None else [matched.place(subject, session)], int)
        enough = len(matched.rows) >= _least(matched)
        try:
            return cls(matched, own, matched, _labelled(matched, missing), "")
        except UserError as error:
            untested = str(error)
        try:
            trained = _training_scans(model, training, missing)
            return cls(matched, own, matched if enough else trained, _labelled(trained, missing), "")
        except UserError as error:
            if training is not None:
                raise
            instead = f"The training scans cannot stand in: {error} Name their cohort with --training-cohort."
            if not enough:
                raise UserError(
                    f"A pattern is measured across scans, and needs {_least(matched)}; the cohort has "
                    f"{len(matched.rows)}. {instead}"
                ) from None
            return cls(
                matched, own, matched, None, untested if str(error) == untested else f"{untested} {instead}"
            )

    @property
    def _matches(self) -> list[Matched]:
        other = self.labelled.matched if self.labelled else self.matched
        return [self.matched] if other is self.matched else [self.matched, other]

    @property
    def inputs(self) -> list[Model | Cohort]:
        """What is read, and so must not be written over."""
        return [self.matched.model, *(each.cohort for each in self._matches)]

    @property
    def fingerprint(self) -> str:
        """A digest of all that shapes the maps."""
        read = [(each.cohort.fingerprint, each.rows, each.design) for each in self._matches]
        return fingerprint(self.matched.model.record["fingerprint"], self.own, read)

    @property
    def small(self) -> bool:
        """Whether it is quicker on threads."""
        return all(each.small for each in self._matches)

    def record(self) -> dict[str, Any]:
        """What the result's record says of it."""
        model, test = self.matched.model, None
        if self.labelled and not lacks_skill(model.record):
            test = {
                "scans": len(self.labelled.places),
                "training_scans": self.labelled.matched is not self.matched,
                "sites": self.labelled.sites,
                "covariates": list(model.record["design"]),
                "shuffles": len(self.labelled.contrasts.targets) - 1,
            }
        return {
            "method": model.record["method"],
            "model": model.record["fingerprint"],
            "cohort": self.matched.cohort.fingerprint,
            "target": model.record["settings"].get("target", ""),
            "scans": len(self.across.rows),
            "site": model.record.get("site"),
            "lacks_skill": lacks_skill(model.record),
            "test": test,
            "untested": self.untested,
        }

    def measure(self, runner: Runner, reference: SiteReference | None) -> Iterator[Mapped]:
        """Each modality's maps."""
        model, (first, *others) = self.matched.model, self._matches
        matches = [first.knowing(reference.learn(runner)) if reference else first, *others]
        scored = [each.score(runner) for each in matches]
        seen = [Seen(one.seen, each.design, one.logits) for one, each in zip(scored, matches, strict=True)]
        if (scored[0].unlikeness[self.own] > 1).any():
            log.warning("The subject's scan is unlike the training scans, so do not trust its own map.")
        test = None
        if self.labelled and not lacks_skill(model.record):
            test = seen[-1].take(self.labelled.places), self.labelled.contrasts
        across = seen[0] if self.across is self.matched else seen[-1]
        return measure_maps(runner, model, across, seen[0].take(self.own), test)


def read_atlases(model: Model, atlas: Location | None, names: Any) -> dict[str, Atlas]:
    """The atlas at the voxels of each of the model's imaged modalities; none without one."""
    if atlas is None:
        if names is not None:
            raise UserError("--names names the regions of an atlas; give its image with --atlas.")
        return {}
    if not any(model.grids.values()):
        raise UserError(f"{atlas} cannot be placed on features, which have no geometry. Leave out --atlas.")
    found = {}
    for name, grid in model.grids.items():
        if grid:
            labels = read_atlas(atlas, grid)
            words = {} if names is None else read_region_names(names, labels)
            found[name] = Atlas(labels[model.voxels(name)], words)
            if not found[name].labels.any():
                raise UserError(f"No region of the atlas {atlas} overlaps the model's voxels of {name}.")
    return found
