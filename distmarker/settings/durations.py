"""Lengths of time, which are kept in months and may be given in any unit."""

import re
from typing import Annotated

from pydantic import BeforeValidator

DAYS_PER_MONTH = 365.25 / 12
MONTHS_PER = {"days": 1 / DAYS_PER_MONTH, "weeks": 7 / DAYS_PER_MONTH, "months": 1.0, "years": 12.0}
MONTHS_BY_INITIAL = {unit[0]: months for unit, months in MONTHS_PER.items()}
UNIT_WORDS = "d|days?|w|wks?|weeks?|m|mos?|months?|y|yrs?|years?"


def _in_months(given: object) -> object:
    if not isinstance(given, str) or not given.strip()[-1:].isalpha():
        return given
    if match := re.fullmatch(rf"(\d+\.?\d*|\.\d+) ?({UNIT_WORDS})", given.strip().lower()):
        return float(match[1]) * MONTHS_BY_INITIAL[match[2][0]]
    raise ValueError("expected months, or a number with its unit, such as 24w, 2y or 90d")


Months = Annotated[float, BeforeValidator(_in_months)]
"""24 is months; "24w" is weeks."""
