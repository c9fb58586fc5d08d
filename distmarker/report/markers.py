"""The part of a page that describes the trained markers and their brain maps."""

from collections.abc import Mapping
from typing import Any

from distmarker.markers.models import description
from distmarker.report.marker_methods import marker_methods, training_scans
from distmarker.report.part import Part, Picture, in_words, method_name, sentences
from distmarker.report.validation import scans_left_out
from distmarker.store.folder import Folder
from distmarker.store.model import Model
from distmarker.store.output import read_record


def _pictures(method: str, maps: Folder) -> list[dict[str, Any]]:
    """The cohort's maps. One subject's map is never shown."""
    return [
        {"method": method, "modality": name, "kind": kind, "picture": Picture.of(maps.read(f"{stem}.png"))}
        for name, stems in read_record(maps.url, "maps")["maps"].items()
        for kind, stem in stems.items()
        if kind in ("pattern", "tau")
    ]


def markers_part(models: Mapping[str, Model], maps: Mapping[str, Folder], validated: list[str]) -> Part:
    """From each method's model and its folder of maps. The `validated` methods are described already."""
    records = {method: model.record for method, model in models.items()}
    first = next(iter(records.values()))
    levels = {
        method: [
            m["name"] for m, used in zip(r["modalities"], r["calibration"]["levels"], strict=True) if used
        ]
        for method, r in records.items()
    }
    sizes = [f"{method_name(name)} with {description(model).size}" for name, model in models.items()]
    subject = "The final markers were" if len(models) > 1 else "The final marker was"
    trained = f"{subject} trained on {training_scans(first)}: {in_words(sizes)}."
    methods = sentences(
        marker_methods(
            {method: record["settings"] for method, record in records.items()},
            {each["name"]: each.get("kind") for each in first["modalities"]},
            [method for method, record in records.items() if record.get("fused")],
            validated,
        ),
        trained,
        maps and "Brain maps are activation patterns (Haufe et al. 2014).",
    )
    content = {
        "trained": trained,
        "target": first["settings"].get("target"),
        "levels": {method: names for method, names in levels.items() if names},
        "maps": [picture for method, folder in maps.items() for picture in _pictures(method, folder)],
    }
    return Part(
        "markers",
        "Brain maps" if maps else "Markers",
        methods,
        content,
        {f"Training {method_name(method)}": record["settings"] for method, record in records.items()},
        "" if validated else f"{trained} Accuracy on new subjects was not measured.",
        scans_left_out("Training", first),
    )
