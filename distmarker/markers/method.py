"""The interface of a marker's method, and the table of methods.

To add one, write a `Method` and its `Scorer` in a folder, and give it a line in `METHODS`. A method only
turns prepared scans into a raw output that rises with the target. Preparation, fusion, validation,
maps and storage are written once, around it, and `tests/markers/test_every_method.py` checks it.
If it has settings of its own, they go in `settings/markers.py`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar

from distmarker.errors import unknown

if TYPE_CHECKING:
    import numpy as np

    from distmarker.cluster import Runner
    from distmarker.cluster.plan import Stage
    from distmarker.markers.preparation.prepare import Prepared
    from distmarker.markers.scans import Scans, Tile
    from distmarker.markers.split import Split
    from distmarker.settings.markers import MarkerSettings
    from distmarker.store.folder import Folder

METHODS = {
    "rda": "distmarker.markers.rda.method:Rda",
    "mkl": "distmarker.markers.mkl.method:Mkl",
    "svm": "distmarker.markers.mkl.method:LinearSvm",
    "ridge": "distmarker.markers.ridge.method:Ridge",
}

Part = TypeVar("Part")
"""What a method has learned from one modality: addresses and small arrays, in a form of its own."""


def find_method(name: str) -> type[Method]:
    """The method of this name, imported on first use."""
    if name not in METHODS:
        raise unknown("method", name, METHODS, "distmarker")
    return resolve_name(METHODS[name])


@dataclass(frozen=True)
class Place:
    """Where a step writes. Both folders outlive an interruption, so a step skips what it finds there."""

    scratch: Folder
    model: Folder | None = None
    """For what scoring will need. None in a validation, which keeps no model."""

    def __truediv__(self, name: str) -> Place:
        return Place(self.scratch / name, self.model / name if self.model else None)


@dataclass(frozen=True)
class Problem(Generic[Part]):
    """One set of modalities to combine, on one split."""

    parts: Sequence[Part]
    split: Split
    place: Place


@dataclass(frozen=True)
class Fitted:
    """A problem's solution. Outputs may be on any scale that rises with the split's `y`."""

    raw: np.ndarray
    """The output on every row of the split, as the `Scorer` will give it."""
    held_out: np.ndarray | None
    """Each training row's output from a fit without its group, which fusion needs."""
    details: dict[str, Any] = field(default_factory=dict)
    """Plain values for the model's record, which come back as `Stored.details`."""
    by_modality: Sequence[dict[str, Any]] = ()
    """The same for each modality, which come back as `StoredModality.details`."""


@dataclass(frozen=True)
class StoredModality:
    """The `model` folder that `learn` was given, and the modality's entry in the record."""

    folder: Folder
    details: Mapping[str, Any]


@dataclass(frozen=True)
class Stored:
    """A solved problem, as a model holds it: the `model` folder of its place, and its record."""

    folder: Folder
    details: Mapping[str, Any]
    modalities: Sequence[StoredModality]


@dataclass(frozen=True)
class Description:
    """What a stored marker consists of."""

    size: str
    """In words, such as "90 support vectors"."""
    by_modality: Sequence[dict[str, Any]] = ()
    """Facts for `inspect`."""


@dataclass(frozen=True)
class Shareable:
    """All that a method's scorer reads, none of which is a subject's. Only this goes into a locked rule."""

    files: tuple[str, ...]
    """Shell patterns, within each modality's folder."""
    details: tuple[str, ...]
    """Keys of `Fitted.details` and `Fitted.by_modality`."""


class Reader(Protocol):
    """Runs on a worker while whole scans are read for their levels, which spares a second read."""

    def memory(self) -> tuple[int, int]:
        """The bytes that it holds, and how many more for each scan."""

    def __call__(self, tiles: Iterator[Tile], design: np.ndarray) -> np.ndarray:
        """One modality's share of the raw output of each row of `design`."""


class Scorer(ABC):
    """Gives new scans the raw output of a solved problem."""

    def __init__(self, stored: Stored) -> None:
        self.stored = stored

    def reader(self, modality: StoredModality) -> Reader | None:
        """What to compute in the first pass over a modality's scans, if anything."""
        return None

    @abstractmethod
    def output(
        self, runner: Runner, scans: Sequence[Scans], design: np.ndarray, read: np.ndarray
    ) -> np.ndarray:
        """The raw output, from each modality's prepared scans and the sum of what the readers gave."""

    def maps(self, modality: StoredModality) -> dict[str, np.ndarray]:
        """The method's own maps over a modality's voxels, by name."""
        return {}


class Method(ABC, Generic[Part]):
    """A way to learn a marker. `train` calls it on one split, and `validate` on many."""

    title: ClassVar[str]
    """Its name in prose."""
    shareable: ClassVar[Shareable | None] = None
    """None unless it can score without any training subject's scan or row."""

    def __init__(self, settings: MarkerSettings) -> None:
        self.settings = settings

    @property
    def joins_modalities(self) -> bool:
        """Whether a problem may hold several modalities. If not, each is solved alone, and they are fused."""
        return False

    @abstractmethod
    def plan(self, shapes: Mapping[str, Scans], split: Split, memory: int, saving: bool) -> list[Stage]:
        """The stages of one problem's modalities, of these shapes, for tasks that may hold `memory` bytes."""

    @abstractmethod
    def learn(self, runner: Runner, modality: Prepared, split: Split, place: Place) -> Part:
        """Do the work of one modality, which serves every set that holds it."""

    @abstractmethod
    def combine(self, runner: Runner, problems: Sequence[Problem[Part]]) -> list[Fitted]:
        """Solve each problem. They come several at once, so that solves of one task run side by side."""

    @staticmethod
    @abstractmethod
    def load(stored: Stored) -> Scorer:
        """The scorer of a problem that `combine` solved and saved."""

    @staticmethod
    @abstractmethod
    def explain(settings: Mapping[str, Any]) -> str:
        """The method's sentences for a paper, from a record's settings."""

    @staticmethod
    @abstractmethod
    def describe(stored: Sequence[Stored]) -> Description:
        """What the solved problems of one model consist of."""
