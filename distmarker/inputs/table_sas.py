"""Reads SAS's transport files and data sets through pandas."""

import io
import math
import re
import struct
from typing import Any

import pandas as pd

from distmarker.errors import UserError
from distmarker.inputs.table_files import check_shape

SAS_FILE = re.compile(r"\.(xpt|sas7bdat)(\.gz)?$", re.IGNORECASE)

_CARD = 80
"""A transport file is padded with spaces to a multiple of this many bytes."""
_DATE_FORMAT = re.compile(rb"DATE|(YYMMDD|DDMMYY|MMDDYY)[BCDNPS]?|(E|B|IS)8601DA")
_ZERO_AS_READ = 16.0**-65
"""What pandas makes of a transport file's zero."""


def _transport(content: bytes, name: str) -> pd.DataFrame:
    if content.count(b"HEADER RECORD*******MEMBER") > 1:
        raise UserError(f"{name} holds several data sets. Export the one that is needed to its own file.")
    if len(content) % _CARD:
        raise ValueError("it is cut short")
    reader: Any = pd.read_sas(io.BytesIO(content), format="xport", encoding=None, iterator=True)
    # pandas takes blank cells near the end for padding, and would lose the last rows of a narrow table.
    reader.nobs = math.ceil(len(content[reader.record_start :].rstrip(b" ")) / reader.record_length)
    check_shape(name, reader.nobs, len(reader.fields), reader.nobs * len(reader.fields))
    frame = reader.read().replace(_ZERO_AS_READ, 0.0) if reader.nobs else pd.DataFrame()
    for column, field in zip(frame.columns, reader.fields, strict=False):
        if field["ntype"] == "numeric" and _DATE_FORMAT.fullmatch(field["nform"].upper()):
            frame[column] = pd.to_datetime(frame[column], unit="D", origin="1960-01-01")
    return frame


def _data_set(content: bytes, name: str) -> pd.DataFrame:
    reader: Any = pd.read_sas(io.BytesIO(content), format="sas7bdat", encoding="infer", iterator=True)
    check_shape(name, reader.row_count, reader.column_count, reader.row_count * reader.column_count)
    if not all(reader.column_names):  # As in some files that ReadStat writes. A lost DTYPE would go unseen.
        raise ValueError("the names of its last columns are unreadable")
    frame = reader.read()
    if len(frame) != reader.row_count:
        raise ValueError("it is cut short")
    return frame


def sas_frame(content: bytes, name: str) -> pd.DataFrame:
    """The file's table. A transport file states no encoding, so bytes that are not UTF-8 are escaped."""
    try:
        frame = (_transport if re.search(r"\.xpt(\.gz)?$", name.lower()) else _data_set)(content, name)
    except UserError:
        raise
    except (ValueError, LookupError, ArithmeticError, AttributeError, AssertionError, struct.error) as error:
        raise UserError(
            f"Cannot read {name} as a SAS data set or a version 5 transport file: "
            f"{str(error).rstrip('.')}. Copy it again, or export it as CSV."
        ) from error
    if frame.empty:
        raise UserError(f"{name} has a header and no rows.")
    return frame.map(lambda cell: cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell)
