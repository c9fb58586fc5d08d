"""Stores the modalities that are no scans: as they were given, with their gaps, for a model to prepare."""

import hashlib
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmarker.cluster.plan import Stage
from distmarker.cohorts.ingest.headers import file_stamp
from distmarker.cohorts.ingest.rows import FeatureFile, Listed
from distmarker.errors import UserError, listing
from distmarker.inputs.features import FeatureRows, from_columns
from distmarker.inputs.patterns import Key
from distmarker.inputs.tables import parse_missing
from distmarker.store.cohort import Cohort, Modality, scan_label
from distmarker.store.features import Features, Rearranged
from distmarker.store.folder import Folder, fingerprint
from distmarker.store.matrix import SLAB, Matrix, Voxels

log = logging.getLogger("distmarker")

_TELLING_VALUES = 10
"""With this many different numbers a row is one person's alone, which an age and a sex never are."""


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """One modality's features: those just read, if any, and those that the cohort has already."""

    name: str
    new: FeatureRows | None
    old: Modality | None
    url: str = ""
    source: dict[str, Any] | None = None
    """As `Modality.source`."""

    @property
    def features(self) -> Features:
        """The columns to store. Old ones keep their places."""
        known = [each.features for each in (self.old, self.new) if each and each.features]
        return known[0].joined(known[-1])

    @property
    def stamp(self) -> str:
        """Changes when the features given do. An array is known by its file, so that it need not be read."""
        if self.new is None or self.new.features.array_width:
            return self.url and file_stamp(self.url)[0]
        return fingerprint(self.new.features.to_json(), self.new.values, list(self.new.row_of.items()))

    @property
    def chunks(self) -> tuple[int, int]:
        """The shape of the stored chunks."""
        width = min(SLAB, len(self.features))
        return self.old.values.chunks if self.old else (16 * min(SLAB // width, 16), width)

    def cost(self, rows: int) -> Stage:
        """What storing them takes."""
        width = len(self.features)
        return Stage(f"Storing {self.name}", 1, 32 * self.chunks[0] * width, 4 * rows * width, 0)


def feature_sets(listed: Listed, missing: tuple[str, ...], base: Cohort | None) -> list[FeatureSet]:
    """The cohort's own feature modalities, and then the new ones."""
    stored = base.modalities if base else {}
    spelling = {name.casefold(): name for name in stored}
    given = {spelling.get(name.casefold(), name): each for name, each in listed.features.items()}
    sets = []
    for name in dict.fromkeys([*(name for name in stored if stored[name].features), *given]):
        old, new = stored.get(name), given.get(name)
        earlier = (old and old.source) or {}
        if name in listed.rows.files:
            raise UserError(
                f"{name!r} cannot hold both scans and features. Give the new modality another name."
            )
        if isinstance(new, FeatureFile):
            if old and old.features and old.features.array_width != new.rows.features.array_width:
                raise UserError(f"{new.url} has other columns than the cohort's {name!r}. Save them alike.")
            sets.append(FeatureSet(name, new.rows, old, new.url))
        elif columns := new or earlier.get("columns"):
            codes = list(dict.fromkeys([*earlier.get("missing", ()), *missing]))
            read = from_columns(listed.table, listed.rows.keys, columns, parse_missing(codes))
            sets.append(FeatureSet(name, read, old, source={"columns": columns, "missing": codes}))
        else:
            sets.append(FeatureSet(name, None, old))
    return sets


def _read(values: Voxels | None, rows: np.ndarray, width: int) -> np.ndarray:
    """The values at `rows`, with NaN where a row is -1."""
    block = np.full((len(rows), width), np.nan, np.float32)
    if values is not None and (rows >= 0).any():
        block[rows >= 0] = values.read(rows[rows >= 0], slice(None))
    return block


def _digests(block: np.ndarray, keys: list[Key], numbers: np.ndarray) -> tuple[list[str], list[str]]:
    """Each row's digest, by which it is known under another ID, and its stamp, which covers every column."""
    digests, stamps = [], []
    for key, row in zip(keys, block + np.float32(0), strict=True):
        values = row[numbers]
        values = values[~np.isnan(values)]
        telling = len(np.unique(values[:1024])) >= _TELLING_VALUES
        digests.append(
            hashlib.sha256(values.tobytes() + (b"" if telling else repr(key).encode())).hexdigest()[:32]
        )
        stamps.append(hashlib.sha256(row.tobytes()).hexdigest()[:20])
    return digests, stamps


def stage_features(part: FeatureSet, keys: list[Key], folder: Folder) -> Modality:
    """Write one modality's chunks. A row that the cohort has already must keep its values."""
    features, width = part.features, len(part.features)
    new_rows, old_rows = np.full((2, len(keys)), -1)
    new = old = None
    if part.new:
        new, new_rows = Rearranged.of(part.new, part.new.features, features), part.new.rows(keys)
    if part.old and part.old.features:
        old = Rearranged.of(part.old.values, part.old.features, features)
        old_rows[: len(part.old.present)] = np.where(part.old.present, np.arange(len(part.old.present)), -1)
    numbers = np.array(
        [j for j in np.argsort(np.char.lower(features.names)) if not features.categories[j]], int
    )
    folder.remove()
    matrix = Matrix(folder, (len(keys), width), part.chunks)
    present = np.zeros(len(keys), bool)
    digests, stamps = np.full((2, len(keys)), "", object)
    for start in range(0, len(keys), matrix.chunks[0]):
        span = slice(start, start + matrix.chunks[0])
        block, kept = _read(new, new_rows[span], width), old_rows[span] >= 0
        if old:
            _keep_stored(
                part, keys[span], block, _read(old, old_rows[span], width), kept, new_rows[span] >= 0
            )
        # A blank in the subject table is a gap, but a file's wholly blank row was never measured.
        present[span] = kept | bool(part.source) | ~np.isnan(block).all(1)
        matrix.write(start, 0, block)
        digests[span], stamps[span] = _digests(block, keys[span], numbers)
    if not present.any():
        raise UserError(f"No row has any value of {part.name!r}. Check its --features.")
    named = np.where(present, digests, "")
    _, firsts, inverse = np.unique(named.astype(str), return_index=True, return_inverse=True)
    originals = np.where(present, firsts[inverse], np.arange(len(keys)))
    return Modality(
        None,
        np.arange(width),
        present,
        True,
        named,
        matrix,
        originals,
        stamps=stamps,
        features=features,
        source=part.source,
    )


def _keep_stored(
    part: FeatureSet,
    keys: list[Key],
    block: np.ndarray,
    stored: np.ndarray,
    kept: np.ndarray,
    given: np.ndarray,
) -> None:
    """Put the `stored` values of the `kept` rows in `block`, and refuse those that are `given` otherwise."""
    assert part.old
    old = slice(len(part.old.voxels))
    differs = ~((block == stored) | (np.isnan(block) & np.isnan(stored)))[:, old].all(1)
    if changed := [scan_label(*keys[row]) for row in np.flatnonzero(differs & kept & given)]:
        raise UserError(
            f"The cohort already holds other values of {part.name!r} for {listing(changed)}. An append only "
            "adds: give the new features another name, or ingest the whole cohort again with --overwrite."
        )
    block[kept & ~given] = stored[kept & ~given]
