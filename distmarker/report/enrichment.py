"""The part of a page that says whom to enrol, and how many."""

from collections.abc import Mapping
from typing import Any

from distmarker.report.part import LeftOut, Part, in_words, sentences
from distmarker.report.states import lookup, page_states
from distmarker.settings.designs import find_design
from distmarker.settings.trials import Enrich
from distmarker.trials.effects import Effects
from distmarker.trials.protocol import protocols
from distmarker.trials.table_wording import cutoffs, describe_ratio, describe_shares, weighted
from distmarker.trials.wording import BASELINES, DIRECTION_SOURCES, moment, whom


def _methods(effects: Effects, settings: Enrich, source: str) -> str:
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


def enrichment_part(record: Mapping[str, Any], effects: Effects, source: str = "") -> Part:
    """From an enrichment's record and effects. `source` says where its markers came from."""
    settings = Enrich.without_ignored(record["settings"])
    states = page_states(effects, settings)
    words = cutoffs, describe_ratio, describe_shares, moment, weighted, whom
    content = {
        "settings": settings,
        "design": find_design(settings.design),
        "arm": "Per arm" if settings.allocation == 1 else "Controls",
        "prices": ""
        if settings.cost_screen is None
        else f"{settings.cost_screen:,.15g} a screen and {settings.cost_participant:,.15g} a participant",
        "source": source,
        "sources": DIRECTION_SOURCES,
        "words": {own.__name__: own for own in words},
        "protocols": protocols(effects, settings) if effects.layout > 1 else [],
        "effects": effects,
        "states": states,
        "as_run": states[settings.slowing, settings.power],
        "lookups": [lookup(effects, state) for state in states.values()],
    }
    return Part(
        "enrichment",
        "Enrichment",
        _methods(effects, settings, source),
        content,
        {"Enrichment, as it was run": record["settings"]},
        left_out=_left_out(effects),
    )
