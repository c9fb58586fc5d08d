import csv
import io

import fsspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from distmarker.inputs.tables import csv_bytes, read_table

HOSTILE = [
    "=1+1",
    "+a",
    "-a",
    "@SUM(A1)",
    "'=1+1",
    "<b>",
    "a;=1+1",
    "a\t=1",
    'a" ,b',
    "007",
    "NA",
    "-4",
    "#1",
]


def read_back(frame):
    fsspec.filesystem("memory").pipe_file("/tables/written.csv", csv_bytes(frame))
    return read_table("memory://tables/written.csv")


@settings(max_examples=200)
@given(st.lists(st.text("=+-@'\",;|#\t\n a1é", min_size=1).map(str.strip), min_size=1, max_size=5))
@example(HOSTILE)
def test_text_reads_back_unchanged(ids):
    assert list(read_back(pd.DataFrame({"subject": ids, "=x": 0.5})).text("subject")) == ids


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=5))
def test_numbers_read_back_exactly(values):
    np.testing.assert_array_equal(read_back(pd.DataFrame({"id": "a", "z": values})).numbers("z"), values)


def test_no_cell_starts_a_formula_and_numbers_stay_numbers():
    written = csv_bytes(pd.DataFrame({"=id": HOSTILE, "x": -1.5})).decode()
    cells = [cell for row in csv.reader(io.StringIO(written)) for cell in row]
    assert {cell for cell in cells if cell[0] in "=+-@"} == {"-4", "-1.5"}
    assert '"a;=1+1"' in written


@pytest.mark.parametrize("dtype", ["float32", "Int64", "object"])
def test_missing_values_are_empty_cells(dtype):
    frame = pd.DataFrame({"id": ["a", "b"], "x": pd.Series([None, 2], dtype=dtype)})
    assert csv_bytes(frame).startswith(b"id,x\na,\nb,2")
