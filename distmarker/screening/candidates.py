"""The people to screen. A cell that cannot be used raises a doubt about its row, and stops no other."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.inputs.column_names import Role, first_named
from distmarker.inputs.covariates import read_categories
from distmarker.inputs.patterns import resolve
from distmarker.inputs.scales import find_scale
from distmarker.inputs.scan_list import check_size
from distmarker.inputs.subject_ids import find_id
from distmarker.inputs.table_codes import all_real
from distmarker.inputs.tables import MissingCodes, Table, TableSource, read_table
from distmarker.store.features import Features
from distmarker.store.folder import Folder

log = logging.getLogger("distmarker")


class Candidates:
    """A table, whose paths are relative to `base`, and the doubts about each of its rows."""

    def __init__(self, table: Table, base: Folder, id_column: str, *, typed: bool) -> None:
        self.table, self.base, self.id_column = table, base, id_column
        self.doubts: list[list[str]] = [[] for _ in range(len(table))]
        self._typed, self._used = typed, {id_column}

    @classmethod
    def of_table(cls, source: TableSource, id_column: str | None) -> Self:
        """The rows of a table. A frame's paths are relative to the working directory."""
        table = read_table(source)
        check_size(len(table), table.name)
        base = Folder.beside(source)[0] if isinstance(source, str | os.PathLike) else Folder.at(".")
        return cls(table, base, find_id(table, id_column), typed=False)

    @classmethod
    def of_person(cls, given: Mapping[str, object], id_column: str | None) -> Self:
        """One person's values and paths. Whatever is not given is missing."""
        id_column = id_column or first_named(Role.PERSON, given) or first_named(Role.ID, given) or "subject"
        table = Table(pd.DataFrame([{id_column: "candidate", **given}], dtype=object), "The candidate")
        return cls(table, Folder.at("."), id_column, typed=True)

    def __len__(self) -> int:
        return len(self.table)

    def doubt(self, row: int, why: str) -> None:
        """Note why a row needs a check."""
        if why not in self.doubts[row]:
            self.doubts[row].append(why)

    def spellings(self, names: Sequence[str]) -> list[str]:
        """The table's column for each name, matched as features are; the name itself if there is none."""
        own = self.table.columns
        found = Features(tuple(own), ("",) * len(own)).find(Features(tuple(names), ("",) * len(names)))
        return [own[place] if place >= 0 else name for name, place in zip(names, found, strict=True)]

    def _find(self, name: str) -> str:
        try:
            column = self.table.find(name)
        except UserError as error:
            if not self._typed:
                raise UserError(f"The rule needs {name!r} of every candidate. {error}") from None
            self.table, column = self.table.with_columns({name: np.array([""], object)}), name
        self._used.add(column)
        return column

    def numbers(self, name: str, codes: MissingCodes, limits: Sequence[float] | None = None) -> np.ndarray:
        """A column's numbers. Those that are missing, impossible or outside `limits` are NaN, and doubted."""
        column = self._find(name)
        values, garbled = self.table.unchecked_numbers(column, codes)
        for row in np.flatnonzero(np.isnan(values)).tolist():
            text = self.table.text(column)[row] if row in garbled else ""
            self.doubt(row, f"{name} is {text[:40]!r}, which is no number" if text else f"{name} is missing")
        if (scale := find_scale(column)) and not all_real(codes[column]):
            # One at a time, so that no answer depends on who else is in the table.
            outside = np.flatnonzero((values < scale.low) | (values > scale.high)).tolist()
            for row in (row for row in outside if scale.impossible(values[[row]])[0]):
                self.doubt(row, f"{name} is {values[row]:g}, which the {scale.name} cannot be")
                values[row] = np.nan
        low, high = limits or (-np.inf, np.inf)
        for row in np.flatnonzero((values < low) | (values > high)).tolist():
            self.doubt(row, f"{name} is {values[row]:g}, outside the plausible {low:.5g} to {high:.5g}")
            values[row] = np.nan
        return values

    def categories(self, name: str, codes: MissingCodes, known: Collection[str] | None) -> np.ndarray:
        """A column's categories. Those that are missing or not `known` are "", and doubted."""
        column = self._find(name)
        keys, texts = read_categories(self.table, column, codes), self.table.text(column)
        for row, key in enumerate(keys):
            if not key:
                self.doubt(row, f"{name} is missing")
            elif known is not None and key not in known:
                self.doubt(row, f"{name} is {texts[row][:40]!r}, and the rule knows {listing(sorted(known))}")
                keys[row] = ""
        return keys

    def files(self, modality: str) -> list[str]:
        """Each row's file of a modality. It is "", and doubted, where there is none."""
        column = self._find(modality)
        present = self.table.labels(column) != ""
        for row in np.flatnonzero(~present).tolist():
            self.doubt(row, f"the {modality} scan is missing")
        return [
            resolve(path, self.base) if path else ""
            for path in np.where(present, self.table.text(column), "")
        ]

    def warn_of_unused(self) -> None:
        """Name what was typed for one person and never read, which may be misspelt."""
        if self._typed and (unused := [name for name in self.table.columns if name not in self._used]):
            log.warning("The rule does not use what was given as %s.", listing(map(repr, unused)))
