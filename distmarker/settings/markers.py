"""Settings of training and validating a marker."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from distmarker.settings.base import Seed, Settings, as_flags
from distmarker.settings.conditions import Conditions
from distmarker.settings.rda import RdaSettings


class MklSettings(Settings):
    """The multi-kernel SVM."""

    norm: float | None = Field(
        None,
        ge=1,
        le=100,
        description="Learn MKL's kernel weights under this ℓp norm. Default: mix uniformly.",
    )
    svm_c: float | None = Field(None, gt=0, description="The SVM's C. Default: by 10-fold cross-validation.")


class ScanSettings(Settings):
    """How voxels are prepared for any marker."""

    scaling: Literal["auto", "global", "none"] = Field(
        "auto",
        description="global divides each scan by its level; auto also uses the level if it is a signal.",
    )
    reference: str | None = Field(
        None, description="A mask of a reference region. Each scan is divided by its mean there."
    )
    seed: Seed = 0

    @model_validator(mode="after")
    def _one_scaling(self) -> Self:
        if self.reference and self.scaling != "auto":
            raise ValueError("--reference replaces --scaling; give only one of them.")
        return self

    @property
    def uses_levels(self) -> bool:
        """Whether a scan's level may become a feature."""
        return self.scaling == "auto" and not self.reference


class _Target(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    label: str = Field("", description="The column that holds each scan's group.")
    control: str = Field("", description="The label of controls, who score near 1, or a bound such as '<=5'.")
    case: str = Field("", description="The label of cases, who score near 0, or a bound such as '>5'.")
    target: str = Field(
        "", description="A column of numbers to predict, in place of --label, --control and --case."
    )
    where: Conditions[tuple[str, ...]] = Field(
        (), description="Use only the scans with COLUMN=VALUE, or within a bound such as 'age>=60'; repeat."
    )
    group: str | None = Field(
        None, description="A column, such as family, that is never split. A subject's scans never are."
    )
    site: str | None = Field(
        None, description="The column of sites, within which evidence is judged. Default: one named site."
    )
    harmonise: bool = Field(False, description="Remove each site's shift and scale of each voxel, by ComBat.")
    modality: tuple[str, ...] = Field((), description="A modality to use; repeat. Default: all.")
    adjust: tuple[str, ...] = Field(
        (),
        description="A column to regress out; repeat. factor(COLUMN) reads numbers as categories.",
    )
    missing: tuple[str, ...] = Field((), description="A column's codes for a missing value, as COLUMN=-4,-1.")

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        groups = {"label": self.label, "control": self.control, "case": self.case}
        if self.target and (given := [name for name, value in groups.items() if value]):
            raise ValueError(f"--target predicts a number, so leave out {as_flags(given)}.")
        if not self.target and (lacking := [name for name, value in groups.items() if not value]):
            raise ValueError(
                f"--{lacking[0]}: Field required. Give --label, --control and --case to tell two "
                "groups apart, or --target to predict a number."
            )
        return self

    @property
    def predicted(self) -> str:
        """The column that the marker learns."""
        return self.target or self.label


DEMOGRAPHICS = "demographics"
"""The baseline that sees no scan. Every other name is one of `distmarker.markers.method.METHODS`."""
SITE = "site"
"""The baseline that sees only the site. It joins every validation on several sites."""
ESTIMATOR_COLUMNS = ("estimator label", "estimator group")
"""The columns that an estimator's `fit` adds to a cohort's table."""
COMPARED = ("rda", "mkl", "svm", "ridge", DEMOGRAPHICS)
"""What a validation compares by default."""

_READ_BY: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(RdaSettings.model_fields, ("rda",)),
    "norm": ("mkl",),
    "svm_c": ("mkl", "svm"),
}
"""The methods that read a setting, for those that are a method's own."""


def _ignored_by(methods: Collection[str]) -> dict[str, str]:
    found = {
        name: f"by {' and '.join(methods)} (that is for {' or '.join(readers)})"
        for name, readers in _READ_BY.items()
        if not set(readers) & set(methods)
    }
    if set(methods) == {DEMOGRAPHICS}:
        found |= dict.fromkeys(
            ["scaling", "reference", "adjust", "harmonise"], f"by {DEMOGRAPHICS}, which sees no scan"
        )
    return found


class MarkerSettings(RdaSettings, MklSettings, ScanSettings, _Target):
    """What training and validation share."""


class TrainSettings(MarkerSettings):
    """One marker."""

    method: str = Field("rda", description="The kind of marker: rda, mkl or ridge.")

    def ignored(self) -> dict[str, str]:
        return super().ignored() | _ignored_by([self.method])


class ValidateSettings(MarkerSettings):
    """A comparison of markers on the same folds."""

    method: tuple[str, ...] = Field(
        (),
        description=f"A method to compare; repeat. Default: {', '.join(COMPARED)} (if age or sex is known).",
    )
    folds: int = Field(5, ge=2, description="Stratified folds.")
    repeats: int = Field(2, ge=1, description="How many times the folds are drawn.")
    leave_site_out: bool = Field(False, description="Make each site one fold.")
    demographics: tuple[str, ...] = Field(
        (), description="A column of the demographic baseline; repeat. Default: age and sex."
    )
    permutations: int = Field(
        0, ge=0, description="Test each AUC or R² against this many shuffles of the labels."
    )

    @property
    def methods(self) -> tuple[str, ...]:
        """The methods asked for, or the default ones."""
        return self.method or COMPARED

    def ignored(self) -> dict[str, str]:
        found = _ignored_by(self.methods)
        if DEMOGRAPHICS not in self.methods:
            found["demographics"] = "when demographics is not among the methods"
        if self.leave_site_out:
            found |= dict.fromkeys(["folds", "repeats"], "with --leave-site-out, where each site is one fold")
        return super().ignored() | found
