"""What ingest promises about the scores that follow."""

import nibabel
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("narrow_chunks")
LABELS = ["--label", "group", "--control", "CN", "--case", "AD"]
QUICK = ["--blocks", 6, "--pretraining-epochs", 2, "--tuning-epochs", 4]


@pytest.fixture
def study(study):
    """Cases lose signal on one side, some voxels never vary, and later scans reach further."""

    def volume(number):
        values = study.volume(number)
        values[2:5] *= 0.9 if number % 2 else 1
        values[6, 6] = 7
        values[0, 3:9] = (number >= 2) * study.volume(number)[3, 3:9]
        values[1] = number >= 20
        return values

    study.scans = study.write(30, volume)
    return study


@pytest.fixture
def train(study, cli):
    def call(cohort, name, *options):
        ran = cli("train", cohort, study.folder / name, *LABELS, *QUICK, *options)
        assert ran.status == 0, ran.err
        return study.folder / name

    return call


@pytest.fixture
def score(study, cli):
    def call(model, cohort):
        ran = cli("score", model, cohort, "--out", study.folder / "scores.csv", "--overwrite")
        assert ran.status == 0, ran.err
        return pd.read_csv(study.folder / "scores.csv")

    return call


def test_one_scan_in_all_48_axis_orders_has_one_score(study, train, score, orientations):
    model = train(study.ingest().folder, "model")
    expected = score(model, study.out)["score"]
    assert expected.notna().all() and expected.nunique() == 30
    for number, turn in enumerate(orientations):
        nibabel.Nifti1Image(study.scans[5], study.affine).as_reoriented(turn).to_filename(
            study.folder / f"t{number}.nii"
        )
    turned = pd.DataFrame({"subject": range(48), "t1": [f"t{number}.nii" for number in range(48)]})
    scores = score(model, study.ingest(turned, out=study.folder / "turned", like=model).folder)
    np.testing.assert_allclose(scores["score"], expected[5], atol=1e-7)
    assert len(scores) == 48 and scores["in_training"].all()


@pytest.mark.parametrize(("masked", "method"), [(True, "rda"), (False, "rda"), (False, "mkl")])
def test_two_appended_parts_give_the_same_model_as_one_go(study, cli, score, masked, method):
    mask = study.mask if masked else ()
    study.ingest(mask=mask, out=study.folder / "whole")
    study.ingest(study.frame[:2], mask=mask)
    study.ingest(study.frame[2:], append=True)
    found = []
    for cohort in (study.folder / "whole", study.out):
        model = study.folder / f"{cohort.name}-model"
        assert (
            cli("train", cohort, model, *LABELS, *(QUICK if method == "rda" else ["--method", "mkl"])).status
            == 0
        )
        found.append(score(model, cohort)["score"])
    np.testing.assert_allclose(*found, atol=1e-6)


def test_a_cohort_with_another_mask_or_crop_is_matched_by_position_or_refused(study, cli, train, score):
    model = train(study.ingest(mask=study.mask).folder, "model")
    expected = score(model, study.out)["score"]
    shifted = study.affine @ nibabel.affines.from_matvec(np.eye(3), [-2, 0, 1])
    for number, values in enumerate(study.scans):
        study.save(f"s{number}.nii.gz", np.pad(values, [(2, 1), (0, 0), (0, 0)])[..., 1:], shifted)
    np.testing.assert_allclose(
        score(model, study.ingest(overwrite=True).folder)["score"], expected, atol=1e-6
    )
    smaller = study.save("smaller.nii", (study.inside & (np.arange(10) < 6)).astype(np.uint8))
    study.ingest(mask=smaller, overwrite=True)
    assert cli("score", model, study.out, "--out", study.folder / "refused.csv").status == 2


def test_a_model_refuses_a_cohort_prepared_differently(study, cli, train, score):
    model = train(study.ingest(smooth=5, mask=study.mask).folder, "model")
    alike = study.ingest(out=study.folder / "alike", like=model).folder
    np.testing.assert_allclose(score(model, alike)["score"], score(model, study.out)["score"], atol=1e-7)
    study.ingest(mask=study.mask, overwrite=True)
    ran = cli("score", model, study.out, "--out", study.folder / "refused.csv")
    assert ran.status == 2 and "smooth" in ran.err


def test_a_subject_without_a_modality_is_left_out_of_the_model_and_counted(study, cli, score):
    study.ingest(study.frame.assign(pet=["", "", "", *study.frame["t1"][3:]]), image=["t1", "pet"])
    ran = cli("train", study.out, study.folder / "model", *LABELS, *QUICK)
    assert ran.status == 0 and "3" in ran.err and "pet" in ran.err
    scores = score(study.folder / "model", study.out).dropna(subset="score")
    assert scores["subject"].tolist() == study.frame["subject"][3:].tolist()
