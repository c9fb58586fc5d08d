"""The settings of `enrich` that its resampling depends on."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from distmarker.settings.base import Seed, Settings
from distmarker.settings.column_sets import column_sets, weighted_columns
from distmarker.settings.conditions import Condition, Conditions, conditions
from distmarker.settings.designs import DesignName, find_design, refuse_others_options
from distmarker.settings.durations import Months


def pairs(texts: list[str]) -> list[tuple[str, str]]:
    """Each entry's name and value."""
    return [(condition.column, condition.value) for condition in conditions(texts)]


def given(entries: list[str], name: str) -> list[str]:
    """The values that NAME=VALUE `entries` give to a column."""
    return [value for column, value in pairs(entries) if column.casefold() == name.casefold()]


class Analysis(Settings):
    """How effects are measured from markers and visits."""

    outcome: list[str] = Field([], description="Column of an outcome in the visits. Repeatable.")
    composite: list[str] = Field(
        [],
        description="NAME=COLUMN,COLUMN: an outcome that is the mean of z-scores. COLUMN:2 doubles a weight.",
    )
    learn_weights: bool = Field(
        False, description="Give composites their most sensitive weights, out of fold."
    )
    time: str = Field(
        description="Column of visit times (numbers, visit codes or dates), or of the time to an event."
    )
    time_unit: Literal["days", "weeks", "months", "years"] | None = Field(
        None, description="Unit of the time column, if it holds numbers."
    )
    horizon: Months = Field(gt=0, description="The trial's length in months, or with a unit, as in 24w.")
    window: Months | None = Field(
        None,
        ge=0,
        description="Months that the last visit may lie from the horizon. Default: a quarter of the horizon, "
        "at most 6, and at most halfway to the next visit.",
    )
    id: str | None = Field(None, description="Column of subject IDs. Default: the one that plainly is.")
    marker: list[str] = Field([], description="Column of a marker. Repeatable. Default: score.")
    pairs: bool = Field(False, description="Also search for the best rule on two of the markers at once.")
    combine: list[str] = Field([], description="NAME=COLUMN,COLUMN: learn one marker that predicts decline.")
    rule: Conditions[list[str]] = Field(
        [], description="A bound of a rule fixed in advance, such as 'x>=2'. Repeatable."
    )
    rule_from: str | None = Field(
        None, description="An earlier result, whose rule is confirmed in other subjects."
    )
    where: Conditions[list[str]] = Field(
        [],
        description="At baseline. COLUMN=VALUE picks the population; a bound such as 'MMSE>=24' screens it.",
    )
    worse: list[str] = Field(
        [],
        description="OUTCOME=up or OUTCOME=down. Default: a known scale's, or the sample's if it is clear.",
    )
    keep: list[str] = Field(
        [],
        description="MARKER=low, high or middle: whom to enrol. Default: low for score, "
        "the impaired end for an outcome's own baseline, else learned.",
    )
    missing: list[str] = Field([], description="COLUMN=CODE,CODE that mean missing, such as MMSE=-4,-1.")
    baseline: Literal["auto", "zero", "first"] = Field(
        "auto", description="Whether baseline is time 0 or each subject's first visit."
    )
    baseline_session: str | None = Field(
        None, description="The session whose score is the baseline one, where scores have several."
    )
    design: DesignName = "change"
    adjust_marker: bool = Field(False, description="Ancova and mmrm: adjust for the marker as well.")
    event: Conditions[list[str]] = Field(
        [],
        description="Conversion and survival: OUTCOME=VALUE, or a bound such as 'CDR>=1', that counts as "
        "converted. Default: 1 in a 0/1 column.",
    )
    visit_every: Months = Field(6.0, ge=0.25, description="Months between the planned trial's visits.")
    variance: Literal["change", "paper"] = Field(
        "change", description="Variance of the change, or the paper's mean of those at start and end."
    )
    resamples: int = Field(2000, ge=200, le=100_000, description="Bootstrap samples of the subjects.")
    seed: Seed = 0

    @field_validator("worse", "keep")
    @classmethod
    def _are_pairs(cls, texts: list[str]) -> list[str]:
        if any("=" not in text or Condition.parse(text).operator != "=" for text in texts):
            raise ValueError("each entry must read NAME=VALUE")
        return texts

    @property
    def composites(self) -> dict[str, dict[str, float]]:
        """Each composite's columns and their weights."""
        return {
            name: weighted_columns(name, own)
            for name, own in column_sets(self.composite, "--composite").items()
        }

    @property
    def combinations(self) -> dict[str, list[str]]:
        """Each learned marker's columns."""
        return column_sets(self.combine, "--combine")

    @property
    def outcomes(self) -> list[str]:
        """The columns and the composites, each once."""
        composites = {name.casefold(): name for name in self.composites}
        return list(
            dict.fromkeys([*(composites.get(o.casefold(), o) for o in self.outcome), *self.composites])
        )

    @property
    def outcome_columns(self) -> list[str]:
        """The columns of the visits that the outcomes are made of."""
        return [column for name in self.outcomes for column in self.composites.get(name, [name])]

    @property
    def markers(self) -> list[str]:
        """The columns to cut."""
        learned = {name.casefold() for name in self.combinations}
        named = [name for name in self.marker if name.casefold() not in learned]
        return named or ([] if self.combine or self.rule or self.rule_from else ["score"])

    @property
    def reads(self) -> list[str]:
        """Every column that a rule may use at baseline."""
        combined = [column for own in self.combinations.values() for column in own]
        return list(
            dict.fromkeys([*self.markers, *combined, *(bound.column for bound in conditions(self.rule))])
        )

    @model_validator(mode="after")
    def _names_what_it_uses(self) -> Self:
        if not self.outcomes:
            raise ValueError("Give an --outcome, or a --composite of several.")
        if self.time.casefold() in map(str.casefold, self.outcome_columns):
            raise ValueError(f"{self.time} is the --time, and cannot be an --outcome too.")
        for flag, texts, kind, names, allowed in [
            ("--worse", self.worse, "--outcome", [*self.outcomes, *self.outcome_columns], ("up", "down")),
            ("--keep", self.keep, "--marker", self.markers, ("low", "high", "middle")),
            ("--event", self.event, "--outcome", self.outcome, ()),
        ]:
            seen: dict[str, str] = {}
            for name, value in pairs(texts):
                if name.casefold() not in map(str.casefold, names):
                    known = ", ".join(dict.fromkeys(names))
                    raise ValueError(f"{flag} names {name!r}, which is no {kind} ({known}).")
                if allowed and seen.setdefault(name.casefold(), value.lower()) != value.lower():
                    raise ValueError(f"{flag} gives {name} two directions. Give one.")
                if allowed and value.lower() not in allowed:
                    raise ValueError(f"{flag} {name}= takes {' or '.join(allowed)}, not {value!r}.")
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        refuse_others_options(
            self.design, adjust_marker=self.adjust_marker, event=self.event, variance=self.variance == "paper"
        )
        weighted = any(len(set(weights.values())) > 1 for weights in self.composites.values())
        learned = {name.casefold() for name in self.combinations}
        faults = {
            f"--worse and --composite are for amounts, and the {self.design} design is for an event.": (
                (self.worse or self.composite) and find_design(self.design).of_events
            ),
            "--learn-weights needs a --composite, without weights of its own.": (
                self.learn_weights and (weighted or not self.composite)
            ),
            "--pairs needs two or more of --marker.": self.pairs
            and len({m.casefold() for m in self.markers}) < 2,
            "--adjust-marker takes one marker at a time. Leave out --pairs.": self.pairs
            and self.adjust_marker,
            "--combine needs a NAME that is none of the columns in use.": learned
            & {c.casefold() for c in self.reads},
            "--rule takes bounds, such as 'x>=2'. Pick a population with --where.": not all(
                bound.is_bound for bound in conditions(self.rule)
            ),
            "Give --rule or --rule-from, not both.": self.rule and self.rule_from,
        }
        if fault := next((text for text, applies in faults.items() if applies), None):
            raise ValueError(fault)
        return self
