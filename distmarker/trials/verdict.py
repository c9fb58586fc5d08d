"""The advice for one marker and outcome, as a few sentences."""

import math
from collections.abc import Iterator

from distmarker.trials.advice import Advice
from distmarker.trials.design import Row
from distmarker.trials.rules.candidates import FEWEST
from distmarker.trials.wording import amount, count, factor, in_arm, share, whom


def _size(advice: Advice, row: Row) -> str:
    interval = f" (95% interval {count(row['n_low'])} to {count(row['n_high'])})" if row["n_high"] > 0 else ""
    return in_arm(row["n_per_arm"], advice.sizer.sizing) + interval


def _advice(advice: Advice, row: Row) -> Iterator[str]:
    rule, outcome = whom(advice.best.course["rule"]), row["outcome"]
    if row["demonstrated"]:
        instead = f" instead of {count(row['n_unenriched'])}" if row["n_unenriched"] > 0 else ""
        yield f"Enrol subjects with {rule}, {share(row['enrolled'])} of those screened."
        yield (
            f"A trial on {outcome} then needs about {_size(advice, row)}{instead}, and screens "
            f"{count(row['screened'])} candidates."
        )
    elif advice.best.demonstrated:
        yield f"No gain in cost from {row['marker']}: {rule} makes a trial on {outcome} smaller, but dearer."
    else:
        tried = rule if advice.is_fixed and row["searched"] else row["marker"]
        yield f"No demonstrated gain from {tried} for a trial on {outcome}."


def _reduction(advice: Advice, row: Row) -> Iterator[str]:
    needs = f"the {FEWEST} subjects, with varied outcomes, that"
    if not row["searched"] and advice.is_fixed:
        yield f"The rule keeps everyone, or not {needs} a test needs."
    elif not row["searched"]:
        yield f"No cut-off keeps {needs} a choice needs."
    elif row["n_unenriched"] > 0:
        choice = "cut-off" if row["direction"] in ("low", "high") else "rule"
        learning = "learning the score and for " * (row["direction_from"] == "combined")
        lead = f"Corrected for {learning}the choice of {choice}"
        yield (
            f"{'With the rule fixed in advance' if advice.is_fixed else lead}, the reduction is "
            f"{factor(row['reduction'])} (95% interval {factor(row['reduction_low'])} to "
            f"{factor(row['reduction_high'])})."
        )


def _without_gain(advice: Advice, row: Row) -> Iterator[str]:
    if row["demonstrated"]:
        return
    if advice.advised is not advice.everyone:
        needs = f"needs {_size(advice, row)}" if row["n_per_arm"] > 0 else "has no decline to slow"
        plain = f", against {count(row['n_unenriched'])} for everyone" if row["n_unenriched"] > 0 else ""
        yield f"The rule keeps {share(row['enrolled'])}, and {needs}{plain}."
    elif row["n_unenriched"] > 0:
        passing = f"the {share(row['enrolled'])} who meet the entry criteria"
        yield f"Enrolling {'everyone' if row['enrolled'] == 1 else passing} needs {_size(advice, row)}."


def _loss(advice: Advice, row: Row) -> Iterator[str]:
    if not row["n_per_arm"] > 0 or "lost" not in row:
        return
    sizer, trial, everyone = advice.sizer, advice.sizer.sizing, advice.everyone
    given = 1 - trial.retention[-1] if trial.retention else trial.dropout
    own = f"the {share(row['lost'])} of such subjects who were lost in this cohort"
    allowed = f"That size allows for {f'{share(given)} dropout' if given else 'no loss'}"
    if not row["lost"]:
        yield f"{allowed}; none of these subjects was lost in this cohort."
    elif sizer.design.counts_loss and given is None:
        yield f"That size allows for {own}."
    else:
        plain = sizer.beside(everyone.effect, everyone.course)["n_own_loss"]
        against = f", against {count(plain)} for everyone" * (advice.advised is not everyone and plain > 0)
        gone = " That loss undoes the gain." * (row["demonstrated"] and row["n_own_loss"] >= plain)
        yield f"{allowed}. Allowing for {own}, it is {count(row['n_own_loss'])}{against}.{gone}"


def _regression(advice: Advice, row: Row) -> Iterator[str]:
    advised, of_all = advice.advised, advice.everyone.course.get("regression", 0)
    if taken := advised.course.get("regression"):
        part = (
            f"Of these subjects' decline, {amount(taken)}" if advised.effect > 0 else "All of their decline"
        )
        yield f"{part} may be regression to the mean, which no treatment slows, so it is not counted."
    elif not row["demonstrated"] and (
        row["regresses"] or any(course.get("regression", 0) > of_all for course in advice.courses)
    ):
        yield (
            "Those who start best fall back by regression to the mean, which no treatment slows, so that "
            "fall is not counted."
        )


def _cost(advice: Advice, row: Row) -> Iterator[str]:
    if "cost" in row and row["demonstrated"] and row["cost"] > (plain := advice.everyone.sizes["cost"]):
        cheapest = advice.cheapest
        enrols = whom(cheapest.course["rule"]) or "everyone"
        yield (
            f"But it costs {count(row['cost'])}, more than the {count(plain)} of enrolling everyone. The "
            f"cheapest trial, at {count(cheapest.sizes['cost'])}, enrols {enrols}; --objective cost advises "
            "it."
        )


def _strategy(advice: Advice, row: Row) -> Iterator[str]:
    trial = advice.sizer.sizing
    if advice.sizer.analysis.adjust_marker:
        return
    if row["strategy"] == "adjust":
        better = "cheaper" if trial.objective == "cost" else "smaller"
        size = in_arm(row["n_adjusted"], trial)
        yield f"A trial that enrols everyone and adjusts for the marker is {better}, with {size}."
    elif row["strategy"] == "both":
        yield f"Adjusting for the marker as well as excluding by it needs {in_arm(row['n_both'], trial)}."


def _doubt(advice: Advice, row: Row) -> Iterator[str]:
    if math.isnan(row["n_unenriched"]):
        beyond = " beyond that" * bool(advice.everyone.course.get("regression"))
        yield f"The whole sample does not decline{beyond}, so an unenriched trial has no size."
    elif row["change_uncertain"]:
        yield (
            "The whole sample's mean change cannot be told from zero, so the upper bounds on its size "
            "and on the reduction are infinite."
        )


def verdict(advice: Advice, row: Row) -> str:
    """The statement in a `row` of the summary."""
    parts = (_advice, _reduction, _without_gain, _loss, _cost, _strategy, _regression, _doubt)
    return " ".join(sentence for part in parts for sentence in part(advice, row))
