"""Guesses a study's settings from its tables. What a table leaves in doubt is None, for the user to give."""

from typing import Any

from distmarker.inputs.adam import parameters
from distmarker.inputs.arms import untreated_arm
from distmarker.inputs.column_names import Role, first_named, is_named, named, spelt_like
from distmarker.inputs.image_files import SUFFIXES
from distmarker.inputs.onset.censoring import event_flags
from distmarker.inputs.people import people
from distmarker.inputs.scales import find_scale
from distmarker.inputs.subject_ids import id_candidates, plain_id
from distmarker.inputs.tables import Table
from distmarker.inputs.times import code_months
from distmarker.inputs.waves import scales_in_waves, wave_columns
from distmarker.settings.durations import MONTHS_PER

_CONTROL = ("cn|nc|hc|cu|nl|nad|controls?|normal|healthy|nondemented",)
_CASE = ("ad|dementia|demented|cases?|alzheimers?",)
_IMPAIRED = ("mci", "[ela]mci")
_AT_BASELINE = (".*(bl|baseline)",)
_UNITS = {"months": Role.MONTHS, "years": Role.YEARS, "weeks": Role.WEEKS, "days": Role.DAYS}
_USUAL_HORIZON = 24


def has_follow_up(table: Table) -> bool:
    """Whether a subject has several rows, or a scale has several waves."""
    if scales_in_waves(table):
        return True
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


def _horizon(months: list[float]) -> float | str:
    """The usual trial's length, or the last named visit of a shorter study."""
    last = max((month for month in months if month > 0), default=_USUAL_HORIZON)
    if last >= _USUAL_HORIZON:
        return _USUAL_HORIZON
    return int(last) if last % 1 == 0 else f"{last / MONTHS_PER['weeks']:.4g}w"


def _follow_up(visits: Table) -> dict[str, Any]:
    """The outcomes and the times, in any layout."""
    if in_waves := scales_in_waves(visits):
        waves = wave_columns(visits, in_waves[0])
        months = [wave.position for wave in waves if wave.kind == "time"]
        return {"outcome": in_waves, "time": "wave" if len(months) > 1 else None, "horizon": _horizon(months)}
    names = [name for name in parameters(visits) or visits.columns if not spelt_like(_AT_BASELINE, [name])]
    scales = {name: scale.name for name in names if (scale := find_scale(name))}
    outcomes = sorted(scales, key=lambda name: not scales[name].startswith("CDR"))  # The usual primary.
    time = _time(visits)
    cells = set(visits.text(time["time"]) if time["time"] else ())
    return {"outcome": outcomes or None, **time, "horizon": _horizon([code_months(cell) for cell in cells])}


def _impaired(table: Table) -> list[str]:
    for column in named(Role.LABEL, table.columns):
        if impaired := spelt_like(_IMPAIRED, sorted(set(table.labels(column)))):
            return [f"{column}={value}" for value in impaired]
    return []


def enrich(visits: Table, subjects: Table | None) -> dict[str, Any]:
    """[enrich], less its paths. `subjects` is the table of scans, if the study has one."""
    found = {"id": plain_id(visits)} | _follow_up(visits) | ({} if subjects else {"marker": None})
    tables = [visits, subjects] if subjects else [visits]
    stages = next(filter(None, map(_impaired, tables)), [])
    where = stages + [arm for arm in map(untreated_arm, tables) if arm][:1]
    return found | ({"where": where} if where else {})


def onset(table: Table) -> dict[str, Any]:
    """[onset], less its path."""
    subject = {"id": plain_id(table)} if id_candidates(table) else {}
    target = first_named(Role.TIME_TO_ONSET, table.columns)
    event = {"event": flags[0]} if (flags := event_flags(table)) else {}
    return {"target": target, **event, **subject}
