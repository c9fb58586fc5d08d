"""The pooling ridge (Eq. 8), in float64, from products that workers sum in parts.

H is handled in pieces (learners, subjects). Where learners outnumber subjects, pieces hold some of
the learners and the dual is solved; otherwise they hold some of the subjects, for the primal.
"""

from collections.abc import Callable, Iterable

import numpy as np

Pieces = Callable[[], Iterable[np.ndarray]]
"""Makes one pass over H."""


def is_dual(learners: int, subjects: int) -> bool:
    """Whether the subjects × subjects system is the smaller one."""
    return subjects <= learners


def product(pieces: Iterable[np.ndarray], dual: bool) -> np.ndarray:
    """These pieces' part of HHᵀ (dual) or HᵀH (primal)."""
    return sum((piece.T @ piece if dual else piece @ piece.T for piece in pieces), np.zeros(()))


def solve(
    total: np.ndarray, pieces: Pieces, target: np.ndarray, penalty: float, dual: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The learners' weights, and each subject's fit when left out of the ridge. `total` is overwritten."""
    total[np.diag_indices_from(total)] += penalty
    inverse = np.linalg.inv(total)
    if dual:
        alpha = inverse @ target
        return np.concatenate([piece @ alpha for piece in pieces()]), target - alpha / np.diag(inverse)
    start, moment = 0, np.zeros(len(total))
    for piece in pieces():
        moment += piece @ target[start : start + piece.shape[1]]
        start += piece.shape[1]
    weights = inverse @ moment
    parts = [(weights @ piece, np.einsum("ij,ij->j", inverse @ piece, piece)) for piece in pieces()]
    fitted, leverage = (np.concatenate(part) for part in zip(*parts, strict=True))
    return weights, target - (target - fitted) / (1 - leverage)
