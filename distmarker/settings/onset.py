"""Settings of the years-to-onset model."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from distmarker.settings.base import Seed, Settings
from distmarker.settings.conditions import Conditions

_PRESETS: dict[str, dict[str, Any]] = {
    "default": {"bases": "all", "selection": "cv", "stop": "relative"},
    "paper": {"bases": "ard", "selection": "split", "stop": "paper"},
}


class KernelSearchSettings(Settings):
    """How a kernel is chosen and fitted. Those left as None come from the preset."""

    preset: Literal["default", "paper"] = Field(
        "default",
        description="'paper' gives the 70/10/20 split, ARD base kernels and the paper's stopping rule.",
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
    seed: Seed = 0

    def ignored(self) -> dict[str, str]:
        of_search = ["bases", "stop", "bic_weight", "max_layers", "time_budget"] if self.kernel else []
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
        return super().ignored() | ({"folds": "when one split is held out, as in the paper"} if split else {})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.independent_rows and (self.id or self.family):
            raise ValueError("--independent-rows contradicts --id and --family; give one or the other.")
        return self
