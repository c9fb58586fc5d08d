"""Smooth bases on each feature, for quick tests of curves and interactions."""

import numpy as np

_WAVES = 6


def waves(column: np.ndarray) -> np.ndarray:
    """An orthonormal basis (rows, up to 6) of smooth centred functions of a feature's rank."""
    _, value_of, counts = np.unique(column, return_inverse=True, return_counts=True)
    rank = (np.cumsum(counts) - counts / 2)[value_of] / len(column)
    cosines = np.cos(np.pi * rank[:, None] * np.arange(1, min(_WAVES, len(counts) - 1) + 1))
    return np.linalg.qr(cosines - cosines.mean(0))[0]


def interacting_pairs(x: np.ndarray, errors: np.ndarray, count: int) -> list[tuple[int, int]]:
    """The pairs of features whose bases, multiplied, follow the errors most closely."""
    bases = np.zeros((len(x), x.shape[1], _WAVES))
    for feature, basis in enumerate(map(waves, x.T)):
        bases[:, feature, : basis.shape[1]] = basis
    strengths = np.zeros((x.shape[1], x.shape[1]))
    for feature in range(1, x.shape[1]):
        products = np.tensordot(bases[:, feature] * errors[:, None], bases[:, :feature], (0, 0))
        strengths[:feature, feature] = np.square(products).max(axis=(0, 2))
    best = np.argsort(-strengths, axis=None, kind="stable")[:count]
    return [divmod(int(place), x.shape[1]) for place in best if strengths.flat[place] > 0]
