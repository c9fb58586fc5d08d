import numpy as np
import pandas as pd
import pytest

from distmarker import (
    IngestSettings,
    TrainSettings,
    UserError,
    ValidateSettings,
    ingest,
    score,
    train,
    validate,
)
from distmarker.settings.simulate import SimulateSettings
from distmarker.workflows.simulate import simulate
from tests.markers.cohorts import FLAGS, GROUPS, plain, quick

VOXEL_METHODS = ["rda", "mkl", "svm", "ridge"]


def run(cohort, out, **settings):
    few = quick(*settings.get("method", ())) | (
        {} if "leave_site_out" in settings else {"repeats": 1, "folds": 3}
    )
    return validate(cohort, out, ValidateSettings(**GROUPS | few | settings))


def aucs(cohort, out, **settings):
    return run(cohort, out, **settings)["metrics"].set_index("method")["auc"]


def test_the_command_compares_methods_and_modalities(cli, cohort, study, tmp_path):
    flags = ["--folds", 3, "--blocks", 10, "--modality", "t1", "--modality", "av45", "--out", tmp_path / "v"]
    result = cli("validate", cohort.folder, *FLAGS, *flags, "--json").json
    metrics = pd.read_csv(tmp_path / "v/metrics.csv").set_index("method")
    assert (
        list(metrics.index[:7]) == [*VOXEL_METHODS, "demographics", "site", "rda:t1"] and len(metrics) == 14
    )
    assert (metrics["auc_low"] < metrics["auc"]).all() and (metrics["auc"] < metrics["auc_high"]).all()
    assert metrics.loc["rda", "auc"] > 0.85 > metrics.loc["demographics", "auc"]
    gap = next(
        row for row in result["differences"] if (row["method"], row["against"]) == ("rda", "demographics")
    )
    assert gap["difference"] == pytest.approx(metrics.loc["rda", "auc"] - metrics.loc["demographics", "auc"])
    assert gap["difference_low"] > 0 and len({row["site"] for row in result["sites"]}) == 3
    scores = pd.read_csv(tmp_path / "v/scores.csv")
    mci = scores["mkl"][cohort.table["diagnosis"] == "MCI"]
    row = next(row for row in result["groups"] if row["left_out_of_training"] and row["method"] == "mkl")
    assert row["cv"] == pytest.approx(mci.std() / mci.mean())
    timing = ["--time", "months", "--time-unit", "months", "--horizon", 24, "--out", tmp_path / "e"]
    assert (
        cli("enrich", tmp_path / "v/scores.csv", study / "visits.csv", "--outcome", "mmse", *timing).status
        == 0
    )


@pytest.mark.parametrize("method", ["rda", "mkl"])
def test_a_fold_is_a_model_trained_without_its_test_rows(cohort, tmp_path, method):
    settings = {"adjust": ["age"], "modality": ["fdg", "av45"]}
    folds = run(cohort, tmp_path / "v", method=[method], **settings)["folds"]
    tested = np.isin(cohort.subjects, folds["subject"][folds["fold"] == 0])
    for name, modalities in {method: ["fdg", "av45"], f"{method}:av45": ["av45"]}.items():
        alone = TrainSettings(**GROUPS | quick(method) | settings | {"modality": modalities}, method=method)
        model = train(cohort[~tested], tmp_path / str(len(modalities)), alone)
        np.testing.assert_allclose(
            score(model, cohort[tested])["score"], folds[name][folds["fold"] == 0], atol=1e-5
        )


def test_changing_a_test_scan_changes_nothing_else_in_its_fold(tmp_path, rng):
    y, age = np.arange(60) % 2, rng.normal(size=60)
    x = 3 + rng.normal(size=(60, 400)) + 0.2 * y[:, None] * rng.normal(size=400)
    before = run(plain(tmp_path / "a", x, y, age=age), tmp_path / "va", adjust=["age"])["folds"]
    x[0], age[0] = 500 * rng.random(400), 9
    after = run(plain(tmp_path / "b", x, y, age=age), tmp_path / "vb", adjust=["age"])["folds"]
    same = (before["fold"] == before["fold"][0]).to_numpy() & (np.arange(60) > 0)
    for method in [*VOXEL_METHODS, "demographics"]:
        np.testing.assert_allclose(after[method][same], before[method][same], atol=1e-5)
        assert np.abs(after[method] - before[method])[~same].max() > 1e-3


@pytest.mark.parametrize("scans_each", [1, 3], ids=["shuffled labels", "repeated scans"])
def test_no_signal_gives_chance(tmp_path, rng, scans_each):
    found = []
    for number in range(4):
        subjects = np.arange(200).repeat(scans_each)
        x = 5 + rng.normal(size=(200, 150))[subjects] + 0.1 * rng.normal(size=(len(subjects), 150))
        cohort = plain(tmp_path / f"c{number}", x, subjects % 2, subjects, age=rng.normal(size=200)[subjects])
        found.append(aucs(cohort, tmp_path / f"v{number}", blocks=10, svm_c=1))
    assert pd.DataFrame(found).mean().between(0.45, 0.55).all()


def test_adjusting_removes_a_difference_in_age_alone(tmp_path):
    simulate(tmp_path / "s", SimulateSettings(subjects=450, voxels=2000, effect=0, age_gap=16))
    cohort = ingest(
        tmp_path / "s/subjects.csv",
        tmp_path / "c",
        IngestSettings(image="t1", mask=tmp_path / "s/mask.nii.gz"),
    )
    plain_aucs = aucs(cohort, tmp_path / "plain", method=VOXEL_METHODS)
    adjusted = aucs(cohort, tmp_path / "adjusted", method=VOXEL_METHODS, adjust=["age"])
    print(plain_aucs, adjusted)
    assert (plain_aucs[VOXEL_METHODS] > 0.8).all() and adjusted.between(0.4, 0.6).all()


def test_sites_groups_and_permutations(cohort, tmp_path):
    settings = {"method": ["svm"], "modality": ["t1"], "svm_c": 1}
    tables = run(cohort, tmp_path / "a", leave_site_out=True, permutations=19, **settings)
    sites = cohort.table.set_index("subject")["site"]
    assert tables["metrics"].set_index("method")["p_value"].to_dict() == {"svm": 0.05, "site": 1}
    for folds in (
        tables["folds"],
        run(cohort, tmp_path / "b", leave_site_out=True, site="site", **settings)["folds"],
    ):
        assert (folds.groupby(folds["subject"].map(sites))["fold"].nunique() == 1).all()
    with pytest.raises(UserError, match="no known effect"):
        run(cohort, tmp_path / "c", leave_site_out=True, adjust=["site"], **settings)
    with pytest.raises(UserError, match="at least 5"):
        run(cohort, tmp_path / "d", group="site", **settings)


def test_a_family_is_never_split(tmp_path, rng):
    family = np.arange(80) // 2
    cohort = plain(tmp_path / "c", rng.random((80, 5)), np.arange(80) % 2, family=family)
    folds = run(cohort, tmp_path / "v", method=["svm"], group="family")["folds"]
    assert (folds.groupby(family)["fold"].nunique() == 1).all()


def test_real_pet_scans(cli, real_data, tmp_path):
    pet = real_data / "fdg-pet"
    assert not cli(
        "ingest", pet / "subjects.csv", tmp_path / "c", "--image", "fdg", "--mask", pet / "mask.img"
    ).status
    flags = ["--label", "Group", "--control", "nAD", "--case", "AD", "--out", tmp_path / "v", "--json"]
    found = {row["method"]: row["auc"] for row in cli("validate", tmp_path / "c", *flags).json["metrics"]}
    assert found["rda"] >= max(0.93, found["svm"]) and found["mkl"] >= 0.92


def test_an_odd_scan_is_flagged_and_the_main_score_is_a_marker(tmp_path, rng):
    x = np.linspace(1, 9, 200) + 0.1 * rng.normal(size=(40, 200))
    x[3] = x[3, ::-1]
    cohort = plain(tmp_path / "c", x, np.arange(40) % 2, age=rng.random(40))
    scores = run(cohort, tmp_path / "v", method=["demographics", "svm"])["scores"]
    assert np.flatnonzero(scores["atypical"]).tolist() == [3] and scores["score"].equals(scores["svm"])
