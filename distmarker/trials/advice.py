"""Which trial to run: the rule to enrol by, if any gain is demonstrated, and whether to adjust instead."""

import math
from dataclasses import dataclass
from functools import cached_property

from distmarker.settings.conditions import Condition, conditions
from distmarker.trials.design import Row
from distmarker.trials.power import whole
from distmarker.trials.rules.rule import Rule, Score
from distmarker.trials.sizer import Sizer

_ADJUSTING_SHOWN = 0.01
"""The p-value below which a marker is taken to explain some of the variance."""


@dataclass(frozen=True)
class Option:
    """One trial on offer: a subgroup's course, and what to expect of it once the choice is allowed for."""

    course: Row
    effect: float
    effect_low: float
    reduction: float
    reduction_low: float
    reduction_high: float
    sizes: Row
    demonstrated: bool = False


class Advice:
    """For one marker and outcome, from its saved headline and the courses of its curve."""

    def __init__(self, sizer: Sizer, head: Row, courses: list[Row]) -> None:
        self.sizer, self.head, self.is_fixed = sizer, head, head["direction_from"] == "fixed"
        self.everyone = self._unjudged(courses[0], 1.0 if courses[0]["effect"] > 0 else math.nan)
        self.options = [self._option(saved, courses[saved["row"]]) for saved in head["options"]]
        self.courses = courses

    def _unjudged(self, course: Row, reduction: float) -> Option:
        sizes = self.sizer.enrolment(course["effect"], course)
        return Option(course, course["effect"], course["effect_low"], reduction, 0.0, math.inf, sizes)

    def _option(self, saved: Row, course: Row) -> Option:
        sizer, all_ = self.sizer, self.everyone.course
        by_loss = all_["inflation"] / course["inflation"] if sizer.effects.layout > 1 else 1
        ends = ("ratio", "ratio_low", "ratio_high")
        estimate, low, high = (sizer.reduction(all_["effect"], saved[end]) * by_loss for end in ends)
        least = course["effect_low"] if self.is_fixed else saved["effect_low"]
        sizes = sizer.enrolment(saved["effect"], course)
        shown = low > 1 and not saved.get("barred") and math.isfinite(sizes["n_per_arm"])
        return Option(course, saved["effect"], least, estimate, low, high, sizes, shown)

    @cached_property
    def best(self) -> Option:
        """The rule whose reduction is reported: the one with the smallest trial, or with the cheapest."""
        if self.is_fixed and not self.options:
            return self._unjudged(self.courses[-1], math.nan)
        if not (shown := [option for option in self.options if option.demonstrated]):
            return self.options[0] if self.options else self.everyone
        if self.sizer.sizing.objective == "cost":
            return min(shown, key=lambda option: option.sizes["cost"])
        return min(shown, key=lambda option: self.sizer.size(option.effect, option.course))

    @cached_property
    def cheapest(self) -> Option:
        """Of everyone and the demonstrated rules. It needs prices."""
        offered = [self.everyone, *(option for option in self.options if option.demonstrated)]
        return min(offered, key=lambda option: _or_infinite(option.sizes["cost"]))

    @property
    def demonstrated(self) -> bool:
        """Whether exclusion by `best` is advised."""
        dearer = self.sizer.sizing.objective == "cost" and self.cheapest is self.everyone
        return self.best.demonstrated and not dearer

    @property
    def advised(self) -> Option:
        """The trial whose sizes are reported. A rule that was fixed in advance is reported either way."""
        return self.best if self.demonstrated or self.is_fixed else self.everyone

    @property
    def apparent(self) -> Row:
        """The course that looks best, with no allowance for the choice."""
        best, all_ = self.best.course, self.everyone.course
        return best if self.is_fixed or self.best.demonstrated or best["effect"] > all_["effect"] else all_

    @property
    def regresses(self) -> bool:
        """Whether regression to the mean was held against the rules on show."""
        barred = any(saved.get("barred") for saved in self.head["options"])
        return barred or any(
            course.get("regression", 0) > 0 for course in (self.best.course, self.advised.course)
        )

    def interval(self) -> Row:
        """Of the advised size."""
        advised = self.advised
        if not advised.effect > 0:
            return {"n_low": math.nan, "n_high": math.nan}
        ends = {"n_low": max(advised.course["effect_high"], advised.effect), "n_high": advised.effect_low}
        return {name: whole(self.sizer.size(effect, advised.course)) for name, effect in ends.items()}

    def _adjusting(self, option: Option) -> Row:
        effect = option.effect / math.sqrt(1 - option.course["explained"])
        return self.sizer.enrolment(effect, option.course, adjusts=True)

    def strategy(self) -> Row:
        """The best of enrolling everyone, excluding by the marker, adjusting for it, and both."""
        trials = {"everyone": self.everyone.sizes} | (
            {"exclude": self.best.sizes} if self.best.demonstrated else {}
        )
        found: Row = {}
        if "explained" in self.everyone.course:
            adjusted = {"adjust": self.everyone} | ({"both": self.best} if self.best.demonstrated else {})
            sizes = {name: self._adjusting(option) for name, option in adjusted.items()}
            trials |= {
                name: sizes[name]
                for name, own in adjusted.items()
                if own.course["explained_p"] < _ADJUSTING_SHOWN
            }
            found = {
                "n_adjusted": sizes["adjust"]["n_per_arm"],
                "n_both": sizes.get("both", {}).get("n_per_arm", math.nan),
            }
        by = "cost" if self.sizer.sizing.objective == "cost" else "n_per_arm"
        name = min(trials, key=lambda name: _or_infinite(trials[name][by]))
        if self.sizer.analysis.adjust_marker:
            name = {"everyone": "adjust", "exclude": "both"}.get(name, name)
        return {"strategy": name} | found

    def rule(self) -> Rule | None:
        """The advised rule, or else the best that was tried; None if no subgroup was large enough."""
        if not (bounds := tuple(Condition(*own) for own in self.best.course["rule"])):
            return None
        scores = {name: Score(**score) for name, score in self.head["scores"].items()}
        where = tuple(conditions(self.sizer.analysis.where))
        return Rule(self.head["marker"], bounds, scores, where, self.head["outcome"], self.demonstrated)


def _or_infinite(value: float) -> float:
    return math.inf if math.isnan(value) else value


def advise(sizer: Sizer) -> list[Advice]:
    """For each marker and outcome."""
    courses: dict[tuple[str, str], list[Row]] = {}
    for row in sizer.effects.curves:
        courses.setdefault((row["marker"], row["outcome"]), []).append(sizer.course(row))
    return [Advice(sizer, head, courses[head["marker"], head["outcome"]]) for head in sizer.effects.headlines]
