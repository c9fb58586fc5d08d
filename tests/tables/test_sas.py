"""SAS files, written by ReadStat, read as the same table saved as CSV."""

import datetime

import pandas as pd
import pyreadstat
import pytest

from distmarker.errors import UserError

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


def test_a_damaged_or_foreign_file_is_refused(read, transport):
    content = transport(FRAME)
    for bad in (content[:-7], content[:400], b"a,b\n1,2\n" * 100, b""):
        for name in ("a.xpt", "a.sas7bdat"):
            with pytest.raises(UserError, match=f"Cannot read .*{name}"):
                read(bad, name)
    with pytest.raises(UserError, match="several data sets"):
        read(content + content[240:], "a.xpt")
