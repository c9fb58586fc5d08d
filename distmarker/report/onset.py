"""The part of a page that describes the years-to-onset model."""

from collections.abc import Mapping
from typing import Any

from distmarker.report.part import LeftOut, Part, Picture, in_words, sentences
from distmarker.store.folder import Folder

_FIGURES = {
    "predicted": "Each point is predicted by a model that never saw that subject.",
    "relevance": "How far each feature moves the prediction.",
    "components": "The model's additive terms.",
    "search": "The kernels tried, layer by layer. Higher is better.",
}


def _methods(record: Mapping[str, Any]) -> str:
    settings, features = record["settings"], record["features"]
    kernel = (
        f"Its kernel was given as {settings['kernel']}."
        if settings["kernel"]
        else f"Its kernel came from a greedy search of {record['candidates']:,} sums and products of base "
        "kernels, ranked by BIC and held-out explained variance (after Canas et al. 2018)."
    )
    held_out = (
        "one held-out fifth" if settings["selection"] == "split" else f"{settings['folds']} held-out folds"
    )
    return sentences(
        f"A Gaussian process predicted {record['target']} from {len(record['selected'])} of {len(features)} "
        f"features, in {record['rows']:,} rows"
        + (f" with {in_words(settings['where'])}." if settings["where"] else "."),
        settings["adjust"] and f"Features were adjusted for {in_words(settings['adjust'])}.",
        kernel,
        f"It was assessed on {held_out} (seed {settings['seed']}) that took no part in preparation, "
        "selection or search, beside fixed kernels on the same rows.",
        record["grouped_by"] and f"Rows with the same {in_words(record['grouped_by'])} were never split.",
    )


def onset_part(record: Mapping[str, Any], folder: Folder) -> Part:
    """From a model's record, and the folder that holds its pictures."""
    error, target, unknown = record["comparison"][-1]["rmse"], record["target"], record["rows_without_target"]
    pictures = {name: (Picture.of(folder.read(f"{name}.png")), text) for name, text in _FIGURES.items()}
    return Part(
        "onset",
        "Onset model",
        _methods(record),
        {"record": record, "pictures": pictures},
        {"Onset model": record["settings"]},
        f"A model predicted {target} with a root-mean-square error of {error:.3g}. {record['verdict']}",
        [LeftOut("Onset model", unknown, "rows", f"with no {target}")] if unknown else [],
    )
