"""Random streams, keyed by the seed and what they are for, never by the task or the worker."""

from enum import IntEnum, unique

import numpy as np


@unique
class Stream(IntEnum):
    """What a stream decides. Changing a number changes the markers that a seed gives."""

    UNIFORM_POOL = 0
    CORRUPTION = 1
    LEARNERS = 2
    INNER_FOLDS = 3
    BLOCKS = 4
    SUBJECT_ORDER = 5
    VALIDATION_FOLDS = 6
    SHUFFLES = 7
    COVER_BLOCKS = 20
    COVER_WEIGHTS = 21


def stream(seed: int, purpose: Stream, *numbers: int) -> np.random.Generator:
    """The generator of one purpose, and of one numbered thing within it, such as a repeat."""
    return np.random.default_rng([seed, int(purpose), *numbers])
