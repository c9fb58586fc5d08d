"""The part of a page that says whom to enrol, and how many."""

from collections.abc import Mapping
from typing import Any

from distmarker.report.designs import curve_rows, designs
from distmarker.report.part import LeftOut, Part, Picture, in_words, sentences
from distmarker.settings.designs import find_design
from distmarker.settings.trials import Enrich
from distmarker.trials.effects import Effects
from distmarker.trials.protocol import protocols
from distmarker.trials.sizes import size_tables
from distmarker.trials.table_wording import (
    EXTRA_COLUMNS,
    cutoffs,
    describe_marker,
    describe_shares,
    extra_columns,
    weighted,
)
from distmarker.trials.wording import BASELINES, DIRECTION_SOURCES, describe_trial, duration, moment, whom


def _methods(effects: Effects, settings: Enrich, trial: str, source: str) -> str:
    markers = in_words(dict.fromkeys(head["marker"] for head in effects.headlines))
    chosen = any(head["direction_from"] != "fixed" for head in effects.headlines)
    among = f", in subjects with {in_words(settings.where)}" if settings.where else ""
    regressed = any(row.get("regression") for row in effects.curves)
    return sentences(
        f"Enrichment (Ithapu et al. 2015) was assessed for {markers} at baseline "
        f"({BASELINES[effects.baseline]}){among}.",
        source,
        settings.combine
        and "Combined markers were learned by ridge regression of the decline, in ten folds.",
        settings.composite and "Composite outcomes were weighted means of baseline z-scores.",
        settings.learn_weights and "Their weights were the most sensitive ones, learned out of fold.",
        find_design(settings.design).describe(settings, in_words(settings.outcomes))
        if effects.layout > 1
        else "Outcomes were measured as in release 0.2.0, which made this result. Run it again for today's "
        "methods.",
        regressed and "Decline that could be regression to the mean was not counted.",
        f"Sizes are for {trial}.",
        f"Intervals at a fixed cut-off are BCa intervals (Efron 1987) from {settings.resamples:,} bootstrap "
        f"samples of the subjects (seed {settings.seed}).",
        chosen
        and "The advised cut-off was chosen again in each sample and judged on the subjects outside it, and "
        "the lower bound of its reduction holds over all cut-offs at once.",
        "A gain counts as demonstrated only if the reduction's lower bound exceeds 1.",
    )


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
    sizes = size_tables(effects, settings)
    tables, curve_of = (
        {name: frame.to_dict("records") for name, frame in vars(sizes).items()},
        curve_rows(effects, sizes),
    )
    trial = (
        f"a trial of {duration(settings.horizon)} with {100 * settings.power:g}% power to detect "
        f"{100 * settings.slowing:g}% slowing ({describe_trial(settings, settings.design, own_loss=True)})"
    )
    pairs = []
    for row, head, check in zip(tables["summary"], effects.headlines, effects.checks, strict=True):
        curve = curve_of[row["marker"], row["outcome"]]
        bounds = next(own["bounds"] for own in curve if own["rule"] == row["rule"])
        shown = {"curve": curve, "bounds": bounds, "caption": describe_marker(head, check)}
        pairs.append(row | shown | {"extras": {name: EXTRA_COLUMNS[name] for name in extra_columns(curve)}})
    content = {
        "settings": settings,
        "trial": trial,
        "design": find_design(settings.design),
        "source": source,
        "sources": DIRECTION_SOURCES,
        "words": {own.__name__: own for own in (cutoffs, describe_shares, moment, weighted, whom)},
        "pairs": pairs,
        "protocols": protocols(effects, settings) if effects.layout > 1 else [],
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
