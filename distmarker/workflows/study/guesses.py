"""Guesses a study's settings from its tables. What a table leaves in doubt is None, for the user to give."""

import re
from collections.abc import Iterable
from typing import Any

from distmarker.inputs.image_files import SUFFIXES
from distmarker.inputs.table_text import name_key
from distmarker.inputs.tables import Table

_ID = "(subj(ect)?|participant|patient)(id)?|ptid|rid|id"
_SESSION = "session(id)?|viscode2?|visit"
_LABEL = "diagnosis|dx|(research|dx)?group|label|status|class"
_CONTROL = "cn|nc|hc|cu|nl|nad|controls?|normal|healthy|nondemented"
_CASE = "ad|dementia|demented|cases?|alzheimers?"
_OUTCOME = r"cdr(sb|sob|global)?|mms(e|core)?|adas(cog)?\d*|moca|faq|m?pacc"
_UNITS = {"months": "m|months?(bl)?", "years": "years?(bl)?|age", "days": "days?(bl)?|mrdelay"}
_CODES_OR_DATES = "viscode2?|(exam|visit)?date"
_TARGET = "(years|time)toonset|eyo"


def _like(pattern: str, texts: Iterable[str]) -> list[str]:
    """The texts that match, whatever their case and punctuation, in the order of the pattern's choices."""
    plain = {text: re.sub(r"[\W_]", "", name_key(text)) for text in texts}
    choices = re.split(r"\|(?![^(]*\))", pattern)
    return list(dict.fromkeys(text for c in choices for text, key in plain.items() if re.fullmatch(c, key)))


def _first(pattern: str, texts: Iterable[str]) -> str | None:
    return next(iter(_like(pattern, texts)), None)


def id_column(table: Table) -> str:
    """The column of subject IDs."""
    return _first(_ID, table.columns) or table.columns[0]


def repeats_subjects(table: Table) -> bool:
    """Whether a subject has several rows."""
    return len(set(table.text(id_column(table)))) < len(table)


def image_columns(table: Table) -> list[str]:
    """The columns that hold paths of images."""
    return [
        name for name in table.columns if any(cell.lower().endswith(SUFFIXES) for cell in table.text(name))
    ]


def has_target(table: Table) -> bool:
    """Whether a column is named as a time to onset."""
    return bool(_like(_TARGET, table.columns))


def ingest(table: Table) -> dict[str, Any]:
    """[ingest], less its paths."""
    sessions = {"session": _first(_SESSION, table.columns)} if repeats_subjects(table) else {}
    return {"image": image_columns(table) or None, "id": id_column(table), **sessions}


def marker(table: Table) -> dict[str, Any]:
    """[marker]. Numeric labels are not guessed at: 1 is the control in some tables, the case in others."""
    for column in dict.fromkeys([*_like(_LABEL, table.columns), *table.columns]):
        labels = set(table.labels(column))
        controls, cases = _like(_CONTROL, labels), _like(_CASE, labels)
        if len(controls) == len(cases) == 1:
            return {"label": column, "control": controls[0], "case": cases[0]}
    return {"label": _first(_LABEL, table.columns), "control": None, "case": None}


def _time(visits: Table) -> dict[str, Any]:
    columns = sorted(visits.columns, key=lambda name: name.casefold() == "age")  # Age is the coarsest time.
    for column in columns:
        if _like(_CODES_OR_DATES, [column]) and not visits.is_numeric(column):
            return {"time": column}
        for unit, pattern in _UNITS.items():
            if _like(pattern, [column]):
                return {"time": column, "time_unit": unit}
    return {"time": None, "time_unit": None}


def enrich(visits: Table, subjects: Table | None) -> dict[str, Any]:
    """[enrich], less its paths. `subjects` is the table of scans, if the study has one."""
    found = {"outcome": _like(_OUTCOME, visits.columns) or None, "id": id_column(visits), **_time(visits)}
    found |= {"horizon": 24} | ({} if subjects else {"marker": None})
    for table in filter(None, (visits, subjects)):
        for column in _like(_LABEL, table.columns):
            if impaired := _like("mci|[ela]mci", sorted(set(table.labels(column)))):
                return found | {"where": [f"{column}={value}" for value in impaired]}
    return found


def onset(table: Table) -> dict[str, Any]:
    """[onset], less its path."""
    named = _first(_ID, table.columns)
    return {"target": _first(_TARGET, table.columns)} | ({"id": named} if named else {})
