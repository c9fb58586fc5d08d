"""Reads `--time`, and the rates of change that follow from it."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from distmarker.errors import UserError
from distmarker.inputs.onset.columns import read_features
from distmarker.inputs.people import people
from distmarker.inputs.tables import MissingCodes, Table
from distmarker.onset.history import informative, rate_name, rates, shortest_span


@dataclass(frozen=True)
class History:
    """Which `features` have rates, per unit of the column `time`; dates and visit codes count in months."""

    time: str
    in_numbers: bool
    span: float
    features: list[str]

    @classmethod
    def find(cls, table: Table, id_column: str, time: str, names: list[str], codes: MissingCodes) -> Self:
        """The history of a training table, with every feature whose change differs between people."""
        times, subjects = table.months(time, "months", codes), people(table.text(id_column))
        span = shortest_span(subjects, times.months)
        changing = informative(rates(read_features(table, names, codes), subjects, times.months, span))
        if not changing.any():
            raise UserError(
                f"--time {time!r} gives no rates of change, since no feature of {table.name} changes between "
                f"the visits of one {id_column!r}. Give one row for each visit, or leave --time out."
            )
        features = [name for name, changes in zip(names, changing, strict=True) if changes]
        if clashes := [name for name in features if table.has(rate_name(name))]:
            raise UserError(f"{table.name} has a column {rate_name(clashes[0])!r} already. Rename it.")
        return cls(table.find(time), times.kind == "numbers", span, features)

    @property
    def sources(self) -> dict[str, str]:
        """Each rate's feature."""
        return {rate_name(name): name for name in self.features}

    def read(self, table: Table, id_column: str, names: list[str], codes: MissingCodes) -> pd.DataFrame:
        """The rates with these names, for each row of the table."""
        times = table.months(self.time, "months", codes)
        if (times.kind == "numbers") != self.in_numbers:
            wanted = "numbers" if self.in_numbers else "dates or visit codes"
            raise UserError(
                f"Column {self.time!r} of {table.name} holds {times.kind}, and the model's rates of change "
                f"are from {wanted}. Write the times as the training table does."
            )
        x = read_features(table, [self.sources[name] for name in names], codes)
        return pd.DataFrame(rates(x, people(table.text(id_column)), times.months, self.span), columns=names)
