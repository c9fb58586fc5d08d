"""Turns a table with one column per wave, such as MMSE_bl and MMSE_m12, into one row per visit."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.scales import find_scale
from distmarker.inputs.table_numbers import is_absent
from distmarker.inputs.table_text import name_key
from distmarker.inputs.tables import Table
from distmarker.inputs.times import code_months

log = logging.getLogger("distmarker")

_NUMBERED = re.compile(r"(?P<counter>v|t|visit|wave|time|tp|fu)?[ _.]?(?P<number>\d{1,4})")


class Wave(NamedTuple):
    """A wave, as a part of a column's name gives it. Waves sort in time."""

    position: float
    kind: str
    """A "screening" visit; a "time" in months; a "number" in the user's unit; or a mere "count"."""


_BASELINE = Wave(0.0, "time")


def _wave(text: str) -> Wave | None:
    if not np.isnan(months := code_months(text)):
        return Wave(months, "screening" if text.startswith("sc") else "time")
    if not (match := _NUMBERED.fullmatch(text)):
        return None
    number = float(match["number"])
    return Wave(number, "count" if match["counter"] else "number") if number else _BASELINE


def wave_columns(table: Table, name: str) -> dict[Wave, str]:
    """The columns that hold `name` at two or more waves. A column of that very name is the baseline."""
    stem = re.escape(name_key(name))
    found: dict[Wave, str] = {}
    for column in table.columns:
        match = re.fullmatch(rf"{stem}[ _.-]*(.+)|(.+?)[ _.-]+{stem}", name_key(column))
        wave = _wave(match[1] or match[2]) if match else None
        # ADAS11 and ADAS13 are versions of a scale, and ADAS_12 may be month 12.
        version = wave and wave.kind == "number" and wave.position not in (3, 12) and find_scale(column)
        if wave and not version and found.setdefault(wave, column) != column:
            raise UserError(f"In {table.name}, {found[wave]!r} and {column!r} are one wave. Keep one.")
    if table.has(name) and found and min(found).position > 0:
        found[_BASELINE] = table.find(name)
    return dict(sorted(found.items())) if len(found) > 1 else {}


def scales_in_waves(table: Table) -> list[str]:
    """The known scales that have a column per wave."""
    starts = (column[:end] for column in table.columns for end in range(3, len(column)))
    stems = {name_key(start): start for start in starts if start[-1].isalnum() and find_scale(start)}
    return [stem for stem in stems.values() if wave_columns(table, stem)]


def _times(table: Table, waves: list[Wave], columns: list[str], time: str) -> list[str]:
    """Each wave's time, where only the columns' names give it."""
    kinds = {wave.kind for wave in waves if wave.position}
    if table.has(time) or len(kinds) > 1 or "count" in kinds:
        why = f"{time!r} has one value per subject" if table.has(time) else "their names do not say when"
        raise UserError(
            f"{table.name} has one column per wave ({listing(columns)}), and {why}. Name the waves by their "
            "time, as in _bl and _m12, and give --time a new name such as wave; or name a --time that has a "
            "column for each wave too."
        )
    if kinds == {"number"}:
        return [f"{wave.position:g}" for wave in waves]
    return ["sc" if wave.kind == "screening" else f"m{wave.position:.12g}" for wave in waves]


def by_visit(table: Table, wanted: Sequence[str], id_column: str, time: str) -> Table:
    """One row per subject and wave attended. Columns without waves are taken to be from baseline."""
    names = {name_key(name): name for name in (time, *wanted)}.values()
    varying = {name: columns for name in names if (columns := wave_columns(table, name))}
    waves = sorted({wave for columns in varying.values() for wave in columns})
    used = [column for columns in varying.values() for column in columns.values()]
    blank = np.full(len(table), "", object)
    cells = {
        name: np.column_stack([table.text(columns[wave]) if wave in columns else blank for wave in waves])
        for name, columns in varying.items()
    }
    attended = ~np.all([np.vectorize(is_absent)(values) for values in cells.values()], axis=0)
    if time in varying:
        if untimed := [c for own in varying.values() for wave, c in own.items() if wave not in varying[time]]:
            raise UserError(f"{table.name} has no column of {time} for {listing(untimed)}. Add it.")
        # Whoever missed the first wave has no baseline, so their later ones are given no time.
        cells[time][np.vectorize(is_absent)(cells[time][:, 0])] = ""
    else:
        cells[time] = np.tile(np.array(_times(table, waves, used, time), object), (len(table), 1))
    at_baseline = np.tile([wave.position == waves[0].position for wave in waves], (len(table), 1))
    # An empty baseline must not hide the screening visit.
    at_baseline &= attended | ~(attended & at_baseline).any(1, keepdims=True)
    rows, places = np.nonzero(attended | at_baseline)
    fixed = {
        column: np.where(at_baseline[rows, places] | (column == id_column), table.text(column)[rows], "")
        for column in table.columns
        if name_key(column) not in map(name_key, cells)
    }
    log.info("%s has one column per wave: %s.", table.name, listing(used, 20))
    return table.rebuilt(fixed | {name: values[rows, places] for name, values in cells.items()}, rows, {})
