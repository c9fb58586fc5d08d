"""The part of a page that describes the trained markers and their brain maps."""

from collections.abc import Mapping
from typing import Any

from distmarker.report.marker_methods import marker_methods
from distmarker.report.part import Part, Picture, in_words, method_name, sentences
from distmarker.report.validation import scans_left_out
from distmarker.store.folder import Folder
from distmarker.store.output import Record, read_record


def _pictures(method: str, maps: Folder) -> list[dict[str, Any]]:
    """The cohort's maps. One subject's map is never shown."""
    return [
        {"method": method, "modality": name, "kind": kind, "picture": Picture.of(maps.read(f"{stem}.png"))}
        for name, stems in read_record(maps.url, "maps")["maps"].items()
        for kind, stem in stems.items()
        if kind in ("pattern", "tau")
    ]


def _size(record: Record) -> str:
    if record["method"] == "mkl":
        return f"{record['support']:,} support vectors (C = {record['c']:.3g})"
    shapes = [each["ensemble"] for each in record["modalities"]]
    blocks = sum(shape["tessellations"] * shape["per_tessellation"] for shape in shapes)
    return f"{sum(each['learners'] for each in record['modalities']):,} autoencoders on {blocks:,} blocks"


def markers_part(models: Mapping[str, Record], maps: Mapping[str, Folder], validated: list[str]) -> Part:
    """From each method's record and its folder of maps. The `validated` methods are described already."""
    first = next(iter(models.values()))
    levels = {
        method: [
            m["name"] for m, used in zip(r["modalities"], r["calibration"]["levels"], strict=True) if used
        ]
        for method, r in models.items()
    }
    trained = (
        f"The final marker{'s were' if len(models) > 1 else ' was'} trained on {first['controls']:,} "
        f"{first['settings']['control']} and {first['cases']:,} {first['settings']['case']} scans: "
        f"{in_words(f'{method_name(method)} with {_size(record)}' for method, record in models.items())}."
    )
    methods = sentences(
        marker_methods({method: record["settings"] for method, record in models.items()}, validated),
        trained,
        maps and "Brain maps are activation patterns (Haufe et al. 2014).",
    )
    content = {
        "trained": trained,
        "levels": {method: names for method, names in levels.items() if names},
        "maps": [picture for method, folder in maps.items() for picture in _pictures(method, folder)],
    }
    return Part(
        "markers",
        "Brain maps" if maps else "Markers",
        methods,
        content,
        {f"Training {method_name(method)}": record["settings"] for method, record in models.items()},
        "" if validated else f"{trained} Accuracy on new subjects was not measured.",
        scans_left_out("Training", first),
    )
