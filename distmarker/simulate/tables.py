"""The rows of a study's visits and regional volumes, clean or untidy."""

import numpy as np

from distmarker.settings.simulate import SimulateSettings
from distmarker.simulate.clinic import draw_visits, draw_volumes
from distmarker.simulate.people import People
from distmarker.simulate.subjects import Stream, Subject, stream
from distmarker.simulate.untidy import Untidiness, follow

Row = dict[str, object]


def clinical_rows(subject: Subject, settings: SimulateSettings) -> tuple[list[Row], Row]:
    """A subject's rows of `visits.csv`, and its row of `regions.csv`."""
    volumes = draw_volumes(subject, settings)
    if not settings.untidy:
        return draw_visits(subject, settings), volumes
    random = stream(settings.seed, Stream.UNTIDY, subject.number)
    person = People.of(np.array([subject.severity]), np.array([subject.years_to_onset]), {}, random)
    seen, at_risk = follow(person, random, Untidiness()), subject.diagnosis != "AD"
    months, scores = seen.months[0], {name: values[0] for name, values in seen.scores.items()}
    visits: list[Row] = [
        {
            "subject": subject.name,
            "months": float(months[at]),
            "diagnosis": "AD" if scores["converted"][at] == 1 else subject.diagnosis,
            "mmse": int(scores["mmse"][at]),
            "cdrsb": float(scores["cdrsb"][at]),
            "converted": int(scores["converted"][at]) if at_risk else "",
            "memory": int(scores["memory"][at]),
        }
        for at in np.flatnonzero(~np.isnan(months))
    ]
    onset: Row = {
        "years_to_onset": max(round(float(seen.years[0]), 2), 0.01),
        "onset": int(seen.onset_seen[0]),
    }
    return visits, volumes | (onset if at_risk else dict.fromkeys(onset, ""))
