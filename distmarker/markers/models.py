"""Puts a fitted marker into a model's folder and record, and finds its pieces there again."""

import logging
from itertools import zip_longest
from typing import Any

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.fitting import Marker, Training
from distmarker.markers.method import Description, Stored, StoredModality, find_method
from distmarker.markers.preparation.kinds import Kind
from distmarker.markers.preparation.prepare import save_preparation
from distmarker.markers.skill import lacks_skill, measure_skill
from distmarker.settings.markers import ESTIMATOR_COLUMNS
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Folder
from distmarker.store.model import Model, cohort_address

log = logging.getLogger("distmarker")
_NOTICES = {
    Kind.SPARSE: "%s holds sparse maps: each is scaled to one length, and its volume is kept as a feature.",
    Kind.FEATURES: "%s holds features: each is standardised, and its gaps are filled with its training mean.",
    Kind.CONNECTOME: "%s holds correlation matrices: each is replaced by its square root.",
}


def _record(entries: list[dict[str, Any]], marker: Marker) -> dict[str, Any]:
    """A problem of all the modalities has its details at the top, and any other has them in its modality."""
    for entry, details in zip(
        entries, (each for one in marker.solved for each in one.by_modality), strict=False
    ):
        entry |= details
    record = {"calibration": marker.calibration.to_json(), "modalities": entries}
    if len(marker.solved) == 1:
        return record | marker.solved[0].details
    held_out = np.column_stack([each.held_out for each in marker.solved if each.held_out is not None])
    for entry, solved, share in zip(entries, marker.solved, marker.calibration.shares(held_out), strict=True):
        entry |= solved.details | {"weight": round(float(share), 3)}
    weights = ", ".join(f"{entry['name']} {entry['weight']:.0%}" for entry in entries)
    log.info("Weights of the modalities, by their out-of-fold worth: %s.", weights)
    return record | {"fused": True}


def save_marker(
    runner: Runner, cohort: Cohort, training: Training, marker: Marker, home: Folder
) -> dict[str, Any]:
    """Store what the method has not, and return its part of the record. The model will lie at `home`."""
    split, entries = training.split, []
    for number, modality in enumerate(training.modalities):
        folder = training.place_of(number).model
        assert folder
        entries.append(save_preparation(runner, modality, split, folder))
        if notice := _NOTICES.get(modality.recipe.kind):
            log.info(notice, modality.name)
        elif modality.level_feature:
            log.info("The overall level of %s follows the target, so the marker uses it.", modality.name)
    rows = split.rows[split.training]
    trained_on: dict[str, Any] = {
        "subjects": cohort.subjects[rows].tolist(),
        "sessions": cohort.sessions[rows].tolist(),
        "digests": {m.name: cohort.modalities[m.name].digests[rows].tolist() for m in training.modalities},
    }
    if any(modality.grid or modality.features for modality in training.modalities):  # For `maps`.
        added = cohort.table.filter(ESTIMATOR_COLUMNS).iloc[rows].to_dict("list")
        trained_on |= {"cohort": cohort.folder and cohort_address(home, cohort.folder), "columns": added}
    assert training.place.model
    training.place.model.write_json("training.json", trained_on)
    record = _record(entries, marker) | {"skill": measure_skill(training, marker)}
    if lacks_skill(record):
        log.warning(
            "On training subjects that it had not seen, this marker did no better than chance%s.",
            " within sites" * bool(split.training_sites.any()),
        )
    return record


def harmonised_sites(model: Model) -> list[str]:
    """The sites whose effects the model removes; none if it does not harmonise."""
    saved = next(filter(None, (entry.get("harmonised") for entry in model.record["modalities"])), None)
    return [site["name"] for site in saved["sites"]] if saved else []


def stored_problems(model: Model) -> list[Stored]:
    """The problems that the model's method solved. Together they hold each modality once, in order."""
    modalities = [
        StoredModality(model.modality(entry["name"]), entry) for entry in model.record["modalities"]
    ]
    if model.record.get("fused"):
        return [Stored(modality.folder, modality.details, [modality]) for modality in modalities]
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
        modalities[entry["name"]] = (
            common | (facts or {}) | {key: entry[key] for key in ("kind", "weight") if key in entry}
        )
    shown = ("method", "controls", "cases", "scans", "left_out", "c", "support", "preparation", "settings")
    sites = {"harmonised_sites": names} if (names := harmonised_sites(model)) else {}
    return {"modalities": modalities, **sites} | {key: record[key] for key in shown if key in record}
