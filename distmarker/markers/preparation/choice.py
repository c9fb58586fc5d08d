"""Chooses and learns a modality's recipe from the training rows, with no option set."""

from dataclasses import replace
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError
from distmarker.markers.preparation import connectomes, kinds
from distmarker.markers.preparation.kinds import Kind
from distmarker.markers.preparation.measures import Measures
from distmarker.markers.preparation.recipe import Recipe
from distmarker.markers.preparation.steps import Standardise
from distmarker.markers.scans import SPAN_ROWS, Scans, span_height
from distmarker.markers.shares import slabs
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Modality
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import SLAB, Matrix

_PROBED_ROWS = 5
FEATURE_SLAB = SLAB // 4
GAPS_REFUSED = (
    "X contains NaN. Set background voxels to 0: gaps are filled only in features that are standardised."
)


def _judge(measures: Measures, training: Scans, has_grid: bool, named: bool, places: np.ndarray) -> Arrays:
    """The `kind` that the training rows suggest, and their `triangle` if they are connectomes."""
    measured = measures.of(places)
    sample = np.nan_to_num(measured["sample"])
    if has_grid:
        return {"kind": np.array(kinds.of_images(sample).value)}
    probed = training.take(slice(_PROBED_ROWS))
    if connectomes.regions(training.width) and (found := connectomes.triangle(probed.read())):
        return {"kind": np.array(Kind.CONNECTOME.value), "triangle": np.array(found)}
    return {"kind": np.array(kinds.of_array(sample, np.abs(sample).mean(1), training.width, named).value)}


def _standardise_slab(scans: Scans) -> Arrays:
    return vars(Standardise.learn(scans.batches()))


def _standardise(runner: Runner, name: str, training: Scans, scratch: Folder) -> Standardise:
    tasks = {str(slab.start): training.slab(slab) for slab in slabs(training.width, FEATURE_SLAB)}
    runner.save(_standardise_slab, tasks, scratch, label=f"Standardising {name}")
    parts = [scratch.load(task) for task in tasks]
    return Standardise(**{key: np.concatenate([part[key] for part in parts]) for key in parts[0]})


def choose_recipe(
    runner: Runner,
    modality: Modality,
    measures: Measures,
    training: np.ndarray,
    sparse: bool,
    settings: MarkerSettings,
    scratch: Folder,
) -> Recipe:
    """The recipe for the measured scans, learned from those at the places `training`.

    Without a mask, deriving one has shown whether they are `sparse`.
    `--scaling` and `--reference` overrule the choice, except for what was ingested as features.
    """
    named, own, triangle = modality.features is not None, measures.scans.take(training), None
    if not named and (settings.reference or settings.scaling != "auto"):
        kind = Kind.UNSCALED if settings.scaling == "none" else Kind.INTENSITY
    elif not modality.masked:
        kind = Kind.SPARSE if sparse else Kind.INTENSITY
    else:
        runner.save(partial(_judge, measures, own, bool(modality.grid), named), {"kind": training}, scratch)
        judged = {key: str(value) for key, value in scratch.load("kind").items()}
        kind, triangle = Kind(judged["kind"]), judged.get("triangle")
    if np.isnan(measures.levels()).any() and kind not in (Kind.FEATURES, Kind.CONNECTOME):
        if not named and (kind is not Kind.UNSCALED or settings.scaling == "none"):
            raise UserError(GAPS_REFUSED)
        kind = Kind.FEATURES
    standardise = (
        _standardise(runner, measures.name, own, scratch / "columns") if kind is Kind.FEATURES else None
    )
    return Recipe(kind, standardise, triangle)


def _copy_span(target: Matrix, scans: Scans) -> None:
    height = target.chunks[0]
    rows = np.zeros((height, scans.width), np.float32)
    rows[scans.rows % height] = scans.read()
    target.write(int(scans.rows[0]) // height * height, 0, rows)


def copied(runner: Runner, name: str, scans: Scans, folder: Folder) -> Scans:
    """The same scans, written once to scratch, since their view is costly to read again and again."""
    height = span_height(scans.values, 8 * scans.width, SPAN_ROWS // 16)
    target = Matrix(folder, (scans.values.shape[0], scans.width), (height, min(SLAB, scans.width)))
    tasks = {str(span.start): scans.take(span) for span in scans.spans(height)}
    runner.save(partial(_copy_span, target), tasks, folder / "done", label=f"Transforming {name}")
    return replace(scans, values=target, columns=range(scans.width))
