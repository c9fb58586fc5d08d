"""Which of an earlier result's rules a new cohort tests, and what the test cannot say."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from distmarker.settings.analysis import Analysis
from distmarker.settings.conditions import conditions
from distmarker.trials.rules.rule import Rule, as_text


def to_confirm(rules: Sequence[Rule], analysis: Analysis) -> list[Rule]:
    """The advised rules, or else the best that were tried; those found on these outcomes, if any were."""
    outcomes = {name.casefold() for name in analysis.outcomes}
    rules = [rule for rule in rules if rule.outcome.casefold() in outcomes] or rules
    rules = [rule for rule in rules if rule.advised] or rules
    markers = [rule.marker for rule in rules]
    return [
        replace(r, marker=f"{r.marker} for {r.outcome}") if markers.count(r.marker) > 1 else r for r in rules
    ]


def cautions(rules: Sequence[Rule], analysis: Analysis, *, overlap_checked: bool) -> Iterator[str]:
    """Notes for the result."""
    if not overlap_checked:
        yield (
            "The rule comes with no list of its subjects, so overlap with this cohort was not checked. Any "
            "subjects in whom it was found make the gain look larger than it is."
        )
    if not rules[0].advised:
        yield "The earlier result demonstrated no gain. Its best rule is tested here all the same."
    if dropped := [own for own in rules[0].where if own.is_bound and own not in conditions(analysis.where)]:
        yield f"The rule was found among subjects with {as_text(dropped)}, which --where does not ask here."
    if len(rules) > 1:
        yield f"Each interval holds for its own rule, but not for picking the best of these {len(rules)}."
