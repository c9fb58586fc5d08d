import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distmarker.errors import UserError
from distmarker.inputs.tables import Table, parse_missing, read_table, unmatched


def table(**columns):
    return Table(pd.DataFrame(columns), "t.csv")


def test_a_misspelt_column_or_label_gets_its_near_matches():
    people = table(Diagnosis=["Demented", "Nondemented"])
    with pytest.raises(UserError, match="Did you mean 'Diagnosis'"):
        people.find("diagnsis")
    with pytest.raises(UserError, match="Did you mean 'Demented'"):
        people.matches("diagnosis", "demnted")


def test_columns_that_differ_only_by_case_must_be_spelt_exactly():
    both = table(Age=[1], AGE=[2])
    assert both.numbers("AGE") == [2]
    with pytest.raises(UserError, match="'Age', 'AGE'"):
        both.find("age")


def test_labels_ignore_case_and_number_format_but_ids_do_not():
    cells = ["F", "f", "n/a", "1", "1.0", "-", "None"]
    assert list(table(x=cells).labels("x")) == ["F", "F", "", "1", "1", "-", "None"]
    assert list(table(x=cells).text("x")) == cells
    assert list(np.flatnonzero(table(x=cells).matches("x", 1))) == [3, 4]


def test_a_frame_keeps_every_digit_and_whole_ids():
    people = read_table(pd.DataFrame({"id": [50772.0, np.nan], "x": [0.1 + 0.2, 1e-300]}))
    assert list(people.text("id")) == ["50772", ""]
    assert list(people.numbers("x")) == [0.1 + 0.2, 1e-300]


def test_a_typo_does_not_turn_a_number_into_a_category(read):
    people = read("id,age,site\na,70,x\n\nb,7l,1\nc,72,y\nd,,z\n")
    assert people.is_numeric("age")
    assert not people.is_numeric("site")
    with pytest.raises(UserError, match=r"line 4: column 'age'.*'7l'"):
        people.take([1, 2]).numbers("age")
    assert list(people.take(people.text("id") == "c").numbers("age")) == [72]


@pytest.mark.parametrize("text", ["inf", "1e999", "1_000", "0x10", "<5", "12%", "1,2,3", "#DIV/0!"])
def test_text_is_not_a_number(text):
    with pytest.raises(UserError, match="should hold numbers"):
        table(x=["1", text]).numbers("x")


@pytest.mark.parametrize(
    ("cells", "beside", "values"),
    [
        (["1,234", "0,5"], "", [1.234, 0.5]),
        (["1,234", "2"], "70,5", [1.234, 2]),
        (["1.234", "2"], "", [1.234, 2]),
        (["1,234", "1,234,567"], "", [1234, 1234567]),
        (["1,234", "2,000.5"], "", [1234, 2000.5]),
        (["1.234", "2.000,5"], "", [1234, 2000.5]),
        (["−2,5", "1,5E+03"], "", [-2.5, 1500]),
    ],
)
def test_the_decimal_mark_comes_from_evidence_that_a_subset_keeps(cells, beside, values):
    whole = table(x=cells, other=["", beside])
    assert list(whole.numbers("x")) == values
    assert whole.take([0]).numbers("x") == values[:1]


@pytest.mark.parametrize(
    ("cells", "beside", "cause"),
    [
        (["1,234", "987"], "", "could be 1.234 or 1234"),
        (["1,234", "987"], "70.5", "could be 1.234 or 1234"),
        (["1,234", "2.5"], "", "could be 1.234 or 1234"),
        (["1.234", "987"], "70,5", "could be 1.234 or 1234"),
        (["1.234", "1,234"], "", "could be 1.234 or 1234"),
        (["1.234", "1,234", "0.5"], "", "could be 1.234 or 1234"),
        (["1,5", "2.5"], "", "mixes decimal points and commas"),
    ],
)
def test_a_number_with_two_readings_is_refused(cells, beside, cause):
    with pytest.raises(UserError, match=cause):
        table(x=cells, other=beside).numbers("x")


def test_semicolons_put_a_lone_point_in_doubt(read):
    with pytest.raises(UserError, match=r"semicolons.*1\.234 or 1234"):
        read("id;icv\na;1.234\nb;987\n")


@given(
    st.lists(st.integers(0, 10**7), min_size=1, max_size=4),
    st.sampled_from([0, 1, 2, 3, 4]),
    st.sampled_from(["", ","]),
    st.booleans(),
)
def test_a_column_is_read_right_or_refused(integers, decimals, grouping, german):
    values = [integer / 10**decimals for integer in integers]
    cells = [f"{value:{grouping}.{decimals}f}" for value in values] + ["0.5"] * (decimals > 0)
    swap = str.maketrans(".,", ",.") if german else {}
    people = table(x=[cell.translate(swap) for cell in cells], age="70.5".translate(swap))
    try:
        assert list(people.numbers("x")[: len(values)]) == values
    except UserError:
        assert grouping


@pytest.mark.parametrize(
    ("column", "cells", "codes"),
    [
        ("MMSE", [29, -4, 21], "-4"),
        ("CDRSB_bl", [0, -1, 0.5], "-1"),
        ("MMSCORE", [29, 99, -1], "-1,99"),
        ("Hippocampus", [7100, -1, 6800], "-1"),
        ("FIQ", [103, -9999, 98], "-9999"),
        ("NPISCORE", [*range(10), -4], "-4"),
    ],
)
def test_an_unannounced_code_is_refused_and_an_announced_one_is_missing(column, cells, codes):
    people = table(**{column: cells})
    with pytest.raises(UserError, match=f"--missing '{column}={codes}'"):
        people.numbers(column)
    values = people.numbers(column, parse_missing([f"{column.lower()}={codes}"]))
    assert list(np.isnan(values)) == [str(cell) in codes.split(",") for cell in cells]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("memory", [-1, 0.3, -0.2, 1.4]),
        ("hippocampus_z", [-1, 3, 4]),
        ("years_to_onset", [-4, -1, 5, 12]),
        ("sex", [-1, 1, -1, -1, 1]),
        ("MMSE", [-1, -0.4, 0.2, -1.7]),
    ],
)
def test_a_real_negative_value_is_kept(column, cells):
    codes = parse_missing(["other=-1,-4"])
    assert list(table(**{column: cells}).numbers(column, codes)) == cells


def test_none_vouches_for_a_column_but_not_for_an_impossible_score():
    people, codes = table(x=[-1, 5, 6], mmse=[-4, 20, 30]), parse_missing(["x=none", "mmse=none"])
    assert list(people.numbers("x", codes["x"])) == [-1, 5, 6]
    with pytest.raises(UserError, match="-4"):
        people.numbers("mmse", codes)


@pytest.mark.parametrize("entry", ["-4", "MMSE", "MMSE=", "MMSE=four"])
def test_malformed_codes_are_refused(entry):
    with pytest.raises(UserError, match="MMSE=-4,-1"):
        parse_missing([entry])


def test_unmatched_ids_are_counted_and_shown_from_both_sides():
    found = unmatched(["50772", "50772", "a"], ["a", "sub-0050772", "b"])
    assert (found.left, found.right, found.left_rows, found.shared) == (
        ("50772",),
        ("sub-0050772", "b"),
        2,
        1,
    )
    text = found.describe("scores", "visits")
    assert "Only in scores: 1 (2 rows)" in text
    assert "'50772' and 'sub-0050772' are one subject" in text
    assert not unmatched(["a", "a"], ["a"])


def test_the_fingerprint_follows_the_cells_and_not_the_file(read):
    assert read("a,b\n1,2\n").fingerprint == read("a;b\r\n1;2").fingerprint != read("a,b\n1,3").fingerprint
