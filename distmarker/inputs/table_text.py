"""How values become a table's text, how two texts are compared, and the one CSV writer."""

import datetime
import os
import re
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd

from distmarker.errors import UserError
from distmarker.inputs.table_files import FORMULA

MISSING = frozenset({"", "n/a", "na", "nan", "null", "#n/a", "<na>", "nat"})
"""What stands for a missing value in any column but an ID, in any letter case."""

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_text(value: object) -> str:
    """A value as a spreadsheet shows it, with every digit: 3.0 is "3", and a missing value is ""."""
    if isinstance(value, str):
        return str(value).strip()
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip()


def name_key(text: str) -> str:
    """What is compared of a name: not its letter case, its spacing or how its accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def label_key(text: str) -> str:
    """What is compared of a label: its `name_key` less a full stop, or its value ("1" equals "1.0")."""
    key = name_key(text)
    if re.fullmatch(r"-?\d{1,15}(\.\d{1,12}|,\d{1,2})?", key):
        return f"{Decimal(key.replace(',', '.')).normalize():f}"
    return key.removesuffix(".")


def _written(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value)
    text = as_text(value)
    if FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text):
        text = f"'{text}"
    # Other separators are quoted too: a spreadsheet that splits on them would find a formula mid-cell.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;|\t\r\n]|^#', text) else text


def refuse_unless_csv(path: str | os.PathLike[str]) -> None:
    """Refuse to write CSV under a name that promises another format, which other programs would misread."""
    if suffix := re.search(r"\.(xls[xm]?|ods|tsv|gz|zip|json|parquet)$", os.fspath(path), re.IGNORECASE):
        raise UserError(f"The table is written as CSV, not as {suffix[0]}. End {os.fspath(path)} with .csv.")


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """A frame, less its index, as UTF-8 CSV that no spreadsheet runs and that `read_table` reads back."""
    columns = [[_written(name), *map(_written, column.array)] for name, column in frame.items()]
    return "".join(",".join(row) + "\n" for row in zip(*columns, strict=True)).encode()
