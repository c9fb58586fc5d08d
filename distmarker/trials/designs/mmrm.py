"""A mixed model for repeated measures, which tests the last visit and learns from the earlier ones."""

import math
from typing import TYPE_CHECKING

from distmarker.errors import UserError
from distmarker.settings.analysis import Analysis
from distmarker.settings.trials import SampleSize, Trial, schedule
from distmarker.trials.design import Row, last_visit_shares
from distmarker.trials.designs.change import Change
from distmarker.trials.wording import moment

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.visits import FollowUp
    from distmarker.trials.measures.measure import Measure


def _correlations(settings: SampleSize, visits: list[float]) -> list[list[float]]:
    """Those given for each pair of visits, or else ones that fall evenly with time, as in AR(1)."""
    import numpy as np

    if settings.correlations is None:
        apart = np.abs(np.subtract.outer(visits, visits))
        return ((settings.correlation or 0.0) ** (apart / (apart.max() or 1))).tolist()
    upper, matrix = np.triu_indices(len(visits), 1), np.eye(len(visits))
    if len(settings.correlations) != len(upper[0]):
        raise UserError(
            f"--correlations needs {len(upper[0])} values for {len(visits)} visits after baseline (first "
            f"with second, first with third, and so on); found {len(settings.correlations)}."
        )
    matrix[upper] = matrix.T[upper] = settings.correlations
    if np.linalg.eigvalsh(matrix)[0] < 1e-9:
        raise UserError("No visits can have these --correlations together. Check their values and order.")
    return matrix.tolist()


class Mmrm(Change):
    """The effect is ANCOVA's. Loss inflates the size by φ, after Lu, Luo and Chen (2008)."""

    title = "a mixed model for repeated measures"
    figures = frozenset({"change", "sd", "horizon", "visit_every"})
    options = frozenset({"retention", "adjust_marker"})
    counts_loss = True
    missing_data = "Every visit is analysed, and those missed are taken as missing at random"

    def measure(self, follow_up: "FollowUp", analysis: Analysis, markers: "list[np.ndarray]") -> "Measure":
        from distmarker.trials.measures import change

        return change.Change(follow_up, [follow_up.start, *markers], correlated=True)

    def needed_figures(self, settings: SampleSize) -> frozenset[str]:
        if not 0 <= (settings.correlation or 0) < 1:
            raise UserError(
                "--correlation, of the first and last visits' changes, must be from 0 to below 1."
            )
        if settings.correlations:
            return self.figures | {"correlations"}
        matters = settings.dropout or settings.retention or settings.correlation is not None
        return self.figures | {"correlation"} if matters else self.figures

    def course(self, settings: SampleSize) -> Row:
        assert settings.horizon
        visits = [12 * year for year in schedule(settings.horizon, settings.visit_every)[1:]]
        return super().course(settings) | {"visits": visits, "correlations": _correlations(settings, visits)}

    def inflation(self, course: Row, trial: Trial, dropout: float | None) -> float:
        import numpy as np

        correlations, shares = np.array(course["correlations"]), last_visit_shares(course, dropout)[1:]
        if shares[-1] <= 0:
            return math.inf
        information = np.zeros_like(correlations)
        for seen, share in enumerate(shares, 1):
            information[:seen, :seen] += share * np.linalg.inv(correlations[:seen, :seen])
        return float(np.linalg.inv(information)[-1, -1])

    def details(self, course: Row, trial: Trial, size: float) -> Row:
        return {"inflation": self.planned_inflation(course, trial)}

    def simulate(self, course: Row, trial: Trial, size: int, random: "np.random.Generator") -> float:
        from distmarker.trials.simulation.repeated import Model, simulated_power

        model = Model.unstructured(course["correlations"], last_visit_shares(*self.as_planned(course, trial)))
        return simulated_power(model, trial.slowing * course["effect"], trial, size, random)

    def describe(self, analysis: Analysis, outcomes: str) -> str:
        return (
            f"Change in {outcomes} at {moment(analysis.horizon)} came from a mixed model for repeated "
            f"measures, fitted by REML with an unstructured covariance and adjusted for baseline"
            f"{' and the marker' * analysis.adjust_marker} at each visit (Lu, Luo and Chen 2008)."
        )
