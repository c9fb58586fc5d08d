"""The one reading of conditions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distmarker.errors import UserError
from distmarker.inputs.conditions import meeting, read_classes, rows_where
from distmarker.inputs.tables import MissingCodes, Table, parse_missing
from distmarker.settings.conditions import Condition

NO_CODES = MissingCodes()


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("dx=MCI", ("dx", "=", "MCI")),
        (" dx == late MCI ", ("dx", "=", "late MCI")),
        ("site!=3", ("site", "!=", "3")),
        ("z score ≥ -1.5", ("z score", ">=", "-1.5")),
        ("volume<1e3", ("volume", "<", "1e3")),
        ("age>65=yes", ("age>65", "=", "yes")),
        ("band=<65", ("band", "=", "<65")),
    ],
)
def test_a_condition_reads_back_from_its_own_text(text, parts):
    condition = Condition.parse(text)
    assert condition == parts and Condition.parse(str(condition)) == condition
    assert condition.is_bound == (parts[1] not in ("=", "!="))


@pytest.mark.parametrize("text", ["", "age", "age=", "=3", ">5", "age>old", "age>=nan", "age>=1,5"])
def test_other_text_is_refused(text):
    with pytest.raises(UserError, match="NAME>=NUMBER"):
        Condition.parse(text)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["<", "<=", ">", ">="]), st.integers(0, 9))))
def test_bounds_agree_with_pandas(bounds):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 10, (50, 2)), columns=["a", "b"]).mask(rng.random((50, 2)) < 0.1)
    asked = [Condition.parse(f"{column}{sign}{limit}") for column, sign, limit in bounds]
    expected = np.all([np.ones(50, bool), *(frame.eval(str(condition)) for condition in asked)], 0)
    np.testing.assert_array_equal(meeting(Table(frame), asked, NO_CODES), expected)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (["dx=cn", "DX=AD"], [0, 2, 4]),
        (["dx=CN", "dx=AD", "grade>1"], [2]),
        (["dx!=CN"], [1, 2]),
        (["grade!=1.0"], [1, 2, 3]),
    ],
)
def test_values_are_alternatives_and_a_missing_one_meets_nothing(where, rows):
    table = Table(pd.DataFrame({"dx": ["CN", "MCI", "AD", "n/a", "CN"], "grade": [1, 2, 3, 4, 77]}))
    assert np.flatnonzero(rows_where(table, where, parse_missing(["grade=77"]))).tolist() == rows


def test_conditions_that_nobody_meets_are_refused():
    with pytest.raises(UserError, match="no row with age>80 and age<60"):
        rows_where(Table(pd.DataFrame({"age": [50, 90]})), ["age>80", "age<60"], NO_CODES)


GRADES = Table(pd.DataFrame({"grade": [0, 2, 9, 12, None], "band": ["<65", ">=65", "<65", "", ">=65"]}))


@pytest.mark.parametrize(
    ("column", "control", "case", "controls", "cases"),
    [
        ("grade", "<=2", "> 2", [0, 1], [2, 3]),
        ("grade", "0", ">=9", [0], [2, 3]),
        ("grade", "<6", ">5", [0, 1], [2, 3]),
        ("band", "<65", ">=65", [0, 2], [1, 4]),
    ],
)
def test_labels_take_bounds(column, control, case, controls, cases):
    found = read_classes(GRADES, column, control, case, NO_CODES)
    assert [np.flatnonzero(rows).tolist() for rows in found] == [controls, cases]


@pytest.mark.parametrize(
    ("control", "case"), [("<=2", ">=2"), ("2", ">1"), ("<=5", ">=5"), ("<8", ">3"), (">20", ">30")]
)
def test_overlapping_classes_are_refused(control, case):
    with pytest.raises(UserError, match="overlap"):
        read_classes(GRADES, "grade", control, case, NO_CODES)
