"""The folds in which weights and scores are learned, so that no subject is judged by its own fit."""

import numpy as np

FOLDS = 10
_STREAM = 1
"""Keeps the folds independent of the resamples, which have the same seed."""


def assign_folds(subjects: int, seed: int) -> np.ndarray:
    """Each subject's fold."""
    return np.random.default_rng([seed, _STREAM]).permutation(subjects) % FOLDS
