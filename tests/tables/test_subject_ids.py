"""Which column is the subject, and which IDs are one person."""

import numpy as np
import pandas as pd
import pytest

from distmarker.errors import UserError
from distmarker.inputs.people import kept_together, people, seen_among
from distmarker.inputs.subject_ids import align_subjects, find_id, person_keys
from distmarker.inputs.tables import Table, read_table

N = 24
ROWS, SHUFFLED = np.arange(1, N + 1), np.random.default_rng(0).permutation(3 * N)[:N]
NAMES, TWICE = [f"p{n}" for n in ROWS], [f"p{n // 2}" for n in ROWS]
PATHS, VOLUMES = [f"scans/{n}.nii.gz" for n in ROWS], ROWS * 1.37 + 3000.001


def saved(tmp_path, columns):
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    return read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"": ROWS, "code": TWICE}, "code"),
        ({"": SHUFFLED, "age": ROWS, "RID": ROWS + 7}, "RID"),
        ({"Unnamed: 0": SHUFFLED, "X": ROWS[::-1], "name": NAMES}, "name"),
        ({"...1": SHUFFLED, "ID": ROWS}, "ID"),
        ({"nr": ROWS - 1, "name": NAMES}, "name"),
        ({"": NAMES, "volume": VOLUMES}, "column 1"),
        ({"code": [f"{n:03}" for n in ROWS], "volume": VOLUMES}, "code"),
        ({"ID": ROWS, "volume": VOLUMES}, "ID"),
        ({"ID": ROWS, "RID": SHUFFLED, "PTID": NAMES}, "RID"),
        ({"REC_ID": SHUFFLED + 500, "PATNO": ROWS // 2 + 3000}, "PATNO"),
        ({"MRI ID": NAMES, "Subject ID": TWICE}, "Subject ID"),
        ({"FILE_ID": NAMES, "SUB_ID": ROWS}, "FILE_ID"),
        ({"t1": PATHS, "participant_id": NAMES}, "participant_id"),
        ({"STUDYID": "A", "SITEID": ROWS // 2, "USUBJID": TWICE}, "USUBJID"),
        ({"Measure:volume": NAMES, "SUB": VOLUMES}, "Measure:volume"),
        ({"name": NAMES, "patient": ROWS % 2}, "name"),
    ],
)
def test_the_id_is_found(tmp_path, columns, expected):
    assert find_id(saved(tmp_path, columns)) == expected


@pytest.mark.parametrize(
    "columns",
    [
        {"": ROWS, "volume": VOLUMES},
        {"": SHUFFLED, "t1": PATHS},
        {"subject": PATHS, "age": ROWS},
        {"volume": VOLUMES, "name": NAMES},
        {"volume": SHUFFLED + 3000, "name": NAMES},
        {"date": pd.date_range("2020-01-01", periods=N), "age": ROWS},
        {"group": ["CN", "AD"] * (N // 2), "name": NAMES},
        {"scan": NAMES, "code": TWICE},
        {"subject": NAMES, "patient_id": TWICE},
    ],
)
def test_a_doubt_is_put_to_the_user(tmp_path, columns):
    table = saved(tmp_path, columns)
    with pytest.raises(UserError, match="Name it with --id"):
        find_id(table)
    assert find_id(table, table.columns[1].upper()) == table.columns[1]


@pytest.mark.parametrize(
    "form",
    [
        *("{p}_tp{v}.long.{p}", "visit{v}of{p}.long.{p}", "{p}_ses-M0{v}", "{p}_run-{v}_T1w"),
        *("{p}_MR{v}", "{p}_m0{v}", "{p}-V{v}", "{p}V{v}", "{p}_year{v}"),
    ],
)
def test_visits_in_an_id_are_one_person(form):
    persons = [f"002_S_{n:04}" for n in range(5) for _ in range(2)]
    ids = [form.format(p=person, v=at % 2) for at, person in enumerate(persons)]
    assert people(ids).tolist() == persons
    assert seen_among([ids[1], form.format(p="002_S_0009", v=0)], ids[::2]).tolist() == [True, False]


@pytest.mark.parametrize("form", ["_MR_d{:04}", "_Freesurfer53_d{:04}", "_201203{:02}", "_2012-03-{:02}"])
def test_each_person_may_have_dates_of_their_own(form):
    persons = [f"OAS3{n:04}" for n in range(6) for _ in range(3)]
    assert people(person + form.format(day) for day, person in enumerate(persons, 1)).tolist() == persons


@pytest.mark.parametrize(
    "form",
    ["AD_M{:02}", "101_V{:02}", "sub-{:03}", "011_S_{:04}", "study_scan{}", "S1_D{:04}", "S1_201203{:02}"],
)
def test_numbered_people_stay_apart(form):
    ids = [form.format(n) for n in range(12)]
    assert people(ids).tolist() == kept_together(ids).tolist() == ids


@pytest.mark.parametrize(
    "endings", [("_1", "_2", "_3"), ("", ".1", ".2"), ("a", "b", "c"), ("-01", "-02", "-03")]
)
def test_a_bare_ending_is_no_visit_but_is_never_split(endings):
    ids = np.array([f"P{n}{ending}" for n in range(8) for ending in endings], object)
    assert people(ids).tolist() == ids.tolist()
    assert pd.factorize(person_keys(pd.DataFrame({"id": ids}), ids)[0])[0].tolist() == list(
        np.arange(24) // 3
    )


def test_an_id_typed_in_another_letter_case_is_never_split():
    assert kept_together(["ab12", "AB12", "ab13"]).tolist() == ["ab12", "ab12", "ab13"]


def test_an_id_that_counts_rows_joins_another_name_only_when_asked():
    scores = Table(pd.DataFrame({"ID": ROWS, "volume": VOLUMES}), "scores.csv")
    visits = Table(pd.DataFrame({"RID": np.repeat(ROWS, 2)}), "visits.csv")
    for pair in (scores, visits), (visits, scores):
        with pytest.raises(UserError, match=r"'ID' of scores.csv counts its rows"):
            align_subjects(*pair, None)
    alike = Table(pd.DataFrame({"id": np.repeat(ROWS, 2)}))
    for other, given in (visits, "ID"), (alike, None):
        assert align_subjects(scores, other, given)[0][1].tolist() == [str(row) for row in ROWS]


def test_row_names_without_a_header_cell_are_explained(tmp_path):
    pd.DataFrame({"RID": SHUFFLED, "volume": VOLUMES}).to_csv(tmp_path / "t.tsv", sep="\t", index_label=False)
    with pytest.raises(UserError, match=r"row.names = FALSE"):
        read_table(tmp_path / "t.tsv")


def test_init_follows_the_same_rule(cli, tmp_path):
    for columns, expected in ({"name": NAMES}, "name"), ({}, None):
        saved(tmp_path, {"": ROWS, **columns, "t1": PATHS})
        found = cli("init", tmp_path / "t.csv", "--out", tmp_path / "s.toml", "--json", "--overwrite").json
        assert found["settings"]["ingest"]["id"] == expected
        assert ("[ingest] id" in found["fill_in"]) == (expected is None)
