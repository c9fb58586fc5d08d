"""Where a task computes, and the threads that keep a GPU fed."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self, TypeVar

from distmarker.cluster import Runner

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_MOST_READERS = 8


@dataclass(frozen=True)
class Device:
    """A torch device's name, and how many pieces of a task are read at once."""

    name: str
    readers: int

    @classmethod
    def of(cls, runner: Runner, piece_bytes: int) -> Self:
        """The device of the runner's GPU tasks, whose pieces each hold this much of the host's memory.

        A CPU worker has one core, so it has one reader. A GPU outruns one reader many times over.
        """
        fitting = max(1, min(_MOST_READERS, runner.memory // piece_bytes))
        return cls(runner.device, 1 if runner.device == "cpu" else fitting)

    def map(self, function: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
        """Yield `function(piece)` for each piece, in order."""
        if self.readers == 1:
            yield from map(function, pieces)
            return
        with ThreadPoolExecutor(self.readers) as pool:
            yield from pool.map(function, pieces)
