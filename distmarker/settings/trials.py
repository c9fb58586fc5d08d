"""Settings of `sample-size` and `enrich`."""

import math
from itertools import accumulate
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from distmarker.settings.analysis import Analysis
from distmarker.settings.base import Settings, as_flags
from distmarker.settings.designs import DesignName, designs_with, find_design, refuse_others_options
from distmarker.settings.durations import Months


def _split_at_commas(given: object) -> object:
    entries = [given] if isinstance(given, str) else given
    if not isinstance(entries, list):
        return given
    return [own for entry in entries for own in (entry.split(",") if isinstance(entry, str) else [entry])]


Numbers = Annotated[list[float], BeforeValidator(_split_at_commas)]
"""Given one by one, or as 1,2,3."""


class Trial(Settings):
    """The planned two-arm trial."""

    slowing: float = Field(
        0.25, description="Share of the decline, the conversions or the hazard that the treatment prevents."
    )
    power: float = Field(0.8, description="Chance of detecting that slowing.")
    alpha: float = Field(0.05, gt=0, lt=0.5, description="Significance level.")
    sides: int = Field(2, ge=1, le=2, description="Whether alpha is one- or two-sided.")
    test: Literal["normal", "t"] = Field(
        "normal", description="Normal approximation, or the t-test (change and ancova designs)."
    )
    allocation: float = Field(1.0, gt=0, description="Treated subjects per control.")
    dropout: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="Share of subjects lost by the horizon. Default: none; but for mmrm and survival, enrich "
        "takes each subgroup's own loss.",
    )
    retention: Numbers | None = Field(
        None,
        description="Mmrm, instead of --dropout: the share left at each visit after baseline, as 1,0.9,0.8.",
    )
    accrual: Months = Field(
        0.0, ge=0, description="Survival: months of enrolment. The trial ends a horizon after the last joins."
    )

    @property
    def given_retention(self) -> list[float] | None:
        """The share still followed at each visit after baseline, if the user gave it."""
        return self.retention

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if not self.alpha < self.power < 1:
            raise ValueError(
                f"A power of {self.power:g} is impossible: it must lie above alpha ({self.alpha:g}) "
                "and below 1. For 80%, give --power 0.8."
            )
        if self.retention and self.dropout is not None:
            raise ValueError("Give --dropout or --retention, not both.")
        if (left := self.retention) and not (
            left == sorted(left, reverse=True) and 0 < left[-1] <= left[0] <= 1
        ):
            raise ValueError(
                "--retention takes shares from 1 to above 0 that never rise, such as 0.95,0.9,0.8."
            )
        if not 0 < self.slowing <= 1:
            raise ValueError(
                f"A slowing of {self.slowing:g} is impossible: it is a share of the decline, above 0 "
                "and at most 1. For 25%, give --slowing 0.25."
            )
        return self

    def check_options(self, design: str) -> None:
        """Refuse what the design does not have."""
        if self.test == "t" and "test" not in find_design(design).options:
            raise ValueError(f"--test t applies to --design {designs_with('test')}, not to {design}.")
        refuse_others_options(design, retention=self.retention, accrual=self.accrual)


def schedule(horizon: float, visit_every: float) -> list[float]:
    """The planned visits in years: baseline, every `visit_every` months, and the horizon (months)."""
    steps = math.ceil(horizon / visit_every - 1e-9)
    return [step * visit_every / 12 for step in range(steps)] + [horizon / 12]


_FIGURES = {"change", "sd", "correlation", "rate", "slope", "slope_variance", "residual_variance"}
_FIGURES |= {"intercept_variance", "horizon", "last_visit", "correlations"}


def _ignored_by(design: str, used: frozenset[str]) -> dict[str, str]:
    return {} if "visit_every" in used else {"visit_every": f"by the {design} design, which fits no slopes"}


class SampleSize(Trial):
    """What is known of the untreated course, and what to solve for."""

    design: DesignName = "change"
    change: float | None = Field(None, description="Mean change from baseline without treatment.")
    sd: float | None = Field(None, gt=0, description="Standard deviation of that change.")
    correlation: float | None = Field(
        None,
        ge=-1,
        le=1,
        description="Ancova: correlation of baseline with the change (not with the final value). "
        "Mmrm: of the changes at the first and last visits. Slope: of the random intercepts and slopes.",
    )
    correlations: Numbers | None = Field(
        None, description="Mmrm, instead of --correlation: of each pair of visits, as 1-2,1-3,2-3 for three."
    )
    rate: float | None = Field(
        None, gt=0, le=1, description="Share of untreated subjects with the event by the horizon."
    )
    slope: float | None = Field(None, description="Mean change per year without treatment.")
    slope_variance: float | None = Field(None, ge=0, description="Variance of subjects' yearly slopes.")
    residual_variance: float | None = Field(None, gt=0, description="Variance about a subject's line.")
    intercept_variance: float | None = Field(
        None, ge=0, description="Variance of subjects' intercepts; needed for slopes with dropout."
    )
    horizon: Months | None = Field(
        None, gt=0, description="Mmrm, slope and survival: the months of follow-up."
    )
    visit_every: Months = Field(6.0, ge=0.25, description="Months between the planned trial's visits.")
    last_visit: Numbers | None = Field(
        None,
        description="Slope design, instead of --dropout: the share last seen at each visit, baseline first.",
    )
    n_per_arm: int | None = Field(
        None, ge=2, description="Subjects enrolled in the control arm, to solve for power or slowing."
    )
    solve: Literal["size", "power", "slowing"] | None = Field(
        None, description="The unknown. Default: the size, or the power if --n-per-arm is given."
    )

    @property
    def unknown(self) -> str:
        """What is solved for."""
        return self.solve or ("size" if self.n_per_arm is None else "power")

    @property
    def given_retention(self) -> list[float] | None:
        return list(accumulate(self.last_visit[:0:-1]))[::-1] if self.last_visit else self.retention

    def ignored(self) -> dict[str, str]:
        design = find_design(self.design)
        return super().ignored() | _ignored_by(self.design, design.options | design.figures)

    @model_validator(mode="after")
    def _describes_the_design(self) -> Self:
        self.check_options(self.design)
        given = {name for name in _FIGURES if getattr(self, name) is not None}
        needed = find_design(self.design).needed_figures(self) - {"visit_every"}
        if stray := given - needed:
            raise ValueError(
                f"The {self.design} design does not use {as_flags(sorted(stray))}. Check --design."
            )
        if missing := needed - given:
            raise ValueError(f"The {self.design} design needs {as_flags(sorted(missing))}.")
        if 0 in (self.change, self.slope):
            raise ValueError("The change is zero: there is no decline to slow, so no trial can show it.")
        return self

    @model_validator(mode="after")
    def _has_one_unknown(self) -> Self:
        if (self.unknown == "size") != (self.n_per_arm is None):
            raise ValueError("Give --n-per-arm to solve for power or slowing, and leave it out for the size.")
        unknown = self.unknown
        if unknown != "size" and getattr(self, unknown) != Trial.model_fields[unknown].default:
            raise ValueError(
                f"--{unknown} is given, but it is what --n-per-arm solves for. Leave it out, or use --solve."
            )
        return self

    @model_validator(mode="after")
    def _shares_fit_the_visits(self) -> Self:
        if self.last_visit and self.horizon:
            shares, visits = self.last_visit, len(schedule(self.horizon, self.visit_every))
            if self.dropout:
                raise ValueError("Give --dropout or --last-visit, not both.")
            if len(shares) != visits or min(shares) < 0 or abs(sum(shares) - 1) > 1e-3 or shares[0] > 0.999:
                raise ValueError(
                    f"--last-visit needs {visits} shares, one per visit, that sum to 1 and leave someone "
                    f"after baseline; found {len(shares)} that sum to {sum(shares):g}."
                )
        return self


class Sizing(Trial):
    """All that turns saved effects into sizes and costs. Changing these needs no resampling."""

    cost_screen: float | None = Field(
        None, ge=0, description="Price of screening one person with the marker."
    )
    cost_participant: float | None = Field(None, ge=0, description="Price of one enrolled subject.")

    objective: Literal["size", "cost"] = Field(
        "size", description="Advise the smallest trial, or the cheapest."
    )

    @model_validator(mode="after")
    def _both_prices(self) -> Self:
        if (self.cost_screen is None) != (self.cost_participant is None):
            raise ValueError("Give both --cost-screen and --cost-participant; either may be 0.")
        if self.objective == "cost" and self.cost_screen is None:
            raise ValueError("--objective cost needs --cost-screen and --cost-participant.")
        return self


class Enrich(Sizing, Analysis):
    """Every setting of `enrich`."""

    def ignored(self) -> dict[str, str]:
        return super().ignored() | _ignored_by(self.design, find_design(self.design).options)

    @model_validator(mode="after")
    def _options_fit_the_design(self) -> Self:
        self.check_options(self.design)
        return self

    @property
    def analysis(self) -> Analysis:
        """The settings that the resampling depends on."""
        return Analysis(**self.model_dump(include=set(Analysis.model_fields)))
