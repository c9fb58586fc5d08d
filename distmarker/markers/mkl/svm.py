"""Support vector machines on mixed kernels: uniform weights, or ℓp-norm MKL (Eq. 12)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from distmarker.markers import link
from distmarker.markers.mkl.kernels import kernels, mix, spread
from distmarker.markers.products import Products

C_GRID = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
NUMERIC_C_GRID = (0.03, 0.1, 0.3, 1.0, 3.0)
TUBE = 0.1
"""The error, in SDs of a numeric target, that costs nothing."""
INNER_FOLDS = 10
_MOST_ROUNDS = 300


def solve(kernel: np.ndarray, y: np.ndarray, c: float, numeric: bool = False) -> np.ndarray:
    """Each row's signed dual coefficient, which is positive for controls (1) or high targets."""
    from sklearn import config_context
    from sklearn.svm import SVC, SVR

    # A tight tolerance keeps rounding in the Gram matrix from moving the scores.
    shared = {"C": c, "kernel": "precomputed", "tol": 1e-6}
    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine = SVR(epsilon=TUBE, **shared) if numeric else SVC(**shared)
        machine.fit(kernel, y, link.row_weights(y, numeric))
    coefficients = np.zeros(len(y))
    coefficients[machine.support_] = machine.dual_coef_[0]
    return coefficients


def learn_weights(
    stack: np.ndarray, y: np.ndarray, c: float, norm: float, numeric: bool = False, tolerance: float = 1e-4
) -> np.ndarray:
    """The weights, of unit ℓp norm, of kernels (kernels, rows, rows).

    Alternates the SVM with the closed-form update of Kloft et al., until the relative duality gap
    is within `tolerance`.
    """
    weights = np.full(len(stack), len(stack) ** (-1 / norm))
    for _ in range(_MOST_ROUNDS):
        coefficients = solve(np.tensordot(weights, stack, 1), y, c, numeric)
        margins = np.maximum(stack @ coefficients @ coefficients, 1e-300)
        best = margins.max() * np.linalg.norm(
            margins / margins.max(), norm / (norm - 1) if norm > 1 else np.inf
        )
        size = np.abs(coefficients).sum()
        linear_part = y @ coefficients - TUBE * size if numeric else size
        if best - weights @ margins <= tolerance * (2 * linear_part - weights @ margins):
            break
        weights = (weights**2 * margins) ** (1 / (norm + 1))
        weights /= np.linalg.norm(weights, norm)
    return weights


def _midpoint(decisions: np.ndarray, y: np.ndarray, numeric: bool) -> float:
    """Stands in for the SVM's offset, which is arbitrary when every coefficient is at its bound."""
    return float(np.mean(link.row_weights(y, numeric) * decisions))


def _path(
    kernel: np.ndarray, y: np.ndarray, cs: Sequence[float], numeric: bool = False
) -> Iterator[np.ndarray]:
    """`solve` for each ascending C. Once no coefficient is at its bound, a larger C changes nothing."""
    bounded = True
    for c in cs:
        if bounded:
            coefficients = solve(kernel, y, c, numeric)
            bounded = bool((np.abs(coefficients) > 0.999 * c * link.row_weights(y, numeric)).any())
        yield coefficients


def _held_out(
    stack: np.ndarray,
    y: np.ndarray,
    folds: np.ndarray,
    cs: Sequence[float],
    norm: float | None,
    numeric: bool,
) -> dict[float, np.ndarray]:
    """For each C, each row's decision value from a machine fitted without its fold.

    With a `norm`, the kernels' weights are learned without it too, at the first C.
    """
    decisions = {c: np.empty(len(y)) for c in cs}
    for fold in np.unique(folds):
        rest, kernel = np.flatnonzero(folds != fold), stack[0]
        if norm:
            weights = learn_weights(stack[:, rest[:, None], rest], y[rest], cs[0], norm, numeric)
            kernel = np.tensordot(weights, stack, 1)
        coefficients = np.zeros((len(cs), len(y)))
        coefficients[:, rest] = list(_path(kernel[np.ix_(rest, rest)], y[rest], cs, numeric))
        for c, values in zip(cs, coefficients @ kernel, strict=True):
            decisions[c][folds == fold] = values[folds == fold] - _midpoint(values[rest], y[rest], numeric)
    return decisions


def _choose_c(tried: dict[float, np.ndarray], y: np.ndarray, numeric: bool) -> float:
    """The C nearest 1 whose calibrated out-of-fold loss is within two paired standard errors of the best.

    Kernels have unit spread, so 1 is C's natural size. In a small cohort the best-looking C is noise.
    """
    losses = {
        c: link.losses(link.apply(link.calibrate(values[:, None], y, numeric), values[:, None]), y, numeric)
        for c, values in tried.items()
    }
    best = min(losses.values(), key=np.mean)
    errors = {c: 2 * np.std(loss - best) / len(y) ** 0.5 + 1e-5 for c, loss in losses.items()}
    return min((c for c in tried if np.mean(losses[c] - best) <= errors[c]), key=lambda c: abs(np.log(c)))


@dataclass(frozen=True)
class Machine:
    """A fitted machine. Arrays by modality have it first."""

    units: np.ndarray
    weights: np.ndarray
    """β (modalities, kernels), as reported."""
    scaled_weights: np.ndarray
    """β over each kernel's spread, as applied."""
    coefficients: np.ndarray
    offset: float
    c: float

    def decide(self, products: list[Products]) -> np.ndarray:
        """Decision values, from each modality's products with the scans that have coefficients."""
        parts = zip(products, self.units, self.scaled_weights, strict=True)
        return np.sum([mix(*part) @ self.coefficients for part in parts], 0) - self.offset


def fit(
    products: list[Products],
    y: np.ndarray,
    folds: np.ndarray,
    count: int,
    c: float | None,
    norm: float | None,
    numeric: bool,
) -> tuple[Machine, np.ndarray]:
    """Fit the first `count` kernels of each modality. Returns the machine and out-of-fold decision values.

    Without `c`, it is chosen by cross-validation under the uniform mix.
    """
    units = np.array([part.row_norms.mean() or 1 for part in products])
    total = len(products) * count
    uniform, stack = np.zeros((1, len(y), len(y))), np.empty((total if norm else 0, len(y), len(y)))
    spreads: list[float] = []
    for part, unit in zip(products, units, strict=True):
        for _, kernel in zip(range(count), kernels(part, unit), strict=False):
            if norm:
                stack[len(spreads)] = kernel / spread(kernel)
            spreads.append(spread(kernel))
            uniform += kernel / (spreads[-1] * total)
    tried = _held_out(uniform, y, folds, [c] if c else NUMERIC_C_GRID if numeric else C_GRID, None, numeric)
    c = _choose_c(tried, y, numeric)
    weights, kernel, held_out = np.full(total, 1 / total), uniform[0], tried[c]
    if norm:
        # Weights of unit ℓp norm sum to more than 1; dividing C to match keeps the regularisation chosen.
        c /= total ** (1 - 1 / norm) if len(tried) > 1 else 1
        weights = learn_weights(stack, y, c, norm, numeric)
        held_out = _held_out(stack, y, folds, [c], norm, numeric)[c]
        kernel = np.tensordot(weights, stack, 1)
    coefficients = solve(kernel, y, c, numeric)
    shaped = weights.reshape(-1, count), (weights / spreads).reshape(-1, count)
    return Machine(units, *shaped, coefficients, _midpoint(kernel @ coefficients, y, numeric), c), held_out
