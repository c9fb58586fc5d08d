import datetime

import numpy as np
import pandas as pd
import pytest

from distmarker.errors import UserError
from distmarker.inputs.tables import Table
from distmarker.inputs.times import is_date


def table(*cells):
    return Table(pd.DataFrame({"time": cells}), "visits.csv")


def test_visit_codes_count_from_baseline_whatever_the_unit():
    times = table("bl", "sc", "m06", "M12", "m108", "y2", "ses-M18", "n/a").months("time", "days")
    np.testing.assert_array_equal(times.months, [0, 0, 6, 12, 108, 24, 18, np.nan])
    assert times.from_baseline
    assert list(np.flatnonzero(times.screening)) == [1]


def test_unknown_codes_are_all_listed():
    with pytest.raises(UserError, match="'uns1', 'v06'"):
        table("bl", "v06", "m06", "uns1").months("time", "months")


@pytest.mark.parametrize(("unit", "cell"), [("days", "730.5"), ("months", "24"), ("years", "2,0")])
def test_numbers_follow_their_unit(unit, cell):
    times = table("0", cell).months("time", unit)
    np.testing.assert_allclose(times.months, [0, 24])
    assert times.kind == "numbers"


def test_numbers_need_a_unit():
    with pytest.raises(UserError, match="unit"):
        table("0", "6").months("time")


DAYS = [datetime.date(2011, 3, 4), datetime.date(2012, 3, 24), datetime.date(2013, 11, 2)]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d-%b-%Y",
        "%d%b%Y",
        "%B %d, %Y",
        "%Y-%m-%dT10:30:00Z",
    ],
)
def test_dates_in_any_settled_form(form):
    visits = table(*(day.strftime(form) for day in DAYS), "-4")
    times = visits.months("time", "years", missing=[-4])
    expected = [(day - datetime.date(1970, 1, 1)).days * 12 / 365.25 for day in DAYS]
    np.testing.assert_allclose(times.months, [*expected, np.nan])
    assert times.are_dates
    assert visits.take([0]).months("time").months == times.months[:1]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["03/04/2011", "05/06/2012"], "ambiguous"),
        (["11-03-24", "12-03-25"], "ambiguous"),
        (["24/03/2011", "03/24/2012"], "cannot be read as dates"),
        (["2011-03-04", "2011-02-30", "2012-01-01"], "2011-02-30"),
    ],
)
def test_doubtful_dates_are_refused(cells, cause):
    with pytest.raises(UserError, match=cause):
        table(*cells).months("time")


def test_an_id_with_hyphens_is_no_date():
    assert not any(map(is_date, ["01-701-1015", "CDISC01-7-1015", "701-12-15"]))
