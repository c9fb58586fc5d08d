"""Visit times in months, from numbers, visit codes or dates."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.settings.durations import DAYS_PER_MONTH, MONTHS_BY_INITIAL, UNIT_WORDS

_BASELINE = re.compile(r"bl|base ?line|randomi[sz]ation")
_SCREENING = re.compile(r"sc|scmri|screen|screening( \d)?")
_WORD = f"(?P<unit>{UNIT_WORDS})"
_COUNT = r"(?P<count>\d{1,5}(\.\d+)?)"
_CODES = [re.compile(f"{_WORD} ?{_COUNT}"), re.compile(f"{_COUNT} ?{_WORD}")]
_FILLER = re.compile(r"^ses | arm \d+[a-z]?$| ?\(arm \d+.*\)$|\b(visit( \d+)?|follow ?up|fu|assessment)\b")
"""What BIDS and REDCap put around the time: ses-M06, 6_month_follow_up_arm_1."""
_CLOCK = re.compile(r"[T ]\s*\d{1,2}:\d\d.*")
_PART = r"(\d\d?|[^\W\d_]{3,9})"
_SAS_DATE = re.compile(r"^(\d\d?)([A-Za-z]{3})(\d\d|\d{4})$")
_DATE = re.compile(
    rf"(\d{{4}}|{_PART})[-/., ]+{_PART}[-/., ]+\d{{1,4}}|(19|20)\d\d[01]\d[0-3]\d|{_SAS_DATE.pattern}"
)
_FORMATS = [
    "%Y %m %d",
    *(
        f"{order} {year}"
        for year in ("%Y", "%y")
        for order in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
    ),
    "%y %m %d",
]


@dataclass(frozen=True, eq=False)
class Times:
    """A column of times.

    `months` has one value per row, NaN if missing. Its zero depends on `kind`: baseline for "codes",
    1 January 1970 for "dates", and the table's own for "numbers" (baseline, or birth for an age).
    `screening` marks screening visits, which count as month 0 and may share it with a baseline visit.
    """

    months: np.ndarray
    kind: Literal["numbers", "codes", "dates"]
    screening: np.ndarray

    @property
    def from_baseline(self) -> bool:
        """Whether 0 is known to be baseline, even for a subject with no row there."""
        return self.kind == "codes"

    @property
    def are_dates(self) -> bool:
        """Whether only the differences within a subject have meaning."""
        return self.kind == "dates"


def is_date(text: str) -> bool:
    """Whether a cell has the shape of a date, and is no visit code."""
    if re.search("[A-Za-z]", text) and not np.isnan(code_months(text)):
        return False
    return bool(_DATE.fullmatch(_CLOCK.sub("", text))) and not re.fullmatch(r"\d{1,3}([., ]\d{3})+.*", text)


def _plain_code(text: str) -> str:
    spaced = re.sub(r"_|(?<=[a-z])-(?=[a-z])|(?<=\d)-(?=[a-z])|(?<=^ses)-", " ", text.lower())
    return " ".join(_FILLER.sub("", spaced).split())


def code_months(text: str) -> float:
    """Months since baseline, by a code such as bl, m06, "Week 24" or month_6_arm_1; NaN if it names none."""
    code = _plain_code(text)
    if _BASELINE.fullmatch(code) or _SCREENING.fullmatch(code):
        return 0.0
    match = next(filter(None, (form.fullmatch(code) for form in _CODES)), None)
    return float(match["count"]) * MONTHS_BY_INITIAL[match["unit"][0]] if match else np.nan


def from_codes(cells: np.ndarray, where: str) -> Times:
    """Read visit codes and the names of events. Missing cells are ""."""
    places, distinct = pd.factorize(cells)
    months = np.array([code_months(text) for text in distinct], float)
    if strange := sorted(distinct[np.isnan(months) & (distinct != "")]):
        raise UserError(
            f"{where} has unknown visit codes: {listing(map(repr, strange), 20)}. Expected numbers, dates, "
            "or codes such as bl, sc, m06, y2, 'Week 24' and month_6_arm_1. Remove those rows, or use a "
            "column of dates."
        )
    screening = np.array([bool(_SCREENING.fullmatch(_plain_code(text))) for text in distinct], bool)
    return Times(months[places], "codes", screening[places])


def _days(cells: np.ndarray, form: str) -> np.ndarray:
    tidy = [re.sub(r"[-/., ]+", " ", _CLOCK.sub("", text)) for text in cells]
    tidy = [re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text) for text in tidy]
    tidy = [_SAS_DATE.sub(r"\1 \2 \3", text) for text in tidy]
    dates = pd.to_datetime(pd.Series(tidy, dtype=object), format=form, errors="coerce")
    return ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)


def from_dates(cells: np.ndarray, column: np.ndarray, where: str) -> Times:
    """Read dates in one format, which the whole `column` must settle. Missing cells are ""."""
    distinct = pd.unique(np.concatenate([cells, column]))
    readings = {form: _days(distinct, form) for form in _FORMATS}
    counts = {form: np.isfinite(days).sum() for form, days in readings.items()}
    best, *rivals = (form for form in _FORMATS if counts[form] == max(counts.values()))
    places = pd.Index(distinct).get_indexer(cells)
    days = readings[best][places]
    if (bad := np.isnan(days) & (cells != "")).any():
        raise UserError(
            f"{where} has {listing(map(repr, pd.unique(cells[bad])))}, which cannot be read as dates in the "
            "form of the others. Write every date as YYYY-MM-DD."
        )
    # No program writes a two-digit year first with slashes or points; with hyphens, some do.
    for form in rivals:
        differs = (readings[form][places] != days) & (cells != "")
        if differs.any() and (form != "%y %m %d" or "-" in cells[differs][0]):
            raise UserError(
                f"{where} has dates such as {cells[differs][0]!r}, whose order of day and month is "
                "ambiguous. Write them as YYYY-MM-DD."
            )
    return Times(days / DAYS_PER_MONTH, "dates", np.zeros(len(cells), bool))
