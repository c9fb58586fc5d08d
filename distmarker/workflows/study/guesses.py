"""Guesses a study's settings from its tables. What a table leaves in doubt is None, for the user to give."""

from typing import Any

from distmarker.inputs.column_names import Role, first_named, is_named, named, spelt_like
from distmarker.inputs.image_files import SUFFIXES
from distmarker.inputs.people import people
from distmarker.inputs.scales import find_scale
from distmarker.inputs.subject_ids import id_candidates, plain_id
from distmarker.inputs.tables import Table

_CONTROL = ("cn|nc|hc|cu|nl|nad|controls?|normal|healthy|nondemented",)
_CASE = ("ad|dementia|demented|cases?|alzheimers?",)
_IMPAIRED = ("mci", "[ela]mci")
_UNITS = {"months": Role.MONTHS, "years": Role.YEARS, "days": Role.DAYS}


def repeats_subjects(table: Table) -> bool:
    """Whether a subject has several rows."""
    return any(len(set(people(table.text(column)))) < len(table) for column in id_candidates(table))


def image_columns(table: Table) -> list[str]:
    """The columns that hold paths of images."""
    return [
        name for name in table.columns if any(cell.lower().endswith(SUFFIXES) for cell in table.text(name))
    ]


def has_target(table: Table) -> bool:
    """Whether a column is named as a time to onset."""
    return bool(named(Role.TIME_TO_ONSET, table.columns))


def ingest(table: Table) -> dict[str, Any]:
    """[ingest], less its paths."""
    column = plain_id(table)
    repeated = column and len(set(table.text(column))) < len(table)
    sessions = {"session": first_named(Role.SESSION, table.columns)} if repeated else {}
    return {"image": image_columns(table) or None, "id": column, **sessions}


def marker(table: Table) -> dict[str, Any]:
    """[marker]. Numeric labels are not guessed at: 1 is the control in some tables, the case in others."""
    for column in dict.fromkeys([*named(Role.LABEL, table.columns), *table.columns]):
        labels = set(table.labels(column))
        controls, cases = spelt_like(_CONTROL, labels), spelt_like(_CASE, labels)
        if len(controls) == len(cases) == 1:
            return {"label": column, "control": controls[0], "case": cases[0]}
    return {"label": first_named(Role.LABEL, table.columns), "control": None, "case": None}


def _time(visits: Table) -> dict[str, Any]:
    columns = sorted(visits.columns, key=lambda name: name.casefold() == "age")  # Age is the coarsest time.
    for column in columns:
        if is_named(column, Role.VISIT_CODE_OR_DATE) and not visits.is_numeric(column):
            return {"time": column}
        for unit, role in _UNITS.items():
            if is_named(column, role):
                return {"time": column, "time_unit": unit}
    return {"time": None, "time_unit": None}


def enrich(visits: Table, subjects: Table | None) -> dict[str, Any]:
    """[enrich], less its paths. `subjects` is the table of scans, if the study has one."""
    scales = {column: scale.name for column in visits.columns if (scale := find_scale(column))}
    outcomes = sorted(scales, key=lambda column: not scales[column].startswith("CDR"))  # The usual primary.
    found: dict[str, Any] = {"outcome": outcomes or None, "id": plain_id(visits)}
    found |= _time(visits) | {"horizon": 24} | ({} if subjects else {"marker": None})
    for table in filter(None, (visits, subjects)):
        for column in named(Role.LABEL, table.columns):
            if impaired := spelt_like(_IMPAIRED, sorted(set(table.labels(column)))):
                return found | {"where": [f"{column}={value}" for value in impaired]}
    return found


def onset(table: Table) -> dict[str, Any]:
    """[onset], less its path."""
    subject = {"id": plain_id(table)} if id_candidates(table) else {}
    return {"target": first_named(Role.TIME_TO_ONSET, table.columns), **subject}
