import datetime
import gzip
import zipfile

import fsspec
import numpy as np
import openpyxl
import pandas as pd
import pytest

from distmarker.errors import UserError
from distmarker.inputs.tables import Table, read_table

CLEAN = "subject,group,age,icv\n007,CN,70.5,1500\n1e5,AD,81,987\nNA,AD,n/a,1234\n011_S_0002,CN,66.25,1100\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)

SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.replace("70.5", '"70,5"').replace("66.25", '"66,25"'),
    "stated separator": "sep=;\n" + GERMAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n  \n\n"),
    "title": "Baseline, as exported\n\n" + GERMAN,
    "padded title": "Baseline,,,\nExported,2024-03-01,,\n,,,\n" + CLEAN,
    "group names above": "Who,,Measures,\n" + CLEAN,
    "comments": "# exported, twice\n" + CLEAN + "# end\n",
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "spaces around quotes": CLEAN.replace("CN", ' "CN" '),
    "letter case": HEADER.upper() + "\n" + BODY.replace("AD", "ad", 1),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "units": f"{HEADER}\n,,years,ml\n{BODY}",
    "total": CLEAN + "Total,,217.75,4821\n",
    "repeated header": CLEAN.replace("NA,", f"{HEADER}\nNA,"),
    "spaced thousands": CLEAN.replace("1500", "1\u202f500"),
}


def check(table):
    assert [column.lower() for column in table.columns] == HEADER.split(",")
    assert list(table.text("subject")) == ["007", "1e5", "NA", "011_S_0002"]
    assert list(table.matches("group", "AD")) == [False, True, True, False]
    np.testing.assert_array_equal(table.numbers("age"), [70.5, 81, np.nan, 66.25])
    np.testing.assert_array_equal(table.numbers("icv"), [1500, 987, 1234, 1100])


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_users_save_it_equals_the_clean_one_now_and_once_stored(read, form):
    table = read(SAVED[form])
    check(table)
    check(Table(pd.DataFrame(table.frame.to_dict("list")), "cohort"))


def test_gzip_and_urls(read):
    check(read(gzip.compress(SAVED["tabs"].encode()), "table.tsv.gz"))
    fsspec.filesystem("memory").pipe_file("/tables/clean.csv", CLEAN.encode())
    check(read_table("memory://tables/clean.csv"))


def test_what_is_left_out_is_announced(read, caplog):
    read("Title\n" + SAVED["total"])
    assert "header is taken to be line 2" in caplog.text
    assert "line 7 is left out, as a total" in caplog.text


def test_semicolons_in_a_note_do_not_change_the_separator(read):
    assert list(read("id,note\na,x;y;z\nb,x;y;z\n").text("note")) == ["x;y;z"] * 2


def test_an_unnamed_index_column_is_the_first(read):
    assert read('"","group"\n"a","CN"\n"b","AD"\n').columns == ["column 1", "group"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        (CLEAN.replace("CN", "Témoin").encode("cp1252"), "not UTF-8"),
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("70.5", "70,5"), "line 2.*5 cells"),
        (CLEAN.replace("70.5", "70,5").replace("\n", ",\n"), "line 2.*6 cells"),
        (CLEAN[:-9], "line 5.*3 cells"),
        (CLEAN.replace("1e5", '"1e5'), "line 3.*quotation"),
        (CLEAN.replace("icv", "age"), "several columns named 'age'"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_a_wrong_path_or_format_is_named(read, tmp_path):
    with pytest.raises(UserError, match=r"absent\.csv does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(UserError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(UserError, match="not a readable xlsx"):
        read(CLEAN, "renamed.xlsx")
    with pytest.raises(UserError, match="Cannot read"):
        read(gzip.compress(CLEAN.encode())[:-12], "cut.csv.gz")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


ROWS = [
    HEADER.split(","),
    [7, "CN", 70.5, 1500.0],
    ["1e5", "AD", 81, "987"],
    [],
    ["NA", "AD", "#N/A", 1234],
    ["011_S_0002", "CN", 66.25, 1100],
]


def test_a_workbook_reads_as_it_shows(tmp_path):
    book = workbook(tmp_path / "book.XLSX", blank=[], data=[["A title"], *ROWS])
    book["data"]["A3"].number_format = "000"
    book.save(tmp_path / "book.XLSX")
    check(read_table(tmp_path / "book.XLSX"))


def test_a_sheet_can_be_named_and_the_choice_is_announced(tmp_path, caplog):
    path = tmp_path / "book.xlsx"
    workbook(path, first=ROWS, visits=[["day"], [datetime.datetime(2020, 2, 1)]])
    assert len(read_table(path)) == 4
    assert "Reading 'first'" in caplog.text
    assert list(read_table(f"{path}#visits").text("day")) == ["2020-02-01"]
    with pytest.raises(UserError, match="Did you mean 'visits'"):
        read_table(f"{path}#visit")


def test_a_formula_gives_its_saved_result_and_never_passes_for_missing(tmp_path):
    workbook(tmp_path / "fresh.xlsx", data=[["id", "x"], ["a", "=1+1"], ["b", 3]])
    with pytest.raises(UserError, match=r"=1\+1"):
        read_table(tmp_path / "fresh.xlsx").numbers("x")
    with zipfile.ZipFile(tmp_path / "fresh.xlsx") as old, zipfile.ZipFile(tmp_path / "run.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"</f><v />", b"</f><v>2</v>").replace(b"<v></v>", b"<v>2</v>")
            )
    assert list(read_table(tmp_path / "run.xlsx").numbers("x")) == [2, 3]
