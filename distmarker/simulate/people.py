"""A whole population as arrays, with the truth that its visits are drawn from, and its treated twin."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from distmarker.simulate.clinic import draw_course, regional_volumes
from distmarker.simulate.subjects import DIAGNOSES, draw_traits

WORSE = {"mmse": -1, "cdrsb": 1}
"""The outcomes, and the sign of a change for the worse."""
ERRORS = 4
"""Independent errors at a visit: of the MMSE's memory items, its other items, the CDR-SB, and a retest."""


@dataclass(frozen=True)
class People:
    """One value per person in every array."""

    features: dict[str, np.ndarray]
    """What is measured at baseline, beside the outcomes: age, head size and regional volumes."""
    severity: np.ndarray
    years_to_onset: np.ndarray
    start: dict[str, np.ndarray]
    """Each outcome's true value at baseline."""
    slope: dict[str, np.ndarray]
    """Its true change per year, before practice, floors and ceilings."""
    luck: np.ndarray
    """(people, ERRORS): the baseline visit's errors, which whoever is enrolled on that visit brings along."""

    def __len__(self) -> int:
        return len(self.severity)

    @classmethod
    def of(
        cls,
        severity: np.ndarray,
        years_to_onset: np.ndarray,
        features: dict[str, np.ndarray],
        random: np.random.Generator,
    ) -> Self:
        """Give people of known severity their course."""
        start, slope = draw_course(severity, random)
        return cls(
            features, severity, years_to_onset, start, slope, random.normal(size=(len(severity), ERRORS))
        )

    def take(self, rows: np.ndarray) -> Self:
        """The people at these positions, or where this boolean array is true."""

        def pick(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {name: values[rows] for name, values in columns.items()}

        return type(self)(
            pick(self.features),
            self.severity[rows],
            self.years_to_onset[rows],
            pick(self.start),
            pick(self.slope),
            self.luck[rows],
        )

    def slowed(self, slowing: float, of: Literal["mean", "each"] = "mean") -> Self:
        """Treated, to prevent a share of these people's mean change, or of each one's own.

        The first leaves the variance as it was, which is what the formulas for a trial's size assume.
        """
        slope = {
            name: own - slowing * (own.mean() if of == "mean" else own) for name, own in self.slope.items()
        }
        return replace(self, slope=slope)

    def delayed(self, ratio: float, of: Literal["hazard", "risk"] = "hazard") -> Self:
        """Treated, to multiply this group's hazard of onset, or its risk by any time. Needs many people."""
        order = np.argsort(self.years_to_onset)
        risks = (np.arange(len(self)) + 0.5) / len(self)
        untreated_risks = 1 - (1 - risks) ** (1 / ratio) if of == "hazard" else risks / ratio
        years = np.empty(len(self))
        years[order] = np.interp(untreated_risks, risks, self.years_to_onset[order], right=np.inf)
        return replace(self, years_to_onset=years)


def draw_people(
    count: int, random: np.random.Generator, diagnoses: tuple[str, ...] = ("MCI",), effect: float = 1.0
) -> People:
    """People with each of `diagnoses` in turn. With an `effect` of 0, the volumes say nothing of decline."""
    stage = np.resize([DIAGNOSES.index(name) for name in diagnoses], count)
    severity, age, years = draw_traits(stage, 0.0, random)
    volumes = regional_volumes(severity, age, random.random(count) < 0.5, effect, random)
    return People.of(severity, years, {"age": age} | volumes, random)
