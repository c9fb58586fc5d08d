"""SAS files, written by ReadStat, read as the same table saved as CSV."""

import datetime
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

from distmarker.errors import UserError
from distmarker.inputs.tables import read_table

FRAME = pd.DataFrame(
    {
        "USUBJID": ["007", "Zoë", "c", "d"],
        "AVAL": [0, 25.1, None, -3],
        "ADT": [datetime.date(2014, 1, day) for day in (2, 3, 4, 5)],
        "DTYPE": ["AVERAGED", "", "", ""],
    }
)


@pytest.fixture
def transport(tmp_path):
    def write(frame):
        pyreadstat.write_xport(frame, tmp_path / "written.xpt", file_format_version=5, table_name="ADQS")
        return (tmp_path / "written.xpt").read_bytes()

    return write


@pytest.mark.parametrize("rows", [1, 2, 3, 4])
@pytest.mark.parametrize("width", [0, 90])
def test_a_transport_file_keeps_zeros_dates_and_its_last_rows(read, transport, rows, width):
    frame = pd.concat([FRAME, FRAME.tail(rows)]).assign(NOTE="x" * width)
    expected = read(frame.to_csv(index=False, float_format="%g"))
    pd.testing.assert_frame_equal(read(transport(frame), "ADQS.XPT").frame, expected.frame)


def test_a_data_set_is_read_unless_names_are_lost():
    """Both files hold FRAME less its dates, as ReadStat 1.1.8 converts it with and without a label."""
    found = read_table(Path(__file__).with_name("labelled.sas7bdat.gz"))
    pd.testing.assert_frame_equal(found.frame, read_table(FRAME.drop(columns="ADT")).frame)
    with pytest.raises(UserError, match="names of its last columns"):
        read_table(Path(__file__).with_name("unlabelled.sas7bdat.gz"))


def test_a_damaged_or_foreign_file_is_refused(read, transport):
    content = transport(FRAME)
    for bad in (content[:-7], content[:400], b"a,b\n1,2\n" * 100, b""):
        for name in ("a.xpt", "a.sas7bdat"):
            with pytest.raises(UserError, match=f"Cannot read .*{name}"):
                read(bad, name)
    with pytest.raises(UserError, match="several data sets"):
        read(content + content[240:], "a.xpt")
