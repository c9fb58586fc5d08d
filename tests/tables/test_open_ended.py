"""Cells such as an age of 89+."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from distmarker import TrainSettings, UserError, ValidateSettings, score, train, validate
from distmarker.inputs.conditions import rows_where
from distmarker.inputs.tables import Table, parse_missing
from tests.markers.cohorts import GROUPS, plain


def ages(cell):
    return Table(pd.DataFrame({"Age": ["70", cell, "65", "81", cell]}), "people.csv", range(2, 7))


@pytest.mark.parametrize("cell", ["89+", ">89", ">= 89", "≥89", "89 or Older", "<89"])
def test_the_cells_are_named_with_two_remedies_that_work(cell):
    with pytest.raises(UserError, match="in lines 3, 6") as refusal:
        ages(cell).numbers("age")
    as_number, as_missing = re.findall(r"--missing '(.*?)'", str(refusal.value))
    assert ages(cell).numbers("age", parse_missing([as_number])).tolist() == [70, 89, 65, 81, 89]
    assert np.isnan(ages(cell).numbers("age", parse_missing([as_missing]))).tolist() == [0, 1, 0, 0, 1]


def test_a_reading_serves_its_own_column_in_bounds_and_beside_codes():
    codes = parse_missing(["age=65, 89+ as 92"])
    assert rows_where(ages("89+"), ["age>90"], codes).tolist() == [0, 1, 0, 0, 1]
    assert np.isnan(ages("89+").numbers("age", codes)[2])
    with pytest.raises(UserError, match="open-ended"):
        ages("89+").numbers("age", parse_missing(["weight=89+ as 92"]))


@pytest.mark.parametrize("entry", ["age=89+ as old", "age=89+ as", "age=89 as 92", "=89+", "age="])
def test_a_malformed_reading_is_refused(entry):
    with pytest.raises(UserError, match="look like"):
        parse_missing([entry])


def test_scoring_takes_a_reading_that_training_did_not_need(tmp_path):
    rng = np.random.default_rng(0)
    cohort = plain(tmp_path / "c", rng.random((30, 9)), np.arange(30) % 2, age=np.arange(63, 93))
    model = train(cohort, tmp_path / "m", TrainSettings(**GROUPS, method="mkl", svm_c=1, adjust=["age"]))
    capped = replace(cohort, table=cohort.table.replace({"age": {"92": "89+"}}))
    with pytest.raises(UserError, match="in row 30"):
        score(model, capped)
    pd.testing.assert_frame_equal(score(model, capped, missing=["age=89+ as 92"]), score(model, cohort))


def test_the_default_baseline_takes_the_limit_and_says_so(tmp_path, caplog):
    caplog.set_level("INFO", "distmarker")
    rng = np.random.default_rng(0)
    cohort = plain(tmp_path / "c", rng.random((30, 9)), np.arange(30) % 2, age=np.arange(60, 90))
    capped = replace(cohort, table=cohort.table.replace({"age": {"89": "89+"}}))
    options = {**GROUPS, "method": ["svm", "demographics"], "folds": 2, "repeats": 1}
    for name, each in ("exact", cohort), ("capped", capped):
        validate(each, tmp_path / name, ValidateSettings(**options))
    assert (tmp_path / "exact/scores.csv").read_text() == (tmp_path / "capped/scores.csv").read_text()
    assert "reads age '89+' as 89, in 1 of 30 rows" in caplog.text
    with pytest.raises(UserError, match="open-ended"):
        validate(capped, tmp_path / "named", ValidateSettings(**options, demographics=["age"]))
