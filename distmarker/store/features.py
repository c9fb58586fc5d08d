"""The named columns of a modality that is no scan, and their matching from one cohort to another."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.store.matrix import Voxels

log = logging.getLogger("distmarker")


@dataclass(frozen=True)
class Features:
    """What each stored column holds. A category has one column of 0 and 1 per level, named `sex=f`."""

    names: tuple[str, ...]
    categories: tuple[str, ...]
    """Per column, the category that it is a level of, or "" for a number."""
    array_width: int = 0
    """How many columns the array had, if they came from one and so are known only by position."""

    @classmethod
    def numbered(cls, count: int) -> Self:
        """The columns of an array, which have positions but no names."""
        return cls(tuple(f"x{number}" for number in range(count)), ("",) * count, count)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        return cls(tuple(saved["names"]), tuple(saved["categories"]), saved["array_width"])

    def to_json(self) -> dict[str, Any]:
        """The features as plain values."""
        return {
            "names": list(self.names),
            "categories": list(self.categories),
            "array_width": self.array_width,
        }

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sources(self) -> tuple[str, ...]:
        """Per column, the table's column that it came from."""
        return tuple(category or name for name, category in zip(self.names, self.categories, strict=True))

    def take(self, columns: Iterable[int]) -> "Features":
        """Some of the columns."""
        chosen = list(columns)
        names, categories = (tuple(each[j] for j in chosen) for each in (self.names, self.categories))
        return Features(names, categories, self.array_width)

    def find(self, wanted: "Features") -> np.ndarray:
        """This modality's column for each wanted one, whatever its letter case and punctuation, or -1."""
        loose = {
            _loose(name): column for column, name in enumerate(self.names) if not self.categories[column]
        }
        exact = {name.casefold(): column for column, name in enumerate(self.names)}
        found = [
            exact.get(name.casefold(), -1 if category else loose.get(_loose(name), -1))
            for name, category in zip(wanted.names, wanted.categories, strict=True)
        ]
        return np.array(found, np.intp)

    def columns_of(self, source: str) -> np.ndarray:
        """The columns that came from one column of a table."""
        return np.flatnonzero([name.casefold() == source.casefold() for name in self.sources])

    def lacking(self, wanted: "Features") -> list[str]:
        """The wanted numbers and categories that are not here. A level that nobody has is not lacking."""
        absent = wanted.take(np.flatnonzero(self.find(wanted) < 0).tolist())
        pairs = dict(zip(absent.sources, absent.categories, strict=True))
        return [
            source for source, category in pairs.items() if not (category and len(self.columns_of(source)))
        ]

    def joined(self, other: "Features") -> "Features":
        """These columns, and then those that only the other has."""
        new = other.take(np.flatnonzero(self.find(other) < 0).tolist())
        return Features(self.names + new.names, self.categories + new.categories, self.array_width)


def _loose(name: str) -> str:
    """R writes `Left-Hippocampus` as `Left.Hippocampus`, and `3rd-Ventricle` as `X3rd.Ventricle`."""
    return re.sub(r"[\W_]", ".", re.sub(r"^X(?=\d)", "", name)).casefold()


@dataclass(frozen=True, eq=False)
class Rearranged:
    """A view of stored features with another cohort's columns. What is unknown here reads as NaN."""

    whole: Voxels
    columns: np.ndarray
    """The stored column of each number; -1 for a level, and for a number that is not stored."""
    level_of: np.ndarray
    """Per column, its place in `levels`, or -1."""
    levels: np.ndarray
    """Every row's indicators, (rows, levels)."""

    @classmethod
    def of(cls, values: Voxels, have: Features, wanted: Features) -> Self:
        """The view with the `wanted` columns. A level that is not among them becomes a gap."""
        rows, found = np.arange(values.shape[0]), have.find(wanted)
        is_level = np.array([bool(category) for category in wanted.categories], bool)
        level_of = np.where(is_level, np.cumsum(is_level) - 1, -1)
        levels = np.zeros((len(rows), is_level.sum()), np.float32)
        if len(shared := np.flatnonzero(is_level & (found >= 0))):
            levels[:, level_of[shared]] = values.read(rows, found[shared])
        for category in set(wanted.categories) - {""}:
            own = level_of[wanted.columns_of(category)]
            own = own[own >= 0]
            levels[np.ix_(~(levels[:, own] == 1).any(1), own)] = np.nan
        return cls(values, np.where(is_level, -1, found), level_of, levels)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and features."""
        return self.whole.shape[0], len(self.columns)

    @property
    def chunks(self) -> tuple[int, int]:
        """The smallest tile that can be read."""
        return self.whole.chunks

    def read(
        self, rows: np.ndarray, columns: np.ndarray | slice, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Fill `out`, or a new float32 array (rows, columns)."""
        stored, level_of = self.columns[columns], self.level_of[columns]
        out = self.whole.read(rows, np.maximum(stored, 0), out)
        out[:, stored < 0] = np.nan
        out[:, level_of >= 0] = self.levels[np.ix_(rows, level_of[level_of >= 0])]
        return out


def matched_values(name: str, values: Voxels, have: Features, wanted: Features) -> Voxels:
    """The modality `name` with the columns that a model wants, or a refusal that names those it lacks."""
    if have == wanted:
        return values
    if have.array_width != wanted.array_width and have.array_width and wanted.array_width:
        raise UserError(
            f"The model learned {name!r} from an array of {wanted.array_width:,} columns, and this one has "
            f"{have.array_width:,}. Save the same features in the same order."
        )
    if lacking := have.lacking(wanted):
        raise UserError(
            f"The model needs {listing(map(repr, lacking))} in {name!r}, which has "
            f"{listing(map(repr, dict.fromkeys(have.sources)))}. Ingest with those columns in --features, "
            "and with factor(COLUMN) wherever training had it."
        )
    known = {category.casefold() for category in wanted.categories} - {""}
    strange = have.take(np.flatnonzero(wanted.find(have) < 0).tolist())
    pairs = zip(strange.names, strange.categories, strict=True)
    if unseen := [level for level, category in pairs if category.casefold() in known]:
        log.warning("%s: levels that the model does not know count as gaps: %s.", name, listing(unseen))
    return Rearranged.of(values, have, wanted)
