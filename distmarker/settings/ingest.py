"""Settings of reading scans into a cohort, and of exporting its regions."""

import os
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from distmarker.settings.base import Settings


class IngestSettings(Settings):
    """Which scans and features to read, and how to prepare the scans."""

    image: tuple[str, ...] = Field(
        (),
        description="One modality: a column of paths, or a pattern such as "
        "'gm=sub-{subject}/ses-{session}/*_GM.nii.gz'. Both are relative to the table, and NAME= in front "
        "names the modality. Repeat for more.",
    )
    features: tuple[str, ...] = Field(
        (),
        description="One modality that is no scan: NAME=COLUMN,COLUMN of the table, NAME=FILE for another "
        "table joined by ID, or NAME=FILE.npy for an array in the table's row order. Repeat for more.",
    )
    missing: tuple[str, ...] = Field(
        (), description="A feature's codes for missing values, as in MMSE=-4,-1."
    )
    id: str | None = Field(None, description="Column of subject IDs. Default: the one that plainly is.")
    session: str | None = Field(None, description="Column that tells a subject's scans apart.")
    mask: tuple[str, ...] = Field(
        (),
        description="Image of the voxels to keep; NAME=IMAGE for one modality. "
        "Default: every voxel that is not 0 in some scan.",
    )
    mask_threshold: float | None = Field(
        None, description="Keep the mask's voxels above this value. Default: 0.5 for a probability map."
    )
    like: str | None = Field(None, description="Model or cohort whose grids, masks and preparation to use.")
    smooth: float | None = Field(
        None, ge=0, le=50, description="Smooth with a Gaussian of this full width at half maximum, in mm."
    )
    resample: tuple[str, ...] = Field(
        (), description="Image whose grid the scans are resampled to; NAME=IMAGE for one modality."
    )
    registered: bool = Field(
        False, description="State that the scans are registered, though their outlines differ."
    )
    append: bool = Field(
        False, description="Add subjects, scans or modalities to an existing cohort, and update its table."
    )
    exclude_unreadable: bool = Field(
        False, description="Leave out the scans that cannot be used, and record why in the cohort."
    )

    @field_validator("image", "features", "missing", "mask", "resample", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        if isinstance(given, str | os.PathLike):
            given = [given]
        return tuple(map(str, given or ()))

    @field_validator("like", mode="before")
    @classmethod
    def _path(cls, given: Any) -> Any:
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    @property
    def feature_sources(self) -> dict[str, str]:
        """What follows each NAME= of `features`."""
        parts = (each.partition("=") for each in self.features)
        return {name.strip(): text.strip() for name, _, text in parts}

    def ignored(self) -> dict[str, str]:
        """Only scans are masked and prepared, and only features have codes."""
        if self.append or bool(self.image) == bool(self.features):
            return {}
        if self.image:
            return {"missing": "without --features"}
        return dict.fromkeys(
            ("mask", "mask_threshold", "smooth", "resample", "registered"), "without --image"
        )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.image or self.features or self.append):
            raise ValueError(
                "Name the scans with --image: a column of paths, or a path pattern. Or give --features."
            )
        sources = self.feature_sources
        if not all([*sources, *sources.values()]) or len({*map(str.casefold, sources)}) < len(self.features):
            raise ValueError("--features takes NAME=COLUMN,COLUMN or NAME=FILE, each with its own name.")
        if self.mask_threshold is not None and not self.mask:
            raise ValueError("--mask-threshold needs --mask.")
        return self


class RegionSettings(Settings):
    """What to measure in each region of an atlas."""

    measure: Literal["mean", "volume"] = Field(
        "mean",
        description="The mean of a region's voxels, or their sum times the voxel size in mm³, "
        "which is the tissue volume of a modulated map.",
    )
    modality: tuple[str, ...] = Field((), description="Modality to measure. Repeat for more. Default: all.")
    column: tuple[str, ...] = Field(
        (),
        description="Column of the cohort's table to copy, such as the target or a confounder of "
        "`onset fit`. Repeat for more.",
    )
