"""Targets of which some are only known to lie above a value, by Laplace's approximation.

A row with an event contributes a normal density, and a censored row a normal tail. Both are log-concave,
so the posterior has one mode (Rasmussen and Williams 2006, sections 3.4 and 5.5.1).
"""

import math

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_ndtr
from torch import Tensor

from distmarker.onset.likelihoods.factor import Factor
from distmarker.onset.likelihoods.likelihood import Calibration, to_normal

_LEAST_CURVATURE = 1e-8
"""A row censored long before its expected onset says next to nothing, but must keep a finite noise."""
_CONVERGED = 1e-4
"""Newton's method stops at a step this small, in SDs of the noise."""
_PRIOR_SD_OF_SKEW = 0.15
_MOST_STEPS, _MOST_HALVINGS = 60, 12


def log_terms(lead: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's log likelihood under noise of SD 1, its slope in `lead`, and minus its second derivative.

    `lead` is how far the function lies above the row's target, in SDs of the noise.
    """
    density, tail = -0.5 * lead**2 - 0.5 * math.log(2 * math.pi), log_ndtr(lead)
    hazard = np.exp(density - tail)
    curvature = np.where(event, 1, np.clip(hazard * (hazard + lead), _LEAST_CURVATURE, 1))
    return np.where(event, density, tail), np.where(event, -lead, hazard), curvature


class Censored:
    """The `Likelihood` of targets y (rows,), which are lower bounds wherever `event` is false.

    Each search for the mode starts from the last one's result, so that it takes two or three steps.
    """

    def __init__(self, y: np.ndarray, event: np.ndarray) -> None:
        self.y, self.event, self._mode = y, event, y

    def _log_likelihood(self, lead: np.ndarray, sd: float | np.ndarray) -> float:
        return float((log_terms(lead, self.event)[0] - self.event * np.log(sd)).sum())

    def condition(
        self, covariance: Tensor, noise: float, spare: Tensor | None = None
    ) -> tuple[float, Factor]:
        sd, spare = math.sqrt(noise), torch.empty_like(covariance) if spare is None else spare
        mode, coefficients, height = self._mode, np.zeros(len(self.y)), -math.inf
        for _ in range(_MOST_STEPS):
            # A Newton step is a regression on normal observations with the same slope and curvature.
            _, slope, curvature = log_terms((mode - self.y) / sd, self.event)
            factor = Factor(spare.copy_(covariance), noise / curvature, mode + sd * slope / curvature)
            solved = factor.coefficients().numpy()
            step, turn, below = factor.y - factor.noise * solved - mode, solved - coefficients, height
            for size in 0.5 ** np.arange(_MOST_HALVINGS):
                reached, weights = mode + size * step, coefficients + size * turn
                height = self._log_likelihood((reached - self.y) / sd, sd) - weights @ reached / 2
                if height >= below - 1e-6:
                    break
            mode, coefficients = reached, weights
            if np.abs(step).max() < _CONVERGED * sd:
                self._mode = mode
                return height - (factor.log_determinant - np.log(factor.noise).sum()) / 2, factor
        raise FloatingPointError("the posterior's mode was not found")

    def gradient(self, factor: Factor, noise: float) -> tuple[float, Tensor]:
        sd, coefficients, inverse = math.sqrt(noise), factor.coefficients(), factor.invert()
        lead = (self._mode - self.y) / sd
        _, slope, curvature = log_terms(lead, self.event)
        bends = ~self.event & (curvature > _LEAST_CURVATURE)
        third = bends * (slope - curvature * (2 * slope + lead))  # The curvature's slope in `lead`.
        variances = factor.noise * (1 - factor.noise * inverse.diagonal().numpy())
        # The mode moves with the parameters, and the evidence moves with the curvature at the mode.
        by_mode = -0.5 * variances * third / sd**3
        pull = torch.mv(inverse, torch.from_numpy(factor.noise * by_mode))
        by_log_noise = (
            -(slope * lead + self.event) / 2
            + variances * (third * lead / 2 + curvature) / (2 * noise)
            + factor.noise * (by_mode - pull.numpy()) * (curvature * lead - slope) / (2 * sd)
        ).sum()
        left = torch.stack([coefficients + pull, coefficients], 1)
        weights = inverse.addmm_(left, torch.stack([coefficients, pull]), beta=0.5, alpha=-0.5)
        return -by_log_noise / noise, weights

    def trial(self, covariance: Tensor, noise: float, parent: Factor) -> tuple[float, float]:
        """The parent's normal observations stand in for the rows, which spares the search for a mode."""
        return Factor(covariance, parent.noise, parent.y).log_likelihood, 0.0

    def residuals(self, errors: np.ndarray, variances: np.ndarray) -> np.ndarray:
        sd = np.sqrt(variances)
        return sd * log_terms(-errors / sd, self.event)[1]

    def loss(self, errors: np.ndarray, variances: np.ndarray) -> float:
        sd = np.sqrt(variances)
        return -self._log_likelihood(-errors / sd, sd)

    def explained(self, errors: np.ndarray, variances: np.ndarray) -> float:
        """Cox and Snell's R², against the standard normal that the target was scaled to."""
        excess = self.loss(errors, variances) - self.loss(self.y, np.ones(len(self.y)))
        return -math.expm1(min(2 * excess / len(self.y), 50))

    def calibrate(self, errors: np.ndarray, variances: np.ndarray, optimism: float = 1) -> Calibration:
        """The skew lets hazards be proportional, which no transform of time does with normal noise.

        `optimism` is not applied, since a wider distribution would overstate every small risk.
        """
        return self._best_fit(errors, np.sqrt(variances), most_skew=1.0)

    def best_normal(self) -> tuple[float, float]:
        """The mean and SD of the normal distribution that fits the targets best."""
        centre, scale = self.y.mean(), self.y.std() or 1.0
        shift, factor, _ = self._best_fit((self.y - centre) / scale, np.ones(len(self.y)), most_skew=0.0)
        return centre + scale * shift, scale * factor

    def _best_fit(self, errors: np.ndarray, sd: np.ndarray, most_skew: float) -> Calibration:
        def loss(guess: np.ndarray) -> tuple[float, np.ndarray]:
            shift, log_factor, skew = guess
            scale = sd * math.exp(log_factor)
            scores = (errors - shift) / scale
            normal, before = to_normal(scores, skew), 1 + scores**2
            after, (terms, slope, _) = 1 + normal**2, log_terms(-normal, self.event)
            value = (terms + self.event * (np.log(after / before) / 2 - log_factor)).sum()
            by_skew = (self.event * normal / after - slope) * np.sqrt(after)
            by_score = by_skew / np.sqrt(before) - self.event * scores / before
            gradient = [(by_score / scale).sum(), (by_score * scores + self.event).sum(), -by_skew.sum()]
            pull = skew / _PRIOR_SD_OF_SKEW**2
            return (skew * pull / 2 - value) / len(sd), np.add(gradient, [0, 0, pull]) / len(sd)

        # The first two bounds only matter where next to no row has an event.
        bounds = [(-30, 30), (-5, 4), (-most_skew, most_skew)]
        shift, log_factor, skew = minimize(loss, np.zeros(3), jac=True, bounds=bounds, tol=1e-10).x.tolist()
        return Calibration(shift, math.exp(log_factor), skew)
