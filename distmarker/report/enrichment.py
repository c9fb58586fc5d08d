"""The part of a page that says whom to enrol, and how many."""

from collections.abc import Mapping
from typing import Any

from distmarker.report.designs import designs
from distmarker.report.part import LeftOut, Part, Picture, Rows, in_words, sentences
from distmarker.settings.trials import Enrich
from distmarker.trials.effects import Effects
from distmarker.trials.sizes import size_tables
from distmarker.trials.wording import DIRECTION_SOURCES, describe_trial


def _measured(settings: Enrich) -> str:
    outcomes, horizon = in_words(settings.outcome), f"month {settings.horizon:g}"
    if settings.design == "slope":
        return (
            f"Slopes of {outcomes} came from a mixed model of all visits, for a trial with a visit every "
            f"{settings.visit_every:g} months up to {horizon} (Ard and Edland 2011)."
        )
    if settings.design == "conversion":
        return f"The outcome was conversion ({in_words(settings.event or settings.outcome)}) by {horizon}."
    return sentences(
        f"Change in {outcomes} was taken at the visit nearest {horizon}, within {settings.window:g} months.",
        settings.adjust_marker and "It was adjusted for the marker as well as for baseline.",
        settings.variance == "paper" and "Its variance was the mean of those at the start and at the end.",
    )


def _methods(effects: Effects, settings: Enrich, trial: str, source: str) -> str:
    baseline = "time 0" if effects.baseline == "zero" else "each subject's first visit"
    return sentences(
        f"Enrichment (Ithapu et al. 2015) was assessed for {in_words(settings.marker)} at baseline "
        f"({baseline}){f', in subjects with {in_words(settings.where)}' if settings.where else ''}.",
        source,
        _measured(settings),
        f"Sizes are for {trial}.",
        f"Intervals at a fixed cut-off are BCa intervals (Efron 1987) from {settings.resamples:,} bootstrap "
        f"samples of the subjects (seed {settings.seed}). The advised cut-off was chosen again in each "
        "sample and judged on the subjects outside it, and the lower bound of its reduction holds over all "
        "cut-offs at once. A gain counts as demonstrated only if that bound exceeds 1.",
    )


def _of(rows: Rows, **wanted: str) -> Rows:
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]


def _left_out(effects: Effects) -> list[LeftOut]:
    """A count that every outcome shares is given once."""
    outcomes: dict[tuple[int, str], list[str]] = {}
    for row in effects.exclusions:
        outcomes.setdefault((row["subjects"], row["reason"]), []).append(row["outcome"])
    return [
        LeftOut(f"Trial sizes ({', '.join(names)})", number, "subjects", reason)
        for (number, reason), names in outcomes.items()
    ]


def enrichment_part(record: Mapping[str, Any], effects: Effects, curves: bytes, source: str = "") -> Part:
    """From an enrichment's record, effects and picture. `source` says where its markers came from."""
    settings = Enrich.without_ignored(record["settings"])
    tables = {name: frame.to_dict("records") for name, frame in vars(size_tables(effects, settings)).items()}
    trial = (
        f"a {settings.horizon:g}-month trial with {100 * settings.power:g}% power to detect "
        f"{100 * settings.slowing:g}% slowing ({describe_trial(settings, settings.design)})"
    )
    pairs = []
    for row in tables["summary"]:
        key = {"marker": row["marker"], "outcome": row["outcome"]}
        pairs.append(
            row | {"curve": _of(tables["enrichment"], **key), "check": _of(effects.checks, **key)[0]}
        )
    content = {
        "settings": settings,
        "trial": trial,
        "source": source,
        "sources": DIRECTION_SOURCES,
        "pairs": pairs,
        "effects": effects,
        "windows": tables["windows"],
        "ratios": [row for row in tables["ratios"] if row["share"] == 0.5],
        "curves": Picture.of(curves),
        "designs": designs(effects, settings),
    }
    return Part(
        "enrichment",
        "Enrichment",
        _methods(effects, settings, trial, source),
        content,
        {"Enrichment": record["settings"]},
        left_out=_left_out(effects),
    )
