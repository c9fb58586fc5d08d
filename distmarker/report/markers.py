"""The part of a page that describes the trained markers and their brain maps."""

from collections.abc import Mapping
from typing import Any

from distmarker.inputs.tables import read_table
from distmarker.markers.models import description
from distmarker.report.marker_methods import marker_methods, training_scans
from distmarker.report.part import Part, Picture, in_words, method_name, sentences
from distmarker.report.validation import scans_left_out
from distmarker.store.folder import Folder
from distmarker.store.model import Model
from distmarker.store.output import read_record

_MOST_REGIONS = 8
_UNTESTED = "The quarter of voxels that follow the marker most closely. It is no test, and no evidence."
_TEST = (
    "Brain maps show the voxels whose t against the target survived a permutation test, corrected over the "
    "brain by the largest statistic, with subjects exchanged whole and within sites (Winkler et al. 2014)."
)


def _shown(maps: Folder) -> list[dict[str, Any]]:
    """Each modality's finding, and its pictures by kind. One subject's map is never shown."""
    record = read_record(maps.url, "maps")
    # Format 1 made no test, and drew the strongest quarter of a pattern.
    findings = record.get("findings") or dict.fromkeys(record["maps"], _UNTESTED)
    kinds = ("significant" if "findings" in record else "pattern", "tau")
    listed = "regions.csv" in record["files"]
    regions = read_table(maps.address("regions.csv")).frame.to_dict("records") if listed else []
    shown = []
    for name, finding in findings.items():
        files = (f"{record['maps'].get(name, {}).get(kind)}.png" for kind in kinds)
        main, tau = (Picture.of(maps.read(file)) if file in record["files"] else None for file in files)
        own = [row for row in regions if row["modality"] == name and float(row["significant"])][
            :_MOST_REGIONS
        ]
        shown.append({"modality": name, "finding": finding, "picture": main, "tau": tau, "regions": own})
    return shown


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
    shown = {method: _shown(folder) for method, folder in maps.items()}
    methods = sentences(
        marker_methods(
            {method: record["settings"] for method, record in records.items()},
            {each["name"]: each.get("kind") for each in first["modalities"]},
            [method for method, record in records.items() if record.get("fused")],
            validated,
        ),
        trained,
        any(each["finding"] != _UNTESTED for own in shown.values() for each in own) and _TEST,
    )
    content = {
        "trained": trained,
        "target": first["settings"].get("target"),
        "levels": {method: names for method, names in levels.items() if names},
        "maps": shown,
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
