"""The one rule for which column of a table says who the subject is."""

import logging
import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.inputs.column_names import Role, ends_in_id, is_named, named
from distmarker.inputs.people import hides_visits, kept_together, people, people_and_visits
from distmarker.inputs.table_numbers import is_number
from distmarker.inputs.tables import Table
from distmarker.inputs.times import is_date

log = logging.getLogger("distmarker")

_PATH = re.compile(r"\.(nii|gz|img|hdr|mg[hz]|mnc|dcm|npy|mat|stats|txt|[ct]sv)$|^[/~]|[/\\].*[/\\]", re.I)
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_NOT_PEOPLE = (Role.FAMILY, Role.SESSION, Role.BATCH, Role.AGE, Role.SEX, Role.LABEL)


def _values(table: Table, column: str) -> set[str]:
    return set(table.text(column)) - {""}


def _mostly(found: list[bool]) -> bool:
    return 2 * sum(found) > len(found)


def _could_identify(table: Table, column: str) -> bool:
    """Whether a column's cells are something other than paths, dates or measurements."""
    values = sorted(_values(table, column))
    values = values[:: 1 + len(values) // 200]
    dated = _mostly([is_date(text) and not is_number(text) for text in values])
    others = [bool(_PATH.search(text) or _FRACTION.fullmatch(text)) for text in values]
    return bool(values) and not dated and not _mostly(others)


def _counts_rows(table: Table, column: str) -> bool:
    cells = list(table.text(column))
    return any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))


def is_row_numbers(table: Table, column: str) -> bool:
    """Whether a column numbers the rows, as R and pandas do in a first column, sorted or not."""
    if is_named(column, Role.PERSON, Role.ID) or not table.is_numeric(column):
        return False
    if is_named(column, Role.ROW_NUMBER):
        return True
    cells = table.text(column)
    if not all(re.fullmatch(r"0|[1-9]\d{0,8}", cell) for cell in cells) or len(set(cells)) < len(cells):
        return False
    if re.fullmatch(r"(X|V|\.\.\.)\.?\d?", column):  # R's names for a column that had none.
        return True
    return column == table.columns[0] and _counts_rows(table, column)


def person_columns(table: Table) -> list[str]:
    """The columns named for the subject, in order. A `patient` of yes or no is a label, and is not one."""
    fewest = min(10, len(table) // 15 + 3, len(table))
    return [
        column
        for column in table.columns
        if is_named(column, Role.PERSON)
        and _could_identify(table, column)
        and (column == table.columns[0] or len(_values(table, column)) >= fewest)
    ]


def looks_like_id(table: Table, column: str) -> bool:
    """Whether a column might identify subjects: it is named like an ID, or is text with many values."""
    if is_named(column, *_NOT_PEOPLE) or is_row_numbers(table, column) or not _could_identify(table, column):
        return False
    if is_named(column, Role.PERSON):
        return column in person_columns(table)
    if is_named(column, Role.ID) or ends_in_id(column):
        return True
    values = _values(table, column)
    text = not table.is_numeric(column) or any(re.fullmatch(r"0\d+", value) for value in values)
    return text and len(values) >= min(len(table), max(10, len(table) / 15))


def _joins_more(table: Table, column: str, than: str) -> bool:
    """Whether `column` calls some rows one person that the column `than` keeps apart."""
    pairs = pd.DataFrame({"coarse": table.labels(column), "fine": people(table.text(than))})
    return bool(pairs[pairs["coarse"] != ""].drop_duplicates()["coarse"].duplicated().any())


def id_candidates(table: Table, ignore: Collection[str] = ()) -> list[str]:
    """The subject's column if one plainly is it; several if they disagree about who is who; or none."""
    columns = [column for column in table.columns if column not in ignore]
    first = next((column for column in columns if not is_row_numbers(table, column)), None)
    leading = [first] if first and looks_like_id(table, first) else []
    persons = [column for column in person_columns(table) if column in columns]
    if persons:
        # Numbers under another name may count scans or records, and would join to the wrong people.
        text = leading and not table.is_numeric(leading[0])
        if text and not any(_joins_more(table, column, leading[0]) for column in persons):
            return leading
        return [persons[0], *(column for column in persons[1:] if _joins_more(table, column, persons[0]))]
    found = (leading or [column for column in named(Role.ID, columns) if looks_like_id(table, column)])[:1]
    if found and len(set(people(table.text(found[0])))) == len(table):
        found += [c for c in columns if looks_like_id(table, c) and _joins_more(table, c, found[0])]
    return found


def plain_id(table: Table) -> str | None:
    """The subject's column, or None if the table has none or leaves it in doubt."""
    found = id_candidates(table)
    return found[0] if len(found) == 1 else None


def _in_doubt(table: Table, candidates: list[str]) -> UserError:
    if candidates:
        why = f"Columns {listing(map(repr, candidates))} disagree about which rows are one person"
    else:
        first = table.columns[0]
        holds = "row numbers" if is_row_numbers(table, first) else listing(map(repr, table.text(first)[:3]))
        why = f"Its first column, {first!r}, holds {holds}, and no other is named like `subject`"
    return UserError(
        f"It is not clear which column of {table.name} is the subject's ID. {why}. "
        f"Name it with --id, or add one. The columns are {listing(map(repr, table.columns), 12)}."
    )


def find_id(table: Table, given: str | None = None) -> str:
    """The column of subject IDs: the one `given`, or the plain one, or else an error that asks for it."""
    if not len(table):
        raise UserError(f"{table.name} has no rows.")
    found = [table.find(given)] if given else id_candidates(table)
    if len(found) != 1:
        raise _in_doubt(table, found)
    column, ids = found[0], table.text(found[0])
    if (empty := ids == "").any():
        raise UserError(
            f"{table.place(int(empty.argmax()))}: the ID in {column!r} is empty. "
            "Fill it in, or name the column of IDs with --id."
        )
    if not given and column != table.columns[0]:
        log.info("Column %r of %s is taken as the ID.", column, table.name)
    if hides_visits(ids):
        log.info("The %d IDs in %r are visits of %d people.", len(set(ids)), column, len(set(people(ids))))
    return column


def person_keys(frame: pd.DataFrame, ids: np.ndarray) -> list[np.ndarray]:
    """Keys that are equal for rows of one person: by `ids`, and by any column named for the subject."""
    table = Table(frame[list(dict.fromkeys([*frame.columns[:1], *named(Role.PERSON, frame.columns)]))])
    keys = [kept_together(ids)]
    for column in person_columns(table):
        cells = people(table.labels(column))
        keys.append(np.where(cells == "", -1 - np.arange(len(table)), pd.factorize(cells)[0]))
    return keys


def _id_columns(left: Table, right: Table, given: str | None) -> tuple[str, str]:
    """Each table's ID column. One that both tables have is used in both."""
    if given and not (left.has(given) or right.has(given)):
        left.find(given)
    if not given:
        plain = filter(None, (plain_id(right), plain_id(left)))
        given = next((name for name in plain if left.has(name) and right.has(name)), None)
    first, second = (given if given and table.has(given) else None for table in (left, right))
    column = find_id(left, first)
    other = column if right is left else find_id(right, second)
    for table, own, theirs in [] if given else [(left, column, other), (right, other, column)]:
        # Any numbers join to row numbers, and so a clean join would prove nothing.
        if not is_named(own, Role.PERSON) and _counts_rows(table, own) and not is_named(theirs, Role.ID):
            raise UserError(
                f"Column {own!r} of {table.name} counts its rows, and the other table's ID is {theirs!r}. "
                f"If they are the same IDs, pass --id {own!r}. Otherwise add {theirs!r} to {table.name}."
            )
    return column, other


def _by_person(table: Table, column: str) -> Table:
    """The table with people in its ID column. The visits that the IDs named become its sessions."""
    persons, visits = people_and_visits(table.text(column))
    own_sessions = any(table.labels(name).any() for name in named(Role.SESSION, table.columns))
    return table.with_columns({column: persons} | ({} if own_sessions else {"session": visits}))


def align_subjects(left: Table, right: Table, given: str | None) -> list[tuple[Table, np.ndarray]]:
    """Two tables that are to be joined, each with its rows' people. `given` may name either's ID column."""
    sides = list(zip((left, right), _id_columns(left, right, given), strict=True))
    ids = [table.text(column) for table, column in sides]
    if any(map(hides_visits, ids)) or set(ids[0]).isdisjoint(ids[1]):
        split = {table: _by_person(table, column) for table, column in sides}
        sides = [(split[table], column) for table, column in sides]
    return [(table, table.text(column)) for table, column in sides]
