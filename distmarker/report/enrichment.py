"""The part of a page that says whom to enrol, and how many."""

from collections.abc import Mapping
from typing import Any

from distmarker.report.designs import designs
from distmarker.report.part import LeftOut, Part, Picture, Rows, in_words, sentences
from distmarker.settings.designs import find_design
from distmarker.settings.trials import Enrich
from distmarker.trials.effects import Effects
from distmarker.trials.sizes import size_tables
from distmarker.trials.wording import DIRECTION_SOURCES, describe_trial


def _methods(effects: Effects, settings: Enrich, trial: str, source: str) -> str:
    baseline = "time 0" if effects.baseline == "zero" else "each subject's first visit"
    return sentences(
        f"Enrichment (Ithapu et al. 2015) was assessed for {in_words(settings.marker)} at baseline "
        f"({baseline}){f', in subjects with {in_words(settings.where)}' if settings.where else ''}.",
        source,
        find_design(settings.design).describe(settings, in_words(settings.outcome)),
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
        "design": find_design(settings.design),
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
