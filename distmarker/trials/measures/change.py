"""Change from baseline at the horizon, estimated from every visit up to it."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from distmarker.trials.follow_up.visits import FollowUp
from distmarker.trials.measures.measure import DUST, Columns, MeanDecline
from distmarker.trials.models.unstructured import RepeatedFit, fit_repeated, with_intercept


def _completed_products(covariates: np.ndarray, fit: RepeatedFit) -> tuple[np.ndarray, np.ndarray]:
    """What stands for each subject's decline times its `covariates` (n, p), and for its square (n,).

    Their means are the model's estimates. If nobody is missing they are the subject's own products.
    """
    subjects, coefficients = len(covariates), fit.coefficients[-1]
    fitted = covariates @ coefficients
    surprise = fit.coefficient_influence[:, -1] @ (covariates.T @ covariates)
    residual = fit.covariance[-1, -1] * (1 - np.linalg.matrix_rank(covariates) / subjects)
    squares = fitted**2 + 2 * surprise @ coefficients + residual + subjects * fit.variance_influence
    return covariates * fitted[:, None] + surprise, squares


class Change(MeanDecline):
    """Mean decline over its SD, or over the SD that `covariates` (each (n,)) leave.

    Where some were not seen at the horizon, the moments come from a repeated-measures model of their
    baselines and earlier visits. With `correlated`, each subgroup's correlations and retention are kept too.
    """

    def __init__(
        self, follow_up: FollowUp, covariates: Sequence[np.ndarray] = (), *, correlated: bool = False
    ) -> None:
        grid = follow_up.grid
        self.covariates, self._correlated, self._reached = covariates, correlated, follow_up.reached
        self.decline, self.months = grid.changes[:, -1], grid.times[:, -1]
        self.used, self._scheduled = ~np.isnan(grid.changes).all(1), grid.months
        # Standardised, so that sums of squares lose no digits and one tolerance suits any unit.
        known = self.decline[~np.isnan(self.decline)]
        self._scale = float(known.std()) if np.ptp(known) else 1.0
        self._centre = known.mean() / self._scale
        self._changes = grid.changes / self._scale - self._centre
        self._predictors = with_intercept(np.column_stack(covariates or [follow_up.start]))[:, 1:]
        self._columns = np.column_stack([self._predictors[:, : len(covariates)], self._changes[:, -1]])
        self._pairs = list(combinations_with_replacement(range(len(covariates) + 1), 2))

    def _scatter(self, sums: np.ndarray) -> tuple[np.ndarray, dict[tuple[int, int], np.ndarray]]:
        """The mean decline, and the sums of products about the means, of the covariates and the decline."""
        width, count = self._columns.shape[1], sums[..., 0]
        means = [sums[..., 1 + i] / count for i in range(width)]
        mean = means[-1] + self._centre
        return self._scale * np.where(np.abs(mean) < DUST, 0, mean), {
            (i, j): sums[..., 1 + width + place] - count * means[i] * means[j]
            for place, (i, j) in enumerate(self._pairs)
        }

    def _sd(self, squares: np.ndarray, count: np.ndarray, freedom: np.ndarray) -> np.ndarray:
        squares = np.where(squares > DUST * count, squares, 0)
        return self._scale * np.sqrt(squares / np.where(freedom > 0, freedom, np.nan))

    def _moments(self, sums: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The mean decline, and its SD before and after each covariate is swept out."""
        (mean, scatter), count = self._scatter(sums), sums[..., 0]
        last, freedom = self._pairs[-1], count - 1
        spreads = [self._sd(scatter[last], count, freedom)]
        for pivot in range(len(self.covariates)):
            # A covariate that is constant, or repeats an earlier one, drops out.
            usable = scatter[pivot, pivot] > DUST * count
            weight = np.where(usable, 1 / scatter[pivot, pivot], 0)
            for i, j in [pair for pair in scatter if pair[0] > pivot]:
                scatter[i, j] = scatter[i, j] - weight * scatter[pivot, i] * scatter[pivot, j]
            freedom = freedom - usable
            spreads.append(self._sd(scatter[last], count, freedom))
        return mean, spreads

    def mean_and_sd(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, spreads = self._moments(sums)
        return mean, spreads[-1]

    def _completed(self, own: np.ndarray, inside: np.ndarray, fit: RepeatedFit) -> np.ndarray:
        """A subgroup's `own` terms, with the model's in place of those that hold the decline."""
        predictors, last = self._predictors[inside], len(self.covariates)
        products, squares = _completed_products(with_intercept(predictors), fit)
        own[:, 1 + last], own[:, -1] = products[:, 0], squares
        # The model standardised the covariates again, within the subgroup.
        crossed = products[:, 1:] * predictors.std(0) + products[:, :1] * predictors.mean(0)
        for i in range(last):
            own[:, 2 + last + self._pairs.index((i, last))] = crossed[:, i]
        return own

    def _retention(self, members: np.ndarray) -> np.ndarray:
        """(K, J): the share of each subgroup seen at each visit, or at a later one up to the horizon.

        A trial would miss its last visit as often as the cohort did, unless the cohort had none planned then.
        """
        seen = ~np.isnan(self._changes)
        if 2 * seen[:, -1].sum() < self._reached.sum():
            seen |= self._reached[:, None]
        stayed = np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
        return members.astype(float) @ stayed / members.sum(1, keepdims=True)

    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        products = [self._columns[:, i] * self._columns[:, j] for i, j in self._pairs]
        shared = np.column_stack([np.ones(len(self.decline)), self._columns, *products])
        terms = members.T[:, :, None] * np.nan_to_num(shared)[:, None, :]
        # A visit that a subgroup is too small to model is taken to tell nothing of the others.
        correlations = np.tile(np.eye(len(self._scheduled)), (len(members), 1, 1))
        incomplete = (members & np.isnan(self.decline)).any(1)
        for k in np.flatnonzero(incomplete | self._correlated):
            inside = members[k]
            fit = fit_repeated(with_intercept(self._predictors[inside]), self._changes[inside])
            if incomplete[k]:
                terms[inside, k] = self._completed(shared[inside], inside, fit) if fit else 0
            if fit:
                sd = np.sqrt(np.diag(fit.covariance))
                correlations[k][np.ix_(fit.visits, fit.visits)] = fit.covariance / np.outer(sd, sd)
        (mean, spreads), retention = self._moments(terms.sum(0)), self._retention(members)
        columns = {"mean": mean, "lost": 1 - retention[:, -1]}
        columns |= {"sd": spreads[0]} | ({"sd_adjusted": spreads[-1]} if len(spreads) > 1 else {})
        columns |= {"sd_without_marker": spreads[1]} if len(spreads) > 2 else {}
        if self._correlated:
            visits = np.tile(self._scheduled, (len(members), 1))
            columns |= {"visits": visits, "retention": retention, "correlations": correlations}
        return terms, columns


class PaperChange(Change):
    """Mean decline over the root of the mean of the variances at start and end, as in the paper."""

    def __init__(self, follow_up: FollowUp) -> None:
        super().__init__(follow_up, [follow_up.start])
        self._start_scale = follow_up.start.std() / self._scale

    def _moments(self, sums: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        (mean, scatter), count = self._scatter(sums), sums[..., 0]
        at_start = self._start_scale**2 * scatter[0, 0]
        at_end = at_start + 2 * self._start_scale * scatter[0, 1] + scatter[1, 1]
        return mean, [self._sd((at_start + at_end) / 2, count, count - 1)]
