"""Which of an enrichment's rules is locked, and which of its criteria a candidate can be asked."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from distmarker.errors import UserError, unknown
from distmarker.inputs.column_names import Role, is_named
from distmarker.inputs.table_text import name_key
from distmarker.trials.advice import Advice
from distmarker.trials.rules.rule import Rule, columns_of

log = logging.getLogger("distmarker")
_FLAGS_OF_SCORES = ("in_training", "out_of_fold", "atypical", "unlikeness", "harmonised")


class NoRuleError(UserError):
    """The enrichment advises enrolling everyone."""


def spelt_as(name: str, known: Collection[str], what: str, where: str = "The enrichment") -> str:
    """The one of the `known` names that a user means."""
    for option in known:
        if name_key(option) == name_key(name):
            return option
    raise unknown(what, name, known, where)


def _with(advice: Sequence[Advice], key: str, name: str) -> list[Advice]:
    name = spelt_as(name, [own.head[key] for own in advice], key)
    return [own for own in advice if own.head[key] == name]


def _reads(advice: Advice) -> list[str]:
    rule = advice.rule()
    return rule.columns if rule else [advice.head["marker"]]


def choose(
    advice: Sequence[Advice], marker: str | None, outcome: str | None, modelled: Collection[str]
) -> Advice:
    """A rule that was fixed in advance, or else the demonstrated one with the smallest or cheapest trial.

    It is for the first outcome unless one is named, since no interval allows for picking the best outcome.
    Unless a marker is named, it is among those that use the most of the `modelled` markers.
    """
    advice = _with(advice, "outcome", outcome or advice[0].head["outcome"])
    columns = [column for own in advice for column in _reads(own)]
    given = {spelt_as(name, columns, "marker", f"--model {name}: the enrichment") for name in modelled}
    if marker:
        advice = _with(advice, "marker", marker)
    elif given:
        advice = [own for own in advice if given & set(_reads(own))]
    if not (offered := [own for own in advice if own.rule() and (own.is_fixed or own.demonstrated)]):
        tried = next(filter(None, (own.rule() for own in advice)), None)
        example = (
            " ".join(f"--rule '{bound}'" for bound in tried.bounds) if tried and not tried.scores else ""
        )
        raise NoRuleError(
            f"No gain was demonstrated on {advice[0].head['outcome']} with "
            f"{' or '.join(own.head['marker'] for own in advice)}, so the advice is to enrol everyone, "
            "and there is no rule to lock. To lock one all the same, fix it with "
            f"enrich {example or '--rule-from'}, and lock that result."
        )
    by = "cost" if offered[0].sizer.sizing.objective == "cost" else "n_per_arm"
    return min(
        offered, key=lambda own: (not own.is_fixed, -len(given & set(_reads(own))), own.advised.sizes[by])
    )


def _why_not_asked(column: str, known: Mapping[str, Any], id_column: str | None) -> str:
    names_people = is_named(column, Role.PERSON, Role.ID, Role.FAMILY, Role.ROW_NUMBER) or known.get(
        "names_people"
    )
    if names_people or name_key(column) == name_key(id_column or ""):
        return "it names subjects"
    if (name_key(column) in _FLAGS_OF_SCORES and known.get("scored", True)) or is_named(column, Role.SESSION):
        return "it only picked the rows to analyse"
    return "an arm is assigned after screening" if is_named(column, Role.ARM) else ""


def for_candidates(
    rule: Rule, columns: Mapping[str, Mapping[str, Any]], drop: Sequence[str], id_column: str | None
) -> Rule:
    """The rule without those entries of `--where` that only picked the subjects to analyse."""
    asked = columns_of(rule.where)
    dropped = {spelt_as(name, asked, "column", "--drop: the enrichment's --where") for name in drop}
    for column in asked:
        if why := _why_not_asked(column, columns.get(column, {}), id_column):
            log.info("The condition on %s is no part of the rule, since %s.", column, why)
            dropped.add(column)
    return replace(rule, where=tuple(own for own in rule.where if own.column not in dropped))
