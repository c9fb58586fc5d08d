"""Turns CDISC's ADaM tables, with one row per parameter, into one row per observed visit."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.inputs.table_text import name_key
from distmarker.inputs.tables import Table
from distmarker.inputs.times import code_months

log = logging.getLogger("distmarker")

_OF_ONE_PARAMETER = ("AVAL", "AVALC", "BASE", "CHG", "PCHG", "CNSR")


def _cells(table: Table, column: str) -> np.ndarray:
    """An optional column's labels."""
    return table.labels(column) if table.has(column) else np.full(len(table), "", object)


def _flagged(table: Table, column: str) -> np.ndarray:
    return np.isin(_cells(table, column), ("Y", "y"))


def parameters(table: Table) -> list[str]:
    """The codes of an ADaM table's parameters; none for any other table."""
    is_adam = table.has("PARAMCD") and (table.has("AVAL") or table.has("AVALC"))
    return [code for code in pd.unique(table.labels("PARAMCD")) if code] if is_adam else []


def _picked(table: Table, wanted: Sequence[str]) -> list[str]:
    """The parameters that are named, or else the table's only one."""
    codes = {name_key(code): code for code in parameters(table)}
    named = [codes[name_key(name)] for name in wanted if name_key(name) in codes]
    picked = list(dict.fromkeys(named)) or list(codes.values())
    ambiguous = [name for name in wanted if name.upper() in _OF_ONE_PARAMETER and table.has(name)]
    if len(picked) > 1 and (not named or ambiguous):
        raise UserError(
            f"{table.name} has one row per parameter. Name a parameter by its code in place of a column, as "
            f"in --outcome {picked[-1]}. The codes are {listing(codes.values(), 40)}."
        )
    return picked


def _analysed(table: Table, code: str) -> np.ndarray:
    """A parameter's rows that were observed, and not set aside for another of the same visit."""
    own = table.labels("PARAMCD") == code
    derived, chosen = _cells(table, "DTYPE") != "", _flagged(table, "ANL01FL")
    # Some tables never flag the baseline for analysis, and some flag nothing for a parameter.
    analysed = chosen | _flagged(table, "ABLFL") | (not (chosen & own).any())
    rows = np.flatnonzero(own & ~derived & analysed)
    if not len(rows):
        raise UserError(f"{table.name} has no observed row of {code}: each has a DTYPE or lacks ANL01FL.")
    if len(rows) < own.sum():
        counts = (
            f"{np.sum(own & derived)} as imputed or derived (DTYPE), {np.sum(own & ~derived & ~analysed)}"
        )
        log.info("%s: of %d rows of %s, left out are %s by ANL01FL.", table.name, own.sum(), code, counts)
    return rows


def _from_baseline(rows: pd.DataFrame, table: Table, time: str, unit: str | None) -> pd.DataFrame:
    """The rows from each subject's baseline on, where all of its parameters' baselines share one `time`."""
    if not _flagged(table, "ABLFL").any():
        return rows
    part = table.take(rows["row"].to_numpy())
    flagged, times = _flagged(part, "ABLFL"), part.months(time, unit)
    named_so = np.array([code_months(name) == 0 for name in _cells(part, "AVISIT")])
    rows = rows.assign(flagged=flagged, months=times.months, late=~times.screening)
    # Where the flagged row is derived, as a mean of two visits is, the last observed one stands in.
    starts = rows[flagged | named_so].sort_values(["flagged", "months", "late"], kind="stable")
    starts = starts[starts["flagged"] | ~starts.duplicated(["id", "code"], keep="last")]
    first = starts.groupby("id")[["time", "months"]].last()
    if times.from_baseline:
        first["time"] = "Baseline"
    elif times.kind == "numbers" and (first["months"] == 0).mean() >= 0.5:
        first["time"] = "0"
    since = rows["id"].map(first["months"])
    later = rows[~flagged & ~named_so & ~(rows["months"] <= since)]
    # With no baseline, a subject's first visit must not pass for one.
    later = later.assign(time=later["time"].where(later["id"].isin(first.index), ""))
    return pd.concat([starts.assign(time=starts["id"].map(first["time"])), later]).sort_index()


def _values(table: Table, code: str) -> np.ndarray:
    """Every row's value, as this parameter writes its own: a number, a text, or 1 for an event."""
    if table.has("CNSR"):
        censored = table.numbers("CNSR")
        return np.where(np.isnan(censored), "", np.where(censored == 0, "1", "0")).astype(object)
    numbers = _cells(table, "AVAL")
    return numbers if numbers[table.labels("PARAMCD") == code].any() else _cells(table, "AVALC")


def _refuse_misread_events(table: Table, wanted: Sequence[str], picked: list[str], time: str) -> None:
    if len(picked) > 1 or time.upper() != "AVAL" or "CNSR" in map(str.upper, wanted):
        raise UserError(
            f"{table.name} holds times to an event, and its CNSR is 1 for those who had none. Name one "
            f"parameter and its time, as in --outcome {picked[0]} --time AVAL --time-unit days."
        )


def by_visit(table: Table, wanted: Sequence[str], ids: np.ndarray, time: str, unit: str | None) -> Table:
    """One row per subject and `time`, and a column for each parameter among the `wanted` names."""
    picked = _picked(table, wanted)
    if table.has("CNSR"):
        _refuse_misread_events(table, wanted, picked, time)
    time = table.find(time)
    found = np.concatenate([_analysed(table, code) for code in picked])
    columns = {"id": ids, "time": table.text(time), "code": table.labels("PARAMCD")}
    rows = pd.DataFrame({name: cells[found] for name, cells in columns.items()} | {"row": found})
    rows = _from_baseline(rows, table, time, unit)
    # Rows with no time are no visit, and stay apart.
    rows["apart"] = np.where(rows["time"] == "", rows["row"], -1)
    if len(twice := rows[rows.duplicated(["id", "time", "apart", "code"])]):
        again = twice.iloc[0]
        raise UserError(
            f"{table.place(again['row'])}: a second observed {again['code']} for {again['id']!r} at "
            f"{again['time']}. Keep one per visit, mark it with ANL01FL, or name a finer --time."
        )
    visit = rows.groupby(["id", "time", "apart"], sort=False).ngroup().to_numpy()
    first = rows.iloc[np.unique(visit, return_index=True)[1]]
    sources = first["row"].to_numpy()
    # A column named like a parameter is a copy of its baseline, merged in from the table of subjects.
    others = (name for name in table.columns if name_key(name) not in map(name_key, picked))
    cells = {name: table.text(name)[sources] for name in others} | {time: first["time"].to_numpy()}
    rows_of = {}
    for code in picked:
        own = (rows["code"] == code).to_numpy()
        rows_of[code], cells[code] = sources.copy(), np.full(len(first), "", object)
        rows_of[code][visit[own]] = rows["row"][own]
        cells[code][visit[own]] = _values(table, code)[rows["row"][own]]
    return table.rebuilt(cells, sources, rows_of)
