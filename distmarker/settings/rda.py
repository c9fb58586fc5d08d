"""Settings of randomized denoising autoencoders."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from distmarker.settings.base import Settings

Chance = Annotated[float, Field(gt=0, le=1)]

PAPER: dict[str, Any] = {
    "blocks": 5000,
    "layout": "disjoint",
    "tau": "kl",
    "focus": 1.0,
    "holdout_folds": 0,
    "penalty": 1.0,
    "shrink": "zero",
    "cover": 0,
    "learners_per_block": 2,
    "layers": (32, 8),
    "pretraining_epochs": 10,
    "tuning_epochs": 10,
}


class RdaSettings(Settings):
    """The ensemble, its learners and their pooling."""

    preset: Literal["paper"] | None = Field(
        None, description="Start from the settings of Ithapu et al. Other options still apply."
    )
    blocks: PositiveInt | None = Field(
        None, description="B, the blocks per modality. Default: about the square root of the voxel count."
    )
    block_size: int | None = Field(
        None,
        ge=1,
        description="Voxels per block. Default: 64, 128 from 256 scans, or a quarter of a few features; "
        "disjoint ones share the mask.",
    )
    layout: Literal["overlapping", "disjoint", "local"] = Field(
        "overlapping", description="Whether blocks may share voxels, may not, or each lie in a small cube."
    )
    cube: PositiveFloat = Field(32.0, description="Side of a local block's cube, in mm.")
    tau: Literal["evidence", "kl", "t", "uniform"] = Field(
        "evidence", description="How voxels are weighted when blocks are drawn."
    )
    prior: str | None = Field(
        None, description="An image of non-negative voxel weights, used in place of --tau."
    )
    focus: float = Field(
        2.0, ge=0, le=8, description="The power to which the voxels' scores under --tau are raised."
    )
    learners_per_block: PositiveInt = Field(2, description="T, the autoencoders trained on each block.")
    layers: tuple[PositiveInt, ...] = Field(
        (32, 8), min_length=1, description="Units of a hidden layer; repeat."
    )
    batch: PositiveInt = Field(32, description="Subjects per step of SGD.")
    pretraining_epochs: int = Field(10, ge=0, description="Epochs of pretraining, for each layer.")
    tuning_epochs: PositiveInt = Field(10, description="Epochs of fine-tuning.")
    keep_rate: tuple[Chance, Chance] = Field(
        (0.5, 0.9), description="Range of the chance that an input survives corruption."
    )
    pretraining_rate: tuple[PositiveFloat, PositiveFloat] = Field(
        (0.08, 0.4), description="Range of the learning rate in pretraining."
    )
    tuning_rate: tuple[PositiveFloat, PositiveFloat] = Field(
        (0.1, 0.4), description="Range of the learning rate in fine-tuning."
    )
    holdout_folds: int = Field(
        5, ge=0, description="Each learner leaves out one of this many folds, and is pooled on it. 0: none."
    )
    shrink: Literal["mean", "zero"] = Field("mean", description="What the ridge shrinks the pooling toward.")
    penalty: PositiveFloat = Field(
        10.0, description="The ridge's λ. With --shrink mean, in units of the mean diagonal of HHᵀ."
    )
    cover: int = Field(
        32768, ge=0, description="The most voxels that the cover's label-free autoencoders span. 0: no cover."
    )

    def ignored(self) -> dict[str, str]:
        found = {} if self.layout == "local" else {"cube": "without --layout local"}
        if self.prior:
            found |= dict.fromkeys(["tau", "focus"], "beside --prior, which gives the voxels' weights")
        elif self.tau == "uniform":
            found["focus"] = "when --tau is uniform"
        if not self.holdout_folds:
            found["cover"] = "when --holdout-folds is 0"
        return super().ignored() | found

    def given(self) -> set[str]:
        from_preset = {name for name, value in PAPER.items() if self.preset and getattr(self, name) == value}
        return super().given() - from_preset

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        return PAPER | given if isinstance(given, dict) and given.get("preset") == "paper" else given

    @model_validator(mode="after")
    def _leaves_subjects_to_train_on(self) -> Self:
        if self.holdout_folds == 1:
            raise ValueError("--holdout-folds must be 0, or at least 2.")
        return self
