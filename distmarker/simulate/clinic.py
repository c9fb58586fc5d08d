"""Visits and regional volumes, which follow the same hidden severity as the scans."""

import numpy as np
from scipy.special import expit

from distmarker.settings.simulate import SimulateSettings
from distmarker.simulate.subjects import MEAN_AGE, Stream, Subject, stream

_SCHEDULE = np.arange(0.0, 37.0, 6.0)
_JITTER_MONTHS, _MISSED, _DROPOUT_PER_VISIT = 0.8, 0.08, 0.03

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


def draw_visits(subject: Subject, settings: SimulateSettings) -> list[dict[str, object]]:
    """One row per visit attended. `converted` is missing for those with dementia at baseline."""
    random = stream(settings.seed, Stream.VISITS, subject.number)
    count, illness = len(_SCHEDULE), float(np.logaddexp(0, 6 * subject.severity) / 6)
    months = _SCHEDULE + np.clip(random.normal(0, _JITTER_MONTHS, count), -2.5, 2.5).round(1) * (
        _SCHEDULE > 0
    )
    leaves = random.random(count) < _DROPOUT_PER_VISIT * (1 + illness)
    attended = (random.random(count) > _MISSED) & (np.cumsum(leaves * (_SCHEDULE > 0)) == 0)
    attended[0] = True
    # Both scales share a subject's own pace of decline, and add their own.
    pace = illness**1.5 * random.lognormal(0, 0.3)
    years = months / 12
    mmse = 29.3 - 5 * illness + random.normal(0, 1) - (2.2 * pace + random.normal(0, 0.5)) * years
    cdrsb = 4 * illness**2 + random.normal(0, 0.4) + (1.4 * pace + random.normal(0, 0.25)) * years
    mmse = np.clip(np.rint(mmse + random.normal(0, 1.2, count)), 0, 30)
    cdrsb = np.clip(np.rint(2 * (cdrsb + random.normal(0, 0.5, count))) / 2, 0, 18)
    return [
        {
            "subject": subject.name,
            "months": round(float(months[at]), 1),
            "diagnosis": "AD" if years[at] >= subject.years_to_onset else subject.diagnosis,
            "mmse": int(mmse[at]),
            "cdrsb": abs(float(cdrsb[at])),  # Rounding can give -0.0.
            "converted": "" if subject.diagnosis == "AD" else int(years[at] >= subject.years_to_onset),
        }
        for at in np.flatnonzero(attended)
    ]


def draw_volumes(subject: Subject, settings: SimulateSettings) -> dict[str, object]:
    """Volumes in mm³ at baseline. Each scales with the head, and falls along a sigmoid of its own."""
    random = stream(settings.seed, Stream.VOLUMES, subject.number)
    head = random.lognormal(0.05 if subject.sex == "M" else -0.05, 0.08)
    row: dict[str, object] = {"subject": subject.name, "age": subject.age, "icv": round(_MEAN_ICV * head)}
    for name, (volume, change, fastest, ageing) in _VOLUMES.items():
        disease = settings.effect * change * expit((subject.severity - fastest) / 0.3)
        chance = random.normal(0, 0.25 if name == "ventricles" else 0.06)
        row[name] = round(volume * head * np.exp(disease + ageing * (subject.age - MEAN_AGE) + chance))
    return row | {"years_to_onset": subject.years_to_onset}
