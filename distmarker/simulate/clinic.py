"""Visits and regional volumes, which follow the same hidden severity as the scans."""

import numpy as np
from scipy.special import expit

from distmarker.settings.simulate import SimulateSettings
from distmarker.simulate.subjects import MEAN_AGE, Stream, Subject, stream

SCHEDULE = np.arange(0.0, 37.0, 6.0)
_JITTER_MONTHS, _MISSED, _DROPOUT_PER_VISIT = 0.8, 0.08, 0.03
MMSE_ERROR, CDRSB_ERROR = 1.2, 0.5
_STEP_AND_TOP = {"mmse": (1, 30), "cdrsb": (0.5, 18), "memory": (1, 10)}

_MEAN_ICV = 1_500_000
# Volume in mm³; log change over the disease's course; the severity of fastest change; log change per year.
_VOLUMES = {
    "hippocampus": (7600, -0.40, 0.5, -0.005),
    "entorhinal": (3900, -0.45, 0.2, -0.003),
    "amygdala": (3100, -0.30, 0.6, -0.004),
    "precuneus": (18500, -0.22, 0.9, -0.003),
    "ventricles": (30000, 0.70, 0.8, 0.020),
    "putamen": (9400, 0.0, 0.0, -0.003),
    "cerebellum": (102000, 0.0, 0.0, -0.002),
}


def illness_of(severity: np.ndarray) -> np.ndarray:
    """Severity as it shows in the clinic: hardly at all below 0."""
    return np.logaddexp(0, 6 * severity) / 6


def draw_course(
    severity: np.ndarray, random: np.random.Generator
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each outcome's true value at baseline, and its change per year."""
    illness, shape = illness_of(severity), severity.shape
    # Both scales share a subject's own pace of decline, and add their own.
    pace = illness**1.5 * random.lognormal(0, 0.3, shape)
    start, slope = {}, {}
    start["mmse"] = 29.3 - 5 * illness + random.normal(0, 1, shape)
    slope["mmse"] = -(2.2 * pace + random.normal(0, 0.5, shape))
    start["cdrsb"] = 4 * illness**2 + random.normal(0, 0.4, shape)
    slope["cdrsb"] = 1.4 * pace + random.normal(0, 0.25, shape)
    return start, slope


def on_scale(name: str, values: np.ndarray) -> np.ndarray:
    """Scores rounded to their scale's step, and held between its floor and its ceiling."""
    step, top = _STEP_AND_TOP[name]
    return np.abs(np.clip(np.rint(values / step) * step, 0, top))  # Rounding can give -0.0.


def draw_visits(subject: Subject, settings: SimulateSettings) -> list[dict[str, object]]:
    """One row per visit attended. `converted` is missing for those with dementia at baseline."""
    random = stream(settings.seed, Stream.VISITS, subject.number)
    count, severity = len(SCHEDULE), np.array(subject.severity)
    months = SCHEDULE + np.clip(random.normal(0, _JITTER_MONTHS, count), -2.5, 2.5).round(1) * (SCHEDULE > 0)
    leaves = random.random(count) < _DROPOUT_PER_VISIT * (1 + illness_of(severity))
    attended = (random.random(count) > _MISSED) & (np.cumsum(leaves * (SCHEDULE > 0)) == 0)
    attended[0] = True
    (start, slope), years = draw_course(severity, random), months / 12
    mmse, cdrsb = (
        on_scale(name, start[name] + slope[name] * years + random.normal(0, error, count))
        for name, error in (("mmse", MMSE_ERROR), ("cdrsb", CDRSB_ERROR))
    )
    return [
        {
            "subject": subject.name,
            "months": round(float(months[at]), 1),
            "diagnosis": "AD" if years[at] >= subject.years_to_onset else subject.diagnosis,
            "mmse": int(mmse[at]),
            "cdrsb": float(cdrsb[at]),
            "converted": "" if subject.diagnosis == "AD" else int(years[at] >= subject.years_to_onset),
        }
        for at in np.flatnonzero(attended)
    ]


def regional_volumes(
    severity: np.ndarray, age: np.ndarray, male: np.ndarray, effect: float, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Volumes in mm³ at baseline. Each scales with the head, and falls along a sigmoid of its own."""
    head = random.lognormal(np.where(male, 0.05, -0.05), 0.08)
    volumes = {"icv": _MEAN_ICV * head}
    for name, (volume, change, fastest, ageing) in _VOLUMES.items():
        disease = effect * change * expit((severity - fastest) / 0.3)
        chance = random.normal(0, 0.25 if name == "ventricles" else 0.06, severity.shape)
        volumes[name] = volume * head * np.exp(disease + ageing * (age - MEAN_AGE) + chance)
    return volumes


def draw_volumes(subject: Subject, settings: SimulateSettings) -> dict[str, object]:
    """A subject's volumes, with its age and its true years to onset."""
    random = stream(settings.seed, Stream.VOLUMES, subject.number)
    severity, age, male = map(np.array, (subject.severity, subject.age, subject.sex == "M"))
    volumes = regional_volumes(severity, age, male, settings.effect, random)
    row: dict[str, object] = {"subject": subject.name, "age": subject.age}
    row |= {name: round(float(volume)) for name, volume in volumes.items()}
    return row | {"years_to_onset": subject.years_to_onset}
