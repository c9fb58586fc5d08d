"""Each table past a limit is refused by a process that may not exceed 1 GiB."""

import io
import os
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from isal import igzip

from distmarker.inputs.table_files import MAX_BYTES, MAX_CELLS, MAX_COLUMNS, MAX_ROWS

READER = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from distmarker.errors import UserError
from distmarker.inputs.tables import read_table
for path in sys.argv[1:]:
    try:
        print(len(read_table(path)))
    except UserError as error:
        print(error)
"""
SHEET = b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'


def workbook(path, piece, repeats, part="xl/worksheets/sheet1.xml"):
    empty = io.BytesIO()
    openpyxl.Workbook().save(empty)
    with (
        zipfile.ZipFile(empty) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in set(old.namelist()) - {part}:
            new.writestr(name, old.read(name))
        new.writestr(part, SHEET + piece * repeats + b"</sheetData></worksheet>")


def sparse(path):
    with path.open("wb") as file:
        file.truncate(50 * MAX_BYTES)


CASES = {
    "huge.csv": (sparse, "128 MiB"),
    "endless.csv.gz": (lambda path: path.write_bytes(igzip.compress(b"1,2\n" * 2**22) * 500), "128 MiB"),
    "long.csv": (lambda path: path.write_bytes(b"a,b\n" * (MAX_ROWS + 1)), "1,048,576 rows"),
    "wide.csv": (lambda path: path.write_bytes((b"a," * MAX_COLUMNS + b"a\n") * 2), "16,384 columns"),
    "full.csv": (lambda path: path.write_bytes((b"1," * 999 + b"1\n") * (MAX_CELLS // 999)), "cells"),
    "inflates.xlsx": (lambda path: workbook(path, b" ", MAX_BYTES), "128 MiB, once unpacked"),
    "strings.xlsx": (lambda path: workbook(path, b"<si/>", 2**22, "xl/sharedStrings.xml"), "16 MiB"),
    "long.xlsx": (lambda path: workbook(path, b"<row><c><v>1</v></c></row>", MAX_ROWS + 1), "rows"),
    "wide.xlsx": (lambda path: workbook(path, b"<row>" + b"<c/>" * 10**7 + b"</row>", 1), "columns"),
    "far.xlsx": (lambda path: workbook(path, b'<row r="999999999"><c><v>1</v></c></row>', 1), "rows"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's address-space limit")
def test_tables_past_each_limit_are_refused_within_one_gib(tmp_path):
    for name, (write, _) in CASES.items():
        write(tmp_path / name)
    ran = subprocess.run(
        [sys.executable, "-c", READER, *CASES],
        cwd=tmp_path,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    for (name, (_, limit)), message in zip(CASES.items(), ran.stdout.splitlines(), strict=True):
        assert message.startswith(f"{name} is past the limit")
        assert limit in message
        (tmp_path / name).unlink()
