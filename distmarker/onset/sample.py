"""The rows that a kernel is fitted to, and the ways to divide them without dividing a subject."""

from dataclasses import dataclass

import numpy as np

from distmarker.onset.likelihoods.censored import Censored
from distmarker.onset.likelihoods.gaussian import Gaussian
from distmarker.onset.likelihoods.likelihood import Likelihood


def deal(groups: np.ndarray, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Give each row a part (0 to `parts` − 1) at random, with groups whole and parts near equal in size."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    part_of, filled = np.empty(len(sizes), int), np.zeros(parts, int)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        part_of[group] = filled.argmin()
        filled[part_of[group]] += sizes[group]
    return rng.permutation(parts)[part_of[group_of]]


def some_subjects(groups: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Which rows, of at most `most`, belong to subjects drawn at random. The last drawn may be cut short."""
    _, group_of = np.unique(groups, return_inverse=True)
    turn = rng.permutation(group_of.max() + 1)[group_of]
    return np.isin(np.arange(len(groups)), np.argsort(turn, kind="stable")[:most])


@dataclass(frozen=True)
class Sample:
    """Prepared features (rows, features), the standardised target, and each row's subject or family.

    With `event`, the target is a lower bound wherever that is false.
    """

    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    event: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def units(self) -> int:
        """The number of independent subjects or families."""
        return len(np.unique(self.groups))

    def likelihood(self) -> Likelihood:
        """How these rows were observed. It is new each time, since it may keep state during one fit."""
        return Gaussian(self.y) if self.event is None else Censored(self.y, self.event)

    def take(self, rows: np.ndarray) -> "Sample":
        """Some of the rows."""
        event = None if self.event is None else self.event[rows]
        return Sample(self.x[rows], self.y[rows], self.groups[rows], event)

    def at_most(self, rows: int, rng: np.random.Generator) -> "Sample":
        """A random subset that holds as many different subjects as it can."""
        if len(self) <= rows:
            return self
        order = rng.permutation(len(self))
        return self.take(np.sort(order[np.argsort(_repeat_number(self.groups[order]), kind="stable")[:rows]]))

    def blocks(self, most: int) -> list["Sample"]:
        """Blocks of at most `most` rows, none with two rows of one subject; usually the sample itself.

        Parameters maximise the sum of the blocks' likelihoods. On a subject's visits taken together, the
        best kernel would be one that recognises the subject, which is of no use on anyone new.
        """
        if len(self) <= most and self.units == len(self):
            return [self]
        order = np.random.default_rng(0).permutation(len(self))
        repeat = _repeat_number(self.groups[order])
        layers = [order[repeat == number] for number in range(repeat.max() + 1)]
        return [self.take(rows) for layer in layers for rows in np.array_split(layer, -(-len(layer) // most))]


def _repeat_number(groups: np.ndarray) -> np.ndarray:
    """How many earlier rows have the same group."""
    order = np.argsort(groups, kind="stable")
    number = np.empty(len(groups), int)
    number[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return number
