"""Takes trial data in any of their usual layouts to one row per observed visit."""

from collections.abc import Sequence

from distmarker.errors import unknown
from distmarker.inputs import adam, waves
from distmarker.inputs.subject_ids import find_id
from distmarker.inputs.table_text import name_key
from distmarker.inputs.tables import Table
from distmarker.settings.analysis import Analysis


def offers(table: Table, name: str) -> bool:
    """Whether a name is a column, a parameter or a set of waves, and so a column of the tidy table."""
    parameter = name_key(name) in map(name_key, adam.parameters(table))
    return table.has(name) or parameter or bool(waves.wave_columns(table, name))


def _tidy(table: Table, wanted: Sequence[str], id_name: str | None, time: str, unit: str | None) -> Table:
    def id_column() -> str:
        return find_id(table, id_name if id_name and table.has(id_name) else None)

    if adam.parameters(table):
        return adam.by_visit(table, wanted, table.text(id_column()), time, unit)
    absent = (name for name in wanted if not (table.has(name) and table.has(time)))
    if any(waves.wave_columns(table, name) for name in absent):
        column = id_column()
        if len(set(table.text(column))) == len(table):
            return waves.by_visit(table, wanted, column, time)
    return table


def tidy_tables(
    scores: Table, visits: Table, analysis: Analysis, others: Sequence[str]
) -> tuple[Table, Table]:
    """Both tables with one row per observed visit; as one object if they were one. Tidy tables are kept.

    `others` names every column used beside the outcomes, since a name may be a parameter or have waves.
    """
    outcomes, id_name, time, unit = analysis.outcome, analysis.id, analysis.time, analysis.time_unit
    if codes := adam.parameters(visits):
        for name in outcomes:
            if not offers(visits, name):
                raise unknown("parameter or column", name, [*codes, *visits.columns], visits.name)
    tidy = _tidy(visits, [*outcomes, *others], id_name, time, unit)
    if scores is visits:
        return tidy, tidy
    if adam.parameters(scores):
        # The visits may be times to an event, whose AVAL means something else here.
        clock = time if scores.has(time) and time.upper() != "AVAL" else "AVISIT"
        scores = _tidy(scores, others, id_name, clock, unit)
    return scores, tidy
