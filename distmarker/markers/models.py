"""Puts a fitted marker into a model's folder and record, and finds its pieces there again."""

import logging
from itertools import zip_longest
from typing import Any

from distmarker.cluster import Runner
from distmarker.markers.fitting import Marker, Training
from distmarker.markers.method import Description, Stored, StoredModality, find_method
from distmarker.markers.preparation.prepare import save_preparation
from distmarker.store.cohort import Cohort
from distmarker.store.model import Model

log = logging.getLogger("distmarker")


def save_marker(runner: Runner, cohort: Cohort, training: Training, marker: Marker) -> dict[str, Any]:
    """Store what the method has not, and return the marker's part of the record."""
    split, entries = training.split, []
    for number, (modality, details) in enumerate(zip_longest(training.modalities, marker.fitted.by_modality)):
        folder = training.place_of(number).model
        assert folder
        save_preparation(runner, modality, split, folder)
        grid = modality.grid and modality.grid.to_json()
        entries.append(
            {"name": modality.name, "grid": grid, "voxels": len(modality.voxels), **(details or {})}
        )
        if marker.calibration.levels[number]:
            log.info("The overall level of %s separates the groups, so the marker uses it.", modality.name)
    rows = split.rows[split.training]
    trained_on = {
        "subjects": cohort.subjects[rows].tolist(),
        "sessions": cohort.sessions[rows].tolist(),
        "digests": {m.name: cohort.modalities[m.name].digests[rows].tolist() for m in training.modalities},
    }
    assert training.place.model
    training.place.model.write_json("training.json", trained_on)
    return {"calibration": marker.calibration.to_json(), "modalities": entries, **marker.fitted.details}


def stored_problems(model: Model) -> list[Stored]:
    """The problems that the model's method solved. Together they hold each modality once, in order."""
    modalities = [
        StoredModality(model.modality(entry["name"]), entry) for entry in model.record["modalities"]
    ]
    return [Stored(model.folder, model.record, modalities)]


def description(model: Model) -> Description:
    """What the model consists of, in its method's words."""
    return find_method(model.record["method"]).describe(stored_problems(model))


def summary(model: Model) -> dict[str, Any]:
    """What a user wants to know of a model."""
    record, modalities = model.record, {}
    for entry, level, facts in zip_longest(
        record["modalities"], record["calibration"]["levels"], description(model).by_modality
    ):
        grid = model.grids[entry["name"]]
        common = {"grid": grid and str(grid), "voxels": entry["voxels"], "uses_level": bool(level)}
        modalities[entry["name"]] = common | (facts or {})
    shown = ("method", "controls", "cases", "left_out", "c", "support", "preparation", "settings")
    return {"modalities": modalities} | {key: record[key] for key in shown if key in record}
