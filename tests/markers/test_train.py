from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from distmarker import IngestSettings, TrainSettings, UserError, ingest, score, train
from distmarker.inputs.covariates import categorical_columns
from distmarker.inputs.tables import Table
from tests.markers.cohorts import FLAGS, GROUPS, QUICK, plain, quick, voxels, with_voxels


def held_out_auc(cohort, folder, **settings):
    model = train(
        cohort[:90], folder, TrainSettings(**GROUPS | quick(settings.get("method", "rda")) | settings)
    )
    rest = cohort[90:]
    labelled = rest.table["diagnosis"] != "MCI"
    return roc_auc_score(
        rest.table["diagnosis"][labelled] == "CN", score(model, rest)["score"][labelled]
    ), model


def test_three_commands_give_every_subject_a_score(cli, study, tmp_path):
    cohort, model, out = tmp_path / "cohort.zarr", tmp_path / "model", tmp_path / "scores.csv"
    assert cli("ingest", study / "subjects.csv", cohort, "--image", "t1", "--image", "fdg").status == 0
    trained = cli("train", cohort, model, *FLAGS, "--blocks", 20, "--json").json
    assert (trained["controls"], trained["cases"], trained["left_out"]) == (50, 50, {"neither CN nor AD": 50})
    assert cli("score", model, cohort, "--out", out, "--json").json["scored"] == 150
    scores = pd.read_csv(out).merge(pd.read_csv(study / "subjects.csv"))
    assert scores["score"].between(0, 1, "neither").all() and scores["score"].is_unique
    assert (scores["in_training"] == (scores["diagnosis"] != "MCI")).all()
    assert scores.groupby("diagnosis")["score"].mean()[["AD", "MCI", "CN"]].is_monotonic_increasing
    assert cli("inspect", model, "--verify", "--json").json["modalities"]["fdg"]["learners"] == 40
    assert not (model / ".distmarker").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"tau": "t"},
        {"tau": "uniform", "layout": "disjoint"},
        {"layout": "local"},
        {"preset": "paper", "blocks": 70},
        {"holdout_folds": 0},
        {"scaling": "none", "modality": ["t1"]},
        {"adjust": ["age", "sex", "site"]},
        {"method": "mkl"},
        {"method": "mkl", "norm": 2, "modality": ["t1"]},
    ],
    ids=str,
)
def test_each_variant_generalises(cohort, tmp_path, settings):
    assert held_out_auc(cohort, tmp_path, **settings)[0] > 0.75


@pytest.mark.parametrize("settings", [{}, {"preset": "paper", "blocks": 70}, {"method": "mkl"}], ids=str)
def test_an_amyloid_level_is_used_by_default(cohort, tmp_path, settings):
    used, model = held_out_auc(cohort, tmp_path / "auto", modality=["av45"], **settings)
    dropped, _ = held_out_auc(cohort, tmp_path / "global", modality=["av45"], scaling="global", **settings)
    assert model.record["calibration"]["levels"][0] and used > 0.8 and used > dropped + 0.1


def test_raw_counts_do_not_move_a_score(model, cohort, tmp_path):
    brighter = with_voxels(cohort, "fdg", 400 * voxels(cohort, "fdg"), tmp_path)
    np.testing.assert_allclose(score(model, brighter)["score"], score(model, cohort)["score"], atol=1e-5)


def test_a_score_does_not_depend_on_the_other_subjects(model, cohort):
    everyone = score(model, cohort)["score"].to_numpy()
    for rows in ([7], [140, 3, 77]):
        np.testing.assert_allclose(score(model, cohort[rows])["score"], everyone[rows], atol=1e-6)


def test_a_training_scan_is_recognised_under_another_id(model, cohort):
    renamed = replace(cohort, subjects="new-" + cohort.subjects)
    assert (score(model, renamed)["in_training"] == (cohort.table["diagnosis"] != "MCI")).all()


def test_a_reference_region_and_a_prior(study, cohort, tmp_path):
    atlas, planted = nibabel.load(study / "atlas.nii.gz"), study / "truth_fdg.nii.gz"
    spared = (nibabel.load(study / "mask.nii.gz").get_fdata() > 0) & (nibabel.load(planted).get_fdata() == 0)
    nibabel.save(nibabel.Nifti1Image(spared.astype("u1"), atlas.affine), tmp_path / "reference.nii")
    settings = {"modality": ["fdg"], "reference": str(tmp_path / "reference.nii"), "prior": str(planted)}
    auc, model = held_out_auc(cohort, tmp_path / "model", **settings)
    blocks = model.modality("fdg").load("blocks")["blocks"]
    assert auc > 0.8 and not spared.flat[model.voxels("fdg")[blocks[blocks >= 0]]].any()
    assert spared.flat[model.voxels("fdg")[model.modality("fdg").load("mask")["reference"]]].all()


def test_new_scans_are_matched_by_position(model, study, cohort, tmp_path):
    table, mask = pd.read_csv(study / "subjects.csv")[:12], nibabel.load(study / "mask.nii.gz")
    table.assign(fdg=[str(study / path) for path in table["fdg"]]).to_csv(tmp_path / "new.csv", index=False)
    inside = mask.get_fdata() > 0
    for name, values in {
        "wide": np.ones_like(inside),
        "half": inside & (np.arange(inside.shape[2]) < 8),
    }.items():
        nibabel.save(nibabel.Nifti1Image(values.astype("u1"), mask.affine), tmp_path / f"{name}.nii")

    def scored(name, **settings):
        return score(
            model, ingest(tmp_path / "new.csv", tmp_path / name, IngestSettings(image="fdg", **settings))
        )

    expected = score(model, cohort)["score"][:12]
    for name, settings in {
        "a": {"like": model.folder.url},
        "b": {"mask": tmp_path / "wide.nii"},
        "c": {},
    }.items():
        np.testing.assert_allclose(scored(name, **settings)["score"], expected, atol=1e-6)
    with pytest.raises(UserError, match=r"lacks .* --like"):
        scored("d", mask=tmp_path / "half.nii")
    with pytest.raises(UserError, match="prepared"):
        scored("e", smooth=8)


def test_the_mask_comes_from_the_training_rows(tmp_path, rng):
    y, x = np.arange(40) % 2, rng.random((40, 60)) + 1
    x[:20, 50:] = 0
    cohort = plain(tmp_path / "cohort", x, y)
    cohort = replace(cohort, modalities={"x": replace(cohort.modalities["x"], masked=False)})
    model = train(cohort[:20], tmp_path / "model", TrainSettings(**GROUPS, **QUICK))
    assert model.voxels("x").tolist() == list(range(50))


@pytest.mark.parametrize("method", ["rda", "mkl"])
def test_constant_voxels_and_absent_scans(tmp_path, rng, method):
    y, x = np.arange(40) % 2, rng.random((40, 30))
    x[:30, :20] = 3
    cohort = plain(tmp_path / "cohort", x, y)
    cohort.modalities["x"].present[[0, 35]] = False
    model = train(cohort[:30], tmp_path / "model", TrainSettings(**GROUPS, method=method, scaling="none"))
    assert model.record["left_out"] == {"no x scan": 1}
    assert np.flatnonzero(score(model, cohort)["score"].isna()).tolist() == [0, 35]


def test_an_unseen_site_is_refused(cohort, tmp_path):
    site = cohort.table["site"]
    settings = TrainSettings(**GROUPS, method="mkl", adjust=["site"], modality=["t1"])
    with pytest.raises(UserError, match="adjusts for 'site', and its training scans have no"):
        score(train(cohort[(site != site[0]).to_numpy()], tmp_path, settings), cohort)


def test_numbered_sites_are_categories(tmp_path, rng):
    cohort = plain(
        tmp_path / "c",
        rng.random((30, 9)),
        np.arange(30) % 2,
        SITE_ID=np.arange(30) % 3,
        k=np.arange(30) // 15,
    )
    model = train(
        cohort, tmp_path / "m", TrainSettings(**GROUPS, method="mkl", adjust=["site_id", "factor(k)"])
    )
    assert [len(term["categories"]) for term in model.record["design"].values()] == [3, 2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--label", "diagnoses", "--control", "CN", "--case", "AD"], "Did you mean 'diagnosis'"),
        (["--label", "diagnosis", "--control", "CN", "--case", "ADD"], "Did you mean 'AD'"),
        (["--label", "diagnosis", "--control", "CN", "--case", "cn"], "two groups"),
        (["--label", "subject", "--control", "sub-00001", "--case", "sub-00002"], "at least 5"),
        ([*FLAGS, "--modality", "fgd"], "no modality 'fgd'"),
        ([*FLAGS, "--adjust", "diagnosis"], "would remove all"),
        ([*FLAGS, "--adjust", "subject"], "too many"),
        ([*FLAGS, "--adjust", "age", "--missing", "aeg=99"], "Did you mean 'age'"),
        ([*FLAGS, "--blocks", "0"], "blocks"),
        ([*FLAGS, "--prior", "absent.nii"], "absent.nii"),
        ([*FLAGS, "--memory", "plenty"], "memory"),
    ],
)
def test_mistakes_get_one_message(cli, cohort, tmp_path, flags, message):
    ran = cli("train", cohort.folder, tmp_path / "model", *flags)
    assert ran.status == 2 and message in ran.err and not (tmp_path / "model").exists()


def test_a_damaged_model_is_named(cli, model, cohort, tmp_path):
    for name in [*model.record["files"], "distmarker.json"]:
        (tmp_path / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "model" / name).write_bytes(model.folder.read(name))
    name = "modality-0/learners/1.npz" if model.record["method"] == "rda" else "modality-0/support/c/0/0"
    content = bytearray(model.folder.read(name))
    content[len(content) // 2] ^= 1
    for damage in (
        lambda p: p.write_bytes(content),
        lambda p: p.write_bytes(content[:99]),
        lambda p: p.unlink(),
    ):
        damage(tmp_path / "model" / name)
        for command in (
            ["score", "--out", tmp_path / "s.csv", tmp_path / "model", cohort.folder],
            ["inspect", tmp_path / "model", "--verify"],
        ):
            ran = cli(*command)
            assert ran.status == 2 and name in ran.err and not (tmp_path / "s.csv").exists()


def test_only_a_sites_own_name_makes_numbers_categories():
    table = Table(
        pd.DataFrame(
            dict.fromkeys(["memory_composite", "age_centered", "years_in_study", "MRI site"], (1, 2))
        )
    )
    assert list(categorical_columns(table, table.columns).values()) == [False, False, False, True]


def test_a_covariate_in_another_unit_is_refused_or_flagged(cohort, tmp_path):
    model = train(cohort, tmp_path, TrainSettings(**GROUPS, method="mkl", modality=["t1"], adjust=["age"]))
    months = (cohort.table["age"].astype(float) * 12).astype(str)
    with pytest.raises(UserError, match="same unit"):
        score(model, replace(cohort, table=cohort.table.assign(age=months)))
    one = cohort.table.assign(age=cohort.table["age"].where(months.index != 4, months))
    assert score(model, replace(cohort, table=one))["atypical"][4]


def test_a_rescaled_copy_of_a_training_scan_is_in_training(model, cohort):
    trained, other = (
        np.flatnonzero((cohort.table["diagnosis"] == name).to_numpy())[0] for name in ("CN", "MCI")
    )
    originals = np.where(np.arange(len(cohort)) == other, trained, cohort.modality("fdg").originals)
    copied = replace(cohort, modalities={"FDG": replace(cohort.modality("fdg"), originals=originals)})
    assert score(model, copied)["in_training"][other]


def test_every_label_of_a_reference_region_counts(study, cohort, tmp_path):
    settings = TrainSettings(**GROUPS, method="mkl", modality=["t1"], reference=str(study / "atlas.nii.gz"))
    stored = train(cohort, tmp_path, settings).modality("t1").load("mask")["reference"]
    assert len(stored) == np.count_nonzero(nibabel.load(study / "atlas.nii.gz").get_fdata())
