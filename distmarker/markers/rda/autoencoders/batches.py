"""The subjects that learners see at each step of an epoch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distmarker.markers.link import row_weights
from distmarker.markers.shares import divide_up, even_share


class Batches(NamedTuple):
    """Arrays (samples, batches, size): one sample of subjects for each tessellation, or for each block."""

    rows: np.ndarray
    labels: np.ndarray
    shares: np.ndarray
    """Each subject's share of its batch's mean. A short batch repeats its last subject, at a share of 0."""
    weights: np.ndarray
    """Under these, controls (1) and cases (0) weigh the same in total. A `numeric` target's are ones."""

    @classmethod
    def of(
        cls, rows: Sequence[np.ndarray], labels: Sequence[np.ndarray], at_most: int, numeric: bool = False
    ) -> "Batches":
        """Cut each sample, in its order, into even batches.

        All get as many batches as the largest needs, so that their learners can train in step.
        """
        largest = max(map(len, rows))
        count, place = divide_up(largest, at_most), np.arange(even_share(largest, at_most=at_most))
        samples = []
        for own, y in zip(rows, labels, strict=True):
            sizes = (len(own) // count + (np.arange(count) < len(own) % count))[:, None]
            members = np.cumsum(sizes, 0) - sizes + np.minimum(place, sizes - 1)
            shares = (place < sizes) / np.maximum(sizes, 1)
            samples.append((own[members], y[members].astype(float), shares, row_weights(y, numeric)[members]))
        return cls(*map(np.stack, zip(*samples, strict=True)))

    @classmethod
    def unlabelled(cls, rows: np.ndarray, at_most: int) -> "Batches":
        """One sample, for pretraining alone."""
        return cls.of([rows], [np.zeros(len(rows))], at_most, numeric=True)

    def take(self, samples: np.ndarray) -> "Batches":
        """The batches of these samples, which may repeat."""
        return Batches(*(values[samples] for values in self))
