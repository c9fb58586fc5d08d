"""The settings of a simulated study."""

from pydantic import Field

from distmarker.settings.base import Seed, Settings


class SimulateSettings(Settings):
    """A study's size, and how its groups differ."""

    subjects: int = Field(300, ge=3, le=99_999, description="Subjects, in equal thirds of CN, MCI and AD.")
    voxels: int = Field(20_000, ge=50, le=8_000_000, description="Voxels inside the brain mask.")
    modalities: int = Field(1, ge=1, le=3, description="How many of t1, fdg and av45, in that order.")
    effect: float = Field(
        1.0, ge=0, le=4, description="Size of the disease's effect on scans and volumes; 0 for none."
    )
    age_gap: float = Field(3.0, ge=-20, le=20, description="Years by which AD is older than CN, on average.")
    sites: int = Field(4, ge=1, le=100, description="Sites, each with its own scanner bias.")
    untidy: bool = Field(
        False,
        description="Follow-up as in real cohorts: staggered, with leaving, practice and censored onset.",
    )
    seed: Seed = 0
