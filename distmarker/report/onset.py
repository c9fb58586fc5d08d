"""The part of a page that describes the years-to-onset model."""

import re
from collections.abc import Mapping
from typing import Any

from distmarker.report.part import LeftOut, Part, Picture, in_words, sentences
from distmarker.store.folder import Folder

_FIGURES = {
    "predicted": "Each point is predicted by a model that never saw that subject. The nearer the "
    "diagonal, the better.",
    "relevance": "How far each feature moves the prediction, in the unit of what is predicted.",
    "components": "How the prediction changes along a feature. It is the sum of these curves.",
    "search": "The kernels tried, layer by layer. Higher is better.",
}


_CALIBRATION = (
    "Calibration: predicted risks of held-out subjects beside Kaplan–Meier's, in each quarter of them from "
    "the lowest risk up. On the diagonal, onset came as often as predicted."
)


def _with_interval(row: Mapping[str, Any], name: str) -> list[str]:
    return [f"{row[name]:.3f}", f"{row[f'{name}_low']:.3f} to {row[f'{name}_high']:.3f}"]


def comparison_table(record: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """The headings and rows of the held-out comparison, for the terminal and the page."""
    if not record.get("event"):
        return ["Approach", "R²", "95% interval", "RMSE", "Coverage", "BIC"], [
            [
                r["approach"],
                *_with_interval(r, "r2"),
                f"{r['rmse']:.4g}",
                f"{r['coverage']:.0%}",
                f"{r['bic']:.1f}",
            ]
            for r in record["comparison"]
        ]
    brier = f"Brier at {record['horizons'][0]:g}"
    return ["Approach", "C-index", "95% interval", brier, "95% interval", "Mean risk"], [
        [r["approach"], *_with_interval(r, "c_index"), *_with_interval(r, "brier"), f"{r['mean_risk']:.1%}"]
        for r in record["comparison"]
    ]


def model_facts(record: Mapping[str, Any]) -> list[str]:
    """What else shapes the predictions, a sentence each."""
    weights = sorted(record.get("weights", {}).items(), key=lambda pair: -pair[1])
    shares = [f"{weight:.0%} {kernel}" for kernel, weight in weights if weight]
    limits = zip(("below", "above"), record.get("bounds", ()), strict=False)
    bounds = [f"{side} {bound:g}" for side, bound in limits if bound is not None]
    facts = [
        len(weights) > 1 and f"Predictions are weighted: {'; '.join(shares)}.",
        bounds and f"No prediction or interval goes {' or '.join(bounds)} (--bounds).",
        record.get("sparse") and "The refit is a sparse variational one, and BIC uses its lower bound.",
    ]
    return [fact for fact in facts if isinstance(fact, str)]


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
        record.get("event")
        and f"Times without {record['event']} were censored ({record['rows'] - record['events']:,} rows), "
        "and time was transformed by powers learned from the training rows.",
        record.get("history") and "Each visit's features included the subject's rates of change up to it.",
        kernel,
        len(record.get("weights", ())) > 1 and "Several kernels' predictions were weighted on inner folds.",
        f"It was assessed on {held_out} (seed {settings['seed']}) that took no part in preparation, "
        "selection or search, beside fixed kernels"
        + " and Cox regression" * bool(record.get("event"))
        + " on the same rows.",
        record["grouped_by"] and f"Rows with the same {in_words(record['grouped_by'])} were never split.",
    )


def _unit(target: str) -> str:
    """The one unit of time that a column's name spells out."""
    named = {"days", "weeks", "months", "years"} & set(re.split(r"[\W_]+", target.casefold()))
    return named.pop() if len(named) == 1 else "in that column's unit"


def onset_part(record: Mapping[str, Any], folder: Folder) -> Part:
    """From a model's record, and the folder that holds its pictures."""
    target, unknown = record["target"], record["rows_without_target"]
    left_out = record.get("left_out", {f"with no {target}": unknown} if unknown else {})
    if record.get("event"):
        captions = _FIGURES | {"predicted": _CALIBRATION}
        finding = f"A model predicted {target}, allowing for censoring."
    else:
        captions, error = _FIGURES, record["comparison"][-1]["rmse"]
        finding = f"A model predicted {target} with a root-mean-square error of {error:.3g} {_unit(target)}."
    pictures = {name: (Picture.of(folder.read(f"{name}.png")), text) for name, text in captions.items()}
    return Part(
        "onset",
        "Onset model",
        _methods(record),
        {
            "record": record,
            "pictures": pictures,
            "table": comparison_table(record),
            "facts": model_facts(record),
        },
        {"Onset model": record["settings"]},
        f"{finding} {record['verdict']}",
        [LeftOut("Onset model", count, "rows", reason) for reason, count in left_out.items()],
    )
