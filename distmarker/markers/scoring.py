"""Streams scans through a stored marker."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError
from distmarker.markers.calibration import Calibration
from distmarker.markers.costs import reading_bytes
from distmarker.markers.method import Reader, StoredModality, find_method
from distmarker.markers.models import stored_problems
from distmarker.markers.new_sites import NewSites
from distmarker.markers.preparation import smoothness, typicality
from distmarker.markers.preparation.harmonisation import SiteEffects
from distmarker.markers.preparation.kinds import Kind
from distmarker.markers.preparation.levels import measure
from distmarker.markers.preparation.measures import measure_tile, stacked
from distmarker.markers.preparation.recipe import Recipe
from distmarker.markers.preparation.site_learning import SiteScans, learn_new_sites
from distmarker.markers.scans import SPAN_ROWS, Scans, Tile, span_height
from distmarker.store.folder import Arrays, Folder
from distmarker.store.model import Model


@dataclass(frozen=True)
class Scored:
    """A marker's view of some rows."""

    logits: np.ndarray
    """The log odds of being a control, or the standardised prediction of a numeric target."""
    scores: np.ndarray
    unlikeness: np.ndarray
    """How unlike the training scans each row is, as a multiple of the limit."""
    seen: list[Scans]
    """Each modality as the marker sees it: prepared, but with its level where the marker uses that."""


def _whole_levels(scans: Scans) -> np.ndarray:
    """The levels that the scans would have if all that is stored of them lay in the marker's voxels."""
    whole = Scans(scans.values, scans.rows, range(scans.values.shape[1]))
    return np.concatenate([measure(tile.stored) for tile in whole.tiles()]) * whole.width / scans.width


@dataclass(frozen=True)
class _FirstPass:
    """Reads whole scans of one modality once: their `levels`, their `unlikeness`, and what is `read`."""

    name: str
    folder: Folder
    level_matters: bool
    reader: Reader | None

    def _span(self, task: tuple[Scans, Recipe, np.ndarray]) -> Arrays:
        scans, recipe, design = task
        mask, parts = self.folder.load("mask", "reference", "sampled"), []

        def measuring() -> Iterator[Tile]:
            for tile in scans.tiles():
                parts.append(measure_tile(tile.stored, mask["reference"], mask["sampled"]))
                if recipe.unmasked:
                    parts[-1]["levels"] = _whole_levels(scans.take(tile.places))
                yield replace(tile, steps=recipe.take(tile.places).steps(parts[-1]["levels"]))

        tiles = measuring()
        read = self.reader(tiles, design) if self.reader else np.zeros(len(design))
        deque(tiles, 0)  # Measures whatever the reader left.
        measured = stacked(parts)
        levels, typical = measured["levels"], self.folder.load("typical")
        if np.isnan(levels).any() and not recipe.standardise:
            raise UserError(
                f"{self.name!r} has gaps (NaN). Its training rows had none and were not standardised, so the "
                "model cannot fill them. Fill them, or leave those rows out."
            )
        shapes = recipe.comparable(measured["sample"], mask["sampled"], levels)
        used = recipe.true_levels(levels) if self.level_matters else None
        unlikeness = typicality.unlikeness(typical, shapes, used)
        return {"levels": levels, "unlikeness": unlikeness, "read": read}

    def run(self, runner: Runner, scans: Scans, recipe: Recipe, design: np.ndarray) -> Arrays:
        stage = f"Scoring {self.name}"
        fixed, per_row = self.reader.memory() if self.reader else (0, 0)
        fixed, per_row = fixed + reading_bytes(scans), per_row + 32 * typicality.SAMPLE
        if recipe.unmasked:
            fixed += reading_bytes(replace(scans, columns=range(scans.values.shape[1])))
        runner.require(stage, fixed + per_row * scans.values.chunks[0])
        height = span_height(scans.values, scans.width, min(SPAN_ROWS, (runner.memory - fixed) // per_row))
        tasks = [(scans.take(span), recipe.take(span), design[span]) for span in scans.spans(height)]
        return stacked(list(runner.map(self._span, tasks, label=stage)))


def _site_effects(modality: StoredModality) -> SiteEffects | None:
    saved = modality.details.get("harmonised")
    return SiteEffects.at(modality.folder / "sites", saved) if saved else None


def learn_reference(
    runner: Runner, model: Model, scans: Sequence[Scans], design: np.ndarray, sites: np.ndarray
) -> NewSites:
    """The effects of the `sites` of reference scans, which are given as to `score_scans`."""
    modalities, found = [each for stored in stored_problems(model) for each in stored.modalities], {}
    for modality, stored in zip(modalities, scans, strict=True):
        if effects := _site_effects(modality):
            name, recipe = (
                modality.details["name"],
                Recipe.load(modality, model.record["settings"]["scaling"]),
            )
            own = recipe.view(stored)
            levels = _FirstPass(name, modality.folder, False, None).run(runner, own, recipe, design)["levels"]
            found[name] = learn_new_sites(
                runner, effects, SiteScans.of(name, own, recipe, sites, design, levels)
            )
    return NewSites(sorted(set(sites)), found)


def score_scans(
    runner: Runner,
    model: Model,
    scans: Sequence[Scans],
    design: np.ndarray,
    sites: np.ndarray | None,
    new_sites: NewSites,
) -> Scored:
    """Score rows from each modality's stored values, in the model's order, and their covariates' design.

    A harmonised model needs their `sites`, and leaves as they are the scans of those that it does not know.
    """
    method, calibration = (
        find_method(model.record["method"]),
        Calibration.from_json(model.record["calibration"]),
    )
    outputs, levels, unlikeness, seen = [], list[np.ndarray](), [], []
    for stored in stored_problems(model):
        scorer, prepared, read = method.load(stored), [], np.zeros(len(design))
        for number, modality in enumerate(stored.modalities, len(levels)):
            name, recipe = (
                modality.details["name"],
                Recipe.load(modality, model.record["settings"]["scaling"]),
            )
            if sites is not None and (effects := _site_effects(modality)):
                step = effects.adding(new_sites.effects.get(name, {})).step(sites, design)
                recipe = replace(recipe, harmonise=step)
            own = recipe.view(scans[number])
            # Any volume of a sparse map is ordinary, while an unusual level may be another unit.
            level_matters = recipe.kind is Kind.UNSCALED or (
                recipe.kind is Kind.INTENSITY and bool(calibration.levels[number])
            )
            first = _FirstPass(name, modality.folder, level_matters, scorer.reader(modality))
            found = first.run(runner, own, recipe, design)
            read += found["read"]
            levels.append(recipe.true_levels(found["levels"]))
            blurred = smoothness.unlikeness(modality.details.get("log_roughness"), scans[number].roughness)
            unlikeness.append(np.maximum(found["unlikeness"], blurred))
            prepared.append(replace(own, steps=recipe.steps(found["levels"])))
            seen.append(own if calibration.levels[number] else prepared[-1])
        outputs.append(scorer.output(runner, prepared, design, read))
    logits = calibration.logits(np.column_stack(outputs), levels, design)
    return Scored(logits, calibration.scores(logits), np.max(unlikeness, 0), seen)
