"""Settings of the years-to-onset model."""

import math
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from distmarker.settings.base import Seed, Settings
from distmarker.settings.conditions import Conditions

_PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "bases": "all",
        "selection": "cv",
        "stop": "relative",
        "kernels": "weighted",
        "bounds": "auto",
    },
    "paper": {"bases": "ard", "selection": "split", "stop": "paper", "kernels": "best", "bounds": "none"},
}


def _range(text: str | None) -> tuple[float, float] | None:
    if text in (None, "auto", "none"):
        return (-math.inf, math.inf) if text == "none" else None
    with suppress(ValueError):
        low, high = map(float, str(text).split(","))
        if low < high:
            return low, high
    raise ValueError("Write LOW,HIGH with the lower first, as in 0,30 or 0,inf; or auto, or none.")


class KernelSearchSettings(Settings):
    """How a kernel is chosen and fitted. Those left as None come from the preset."""

    preset: Literal["default", "paper"] = Field(
        "default",
        description="'paper' gives the 70/10/20 split, ARD base kernels, its stopping rule and one kernel.",
    )
    kernel: str | None = Field(
        None, description="Fit this kernel and skip the search, such as 'LIN + SE(age) * PER(month)'."
    )
    bases: Literal["all", "ard"] | None = Field(
        None, description="Base kernels to try: on one feature, on several and on all, or only ARD on all."
    )
    selection: Literal["cv", "split"] | None = Field(
        None, description="Score candidates by leaving out each subject in turn, or on one held-out split."
    )
    stop: Literal["relative", "paper"] | None = Field(
        None,
        description="Stop when two layers no longer cut the error in relative terms, or when the "
        "energy changes by at most 0.01 or reaches 0.9.",
    )
    kernels: Literal["weighted", "best"] | None = Field(
        None,
        description="Predict from the best searched kernels and the fixed ones, weighted on held-out folds, "
        "or from the search's choice alone.",
    )
    bounds: str | None = Field(
        None,
        description="The range that predictions and intervals stay in: LOW,HIGH such as 0,30 or 0,inf; "
        "'auto' takes it from the training rows; or 'none'.",
    )
    bic_weight: float = Field(
        0.5, ge=0, le=1, description="Weight of BIC in the energy; explained variance has the rest."
    )
    restarts: int = Field(
        2, ge=0, le=100, description="Refits of the chosen kernel from bootstrap resamples."
    )
    max_layers: int = Field(6, ge=1, description="The most layers of a search.")
    search_rows: int = Field(
        512, ge=50, description="Rows that the search sees. The chosen kernel is refitted on all of them."
    )
    time_budget: float | None = Field(
        None,
        gt=0,
        description="Seconds after which no new layer starts. The result then depends on the machine.",
    )
    select_features: Literal["auto", "always", "never"] = Field(
        "auto", description="When to select features by elastic net; 'auto' does so above 10 features."
    )
    inducing_points: int = Field(
        512, ge=16, le=4096, description="The size of the sparse process that is fitted past 10,000 rows."
    )
    seed: Seed = 0

    @field_validator("bounds")
    @classmethod
    def _is_a_range(cls, text: str | None) -> str | None:
        _range(text)
        return text

    @property
    def stated_bounds(self) -> tuple[float, float] | None:
        """The target's range, or None if it is to be learned."""
        return _range(self.resolved().bounds)

    def ignored(self) -> dict[str, str]:
        of_search = (
            ["bases", "stop", "kernels", "bic_weight", "max_layers", "time_budget"] if self.kernel else []
        )
        return super().ignored() | dict.fromkeys(of_search, "beside --kernel, which skips the search")

    def given(self) -> set[str]:
        from_preset = {name for name, value in _PRESETS[self.preset].items() if getattr(self, name) == value}
        return super().given() - from_preset

    def resolved(self) -> Self:
        """The settings with the preset's values filled in."""
        preset = _PRESETS[self.preset]
        return self.model_copy(update={key: preset[key] for key in preset if getattr(self, key) is None})


class OnsetSettings(KernelSearchSettings):
    """The columns of the table, and how the model is assessed."""

    target: str = Field(description="Column to predict, such as years to onset.")
    event: str | None = Field(
        None,
        description="COLUMN[=VALUE] that marks onset; the value is 1 by default. For everyone else, the "
        "target is the time to their last follow-up.",
    )
    time: str | None = Field(
        None, description="Column of visit times. Each visit also gets the subject's rates of change so far."
    )
    risk_at: tuple[PositiveFloat, ...] = Field(
        (),
        description="A time, in the target's units, by which to assess the risk. Default: a round number "
        "near the median follow-up.",
    )
    uncensored: bool = Field(
        False, description="State that every target is a true value, although the table looks censored."
    )
    id: str | None = Field(
        None, description="Column of subject IDs. A subject is never on both sides of a split."
    )
    family: str | None = Field(None, description="Column of family IDs. Nor is a family.")
    feature: tuple[str, ...] = Field((), description="A feature column. Default: every other numeric column.")
    exclude: tuple[str, ...] = Field((), description="A numeric column that is not to be a feature.")
    adjust: tuple[str, ...] = Field(
        (),
        description="A confounder to regress out of the features, such as age or site. "
        "factor(COLUMN) reads numbers as categories.",
    )
    where: Conditions[tuple[str, ...]] = Field(
        (), description="Use only the rows with COLUMN=VALUE, or within a bound such as 'age>=60'."
    )
    missing: tuple[str, ...] = Field((), description="A column's codes for missing values, as in MMSE=-4,-1.")
    folds: int = Field(
        5, ge=2, le=20, description="Held-out folds, each with its own preparation and search."
    )
    independent_rows: bool = Field(
        False,
        description="State that each row is another person, although a column looks like a repeated ID.",
    )
    allow_exact: bool = Field(
        False, description="Keep features that give the target away, as in simulated data without noise."
    )

    def ignored(self) -> dict[str, str]:
        split = self.resolved().selection == "split"
        of_split = {"folds": "when one split is held out, as in the paper"} if split else {}
        of_times = {"bounds": "beside --event, whose times are always positive"}
        return super().ignored() | of_split | (of_times if self.event else {"risk_at": "without --event"})

    @property
    def searches(self) -> int:
        """How many times the search is run: for each fold and for the final model, or once for a split."""
        return 1 if self.resolved().selection == "split" else self.folds + 1

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.independent_rows and (self.id or self.family):
            raise ValueError("--independent-rows contradicts --id and --family; give one or the other.")
        if self.event and self.uncensored:
            raise ValueError("--uncensored contradicts --event; give one or the other.")
        return self
