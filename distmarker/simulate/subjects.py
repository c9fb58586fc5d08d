"""Who is in the study. Each subject has streams of its own, so a larger study contains a smaller one."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from distmarker.settings.simulate import SimulateSettings

MEAN_AGE = 73.0
DIAGNOSES = ("CN", "MCI", "AD")
_SEVERITY_SD = (0.3, 0.42, 0.33)
_ONSET_SEVERITY = 0.8
_YEARS_PER_SEVERITY = 10.0


class Stream(IntEnum):
    """What a random stream is for."""

    PERSON = 0
    VISITS = 1
    VOLUMES = 2
    SCAN = 3
    SITE = 4
    UNTIDY = 5


def stream(seed: int, purpose: Stream, number: int, modality: int = 0) -> np.random.Generator:
    """The generator of one subject or site."""
    return np.random.default_rng([seed, purpose, number, modality])


@dataclass(frozen=True)
class Subject:
    """One person at baseline. `severity` averages 0 in CN, 0.5 in MCI and 1 in AD."""

    number: int
    diagnosis: str
    age: float
    sex: str
    site: int
    severity: float
    years_to_onset: float

    @property
    def name(self) -> str:
        """The ID in every table."""
        return f"sub-{self.number + 1:05d}"


def draw_traits(
    stage: np.ndarray, age_gap: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Severity, age and years to onset, for people whose diagnoses have these places in `DIAGNOSES`."""
    severity = random.normal(stage / 2, np.take(_SEVERITY_SD, stage))
    age = np.clip(random.normal(MEAN_AGE + age_gap * (stage - 1) / 2, 7), 40, 105)
    years = _YEARS_PER_SEVERITY * (_ONSET_SEVERITY - severity) + random.normal(0, 1, stage.shape)
    # A softplus puts onset behind everyone with dementia, and ahead of everyone else.
    side = np.where(stage == DIAGNOSES.index("AD"), -1, 1)
    return severity, age, side * (0.1 + np.logaddexp(0, side * years))


def draw_subject(number: int, settings: SimulateSettings) -> Subject:
    """Subject `number`, counted from 0. Sex and site are independent of the diagnosis."""
    random = stream(settings.seed, Stream.PERSON, number)
    stage = number % 3
    severity, age, years = draw_traits(np.array(stage), settings.age_gap, random)
    return Subject(
        number=number,
        diagnosis=DIAGNOSES[stage],
        age=round(float(age), 1),
        sex="FM"[random.integers(2)],
        site=int(random.integers(settings.sites)),
        severity=float(severity),
        years_to_onset=round(float(years), 2),
    )
