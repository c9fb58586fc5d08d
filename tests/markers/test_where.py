"""`--where`, bounds as labels, and sites too small to adjust for."""

import shlex
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from distmarker import TrainSettings, UserError, ValidateSettings, maps, score, train, validate
from tests.markers.cohorts import GROUPS, plain

MKL = {"method": "mkl", "svm_c": 1}
SVM = {"method": ["svm"], "svm_c": 1, "repeats": 1, "folds": 3}


@pytest.fixture
def graded(tmp_path, rng):
    grade = np.arange(90) % 9
    x = 5 + rng.normal(size=(90, 30)) + 0.1 * grade[:, None] * rng.normal(size=30)
    site = np.where(np.arange(90) == 0, "Far away", np.arange(90) % 2)
    return plain(tmp_path / "c", x, grade <= 3, grade=grade, age=np.arange(90), site=site)


def test_where_gives_the_model_and_the_validation_of_those_rows_alone(graded, tmp_path):
    where, part = {"where": ["age>=20", "site!=0"]}, graded[21::2]
    models = [
        train(cohort, tmp_path / f"m{len(cohort)}", TrainSettings(**GROUPS, **MKL, **options))
        for cohort, options in [(graded, where), (part, {})]
    ]
    assert models[0].record["left_out"] == {"values outside --where": 55}
    np.testing.assert_allclose(*(score(model, graded)["score"] for model in models), atol=1e-6)
    found = validate(graded, tmp_path / "v", ValidateSettings(**GROUPS, **SVM, **where))["scores"]
    expected = validate(part, tmp_path / "w", ValidateSettings(**GROUPS, **SVM))["scores"]
    np.testing.assert_allclose(found["score"].dropna(), expected["score"], atol=1e-6)


def test_bounds_give_what_a_column_of_labels_gives(graded, tmp_path):
    named = replace(
        graded, table=graded.table.assign(diagnosis=np.tile(["CN"] * 4 + ["", ""] + ["AD"] * 3, 10))
    )
    expected = validate(named, tmp_path / "v", ValidateSettings(**GROUPS, **SVM))
    found = validate(graded, tmp_path / "w", ValidateSettings(label="grade", control="<=3", case=">5", **SVM))
    np.testing.assert_allclose(found["scores"]["score"], expected["scores"]["score"])
    groups = found["groups"].set_index("group")
    assert groups["scans"].to_dict() == {"grade<=3": 40, "grade>5": 30, "other grade": 20}
    assert groups["left_out_of_training"].tolist() == [False, False, True]


def test_a_site_of_one_is_named_with_a_remedy_that_works(graded, tmp_path):
    with pytest.raises(UserError, match="'far away' has 1") as refusal:
        validate(graded, tmp_path / "v", ValidateSettings(**GROUPS, **SVM, adjust=["site"]))
    remedy = shlex.split(str(refusal.value).partition("--where ")[2].partition(",")[0])
    tables = validate(
        graded, tmp_path / "v", ValidateSettings(**GROUPS, **SVM, adjust=["site"], where=remedy)
    )
    assert tables["scores"]["score"].isna().tolist() == [True] + [False] * 89


def test_maps_are_measured_across_the_rows_asked_for(cohort, tmp_path):
    model = train(cohort, tmp_path / "m", TrainSettings(**GROUPS, **MKL, modality=["t1"]))
    assert maps(model, cohort, tmp_path / "a", where=["diagnosis=MCI"])["scans"] == 50
    maps(model, cohort[(cohort.table["diagnosis"] == "MCI").to_numpy()], tmp_path / "b")
    found, expected = (nibabel.load(tmp_path / out / "t1_pattern.nii.gz").get_fdata() for out in "ab")
    np.testing.assert_allclose(found, expected, atol=1e-6)
