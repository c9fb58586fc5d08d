"""Maps show only what survives a permutation test, and say so when nothing does."""

import shutil
import tracemalloc
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from distmarker import (
    Compute,
    IngestSettings,
    RidgeClassifier,
    TrainSettings,
    UserError,
    ingest,
    maps,
    score,
    train,
)
from distmarker.cluster import open_runner
from distmarker.markers.maps.permutation import Contrasts, Evidence
from distmarker.markers.maps.significance import find_evidence, task_bytes
from distmarker.markers.scans import Scans
from distmarker.report.markers import markers_part
from distmarker.report.page import page
from distmarker.store.folder import Folder
from tests.markers.cohorts import GROUPS, plain, voxels

RIDGE = TrainSettings(**GROUPS, method="ridge", modality=["fdg"])


def evidence(x, y, rng, design=None, sites=None, groups=None, shuffles=99):
    rows = np.arange(len(y))
    given = np.ones((len(y), 1)) if design is None else design, 0 * rows if sites is None else sites
    contrasts = Contrasts.of(y, *given, rows if groups is None else groups, rng, shuffles)
    return Evidence.of(contrasts, *contrasts.correlate(x.astype("f4")))


def read(path):
    return nibabel.load(path).get_fdata()


@pytest.fixture(scope="module")
def ridge(cohort, tmp_path_factory):
    return train(cohort, tmp_path_factory.mktemp("evidence") / "ridge", RIDGE)


def test_t_is_that_of_least_squares(rng):
    y, sites, design = rng.normal(size=50), np.arange(50) % 3, sm.add_constant(rng.normal(size=50))
    x = 100 + rng.normal(size=(50, 4)) + y[:, None] * np.arange(4) + 20 * sites[:, None]
    expected = [sm.OLS(v, np.column_stack([y, design, sites == 1, sites == 2])).fit().tvalues[0] for v in x.T]
    found = evidence(np.column_stack([x, 0 * y, 3.3 * sites]), y, rng, design, sites)
    np.testing.assert_allclose(found.t, [*expected, 0, 0], rtol=1e-3, atol=1e-3)
    assert np.array_equal(found.significant != 0, np.abs(found.t) > found.threshold)


@pytest.mark.parametrize("trap", ["sites", "repeated scans", "covariates", "lesions"])
def test_nothing_is_shown_when_there_is_nothing(rng, trap):
    def shown():
        x, y, given = rng.normal(size=(60, 200)), rng.permutation(60) % 2.0, {}
        if trap == "sites":  # The noisier site is also the one with the cases.
            given["sites"] = sites = np.arange(60) // 20
            y, x = 1.0 * (rng.random(60) < 0.1 + 0.2 * sites), (x + 2) * (1 + 3 * sites[:, None])
        elif trap == "repeated scans":
            given["groups"] = groups = np.sort(rng.integers(20, size=60))
            y, x = y[groups], x[groups] + 0.1 * x
        elif trap == "covariates":
            age = 2 * y + rng.normal(size=60)
            given["design"], x = sm.add_constant(age), x + age[:, None]
        else:
            x = x > 1.7
        return evidence(x, y, rng, **given).significant.any()

    assert np.mean([shown() for _ in range(200)]) <= 0.085


def test_a_difference_within_matched_pairs_is_found(rng):
    y = np.arange(40) % 2.0
    x = rng.normal(size=(40, 20)) + 3 * np.outer(y, np.arange(20) == 0)
    assert np.flatnonzero(evidence(x, y, rng, groups=np.arange(40) // 2).significant).tolist() == [0]


def test_narrow_slabs_give_the_same_test(tmp_path, rng):
    x, y, rows = rng.normal(size=(30, 3000)), np.arange(30) % 2.0, np.arange(30)
    scans = Scans.whole(plain(tmp_path, x, y).modalities["x"], rows)
    contrasts = Contrasts.of(y, np.ones((30, 1)), 0 * rows, rows, rng)
    expected = Evidence.of(contrasts, *contrasts.correlate(x.astype("f4")))
    with open_runner(Compute(), small=True) as runner:
        runner.memory = task_bytes(contrasts, 512)
        found = find_evidence(runner, "x", scans, contrasts)
    np.testing.assert_allclose(found.t, expected.t, atol=1e-5)
    assert found.threshold == pytest.approx(expected.threshold)


def test_a_task_holds_no_more_than_is_planned(rng):
    rows = np.arange(300)
    contrasts = Contrasts.of(rows % 2.0, np.ones((300, 1)), 0 * rows, rows, rng)
    tracemalloc.start()
    contrasts.correlate(rng.random((300, 8192), "f4"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert task_bytes(contrasts, 8192) / 2 < peak < task_bytes(contrasts, 8192)


def test_regions_are_named(cli, ridge, cohort, study, tmp_path):
    atlas = ["--atlas", study / "atlas.nii.gz", "--names", study / "atlas.csv"]
    finding = cli("maps", ridge.folder, cohort.folder, "--out", tmp_path, *atlas, "--json").json["findings"][
        "fdg"
    ]
    t, labels = read(tmp_path / "fdg_significant.nii.gz"), read(study / "atlas.nii.gz")
    assert np.mean(read(study / "truth_fdg.nii.gz")[t < 0] > 0) > 0.95 and np.sum(t < 0) > 50
    regions = pd.read_csv(tmp_path / "regions.csv")
    assert regions["lower"].tolist() == [np.sum(t[labels == label] < 0) for label in regions["label"]]
    top, affine = regions.loc[regions["lower"].idxmax()], nibabel.load(study / "atlas.nii.gz").affine
    peak = np.linalg.solve(affine, [*top[["peak_x", "peak_y", "peak_z"]], 1])[:3].round().astype(int)
    assert t[*peak] == pytest.approx(top["peak_t"]) and top["peak_t"] == pytest.approx(
        t[labels == top["label"]].min()
    )
    assert f"lower in {top['region']}" in finding and "1,000 shuffles of 100 scans within 3 sites" in finding
    assert (tmp_path / "findings.txt").read_text(encoding="utf-8") == finding + "\n"


def test_a_marker_of_coin_flips_gets_a_sentence_in_place_of_a_map(cohort, tmp_path, rng):
    flipped = replace(cohort, table=cohort.table.assign(diagnosis=rng.choice(["CN", "AD"], len(cohort))))
    model = train(flipped, tmp_path / "m", RIDGE)
    record = maps(model, cohort, tmp_path / "maps", subject=cohort.subjects[0])
    assert set(record["files"]) == {"fdg_mean.nii.gz", "fdg_significant.nii.gz", "findings.txt"}
    assert not read(tmp_path / "maps/fdg_significant.nii.gz").any()
    shown = page("", [markers_part({"ridge": model}, {"ridge": Folder.at(tmp_path / "maps")}, [])]).decode()
    assert "no better than chance" in shown and "<img" not in shown


def test_no_pattern_is_written_where_no_voxel_survives(ridge, cohort, tmp_path, rng):
    shuffled = replace(
        cohort, table=cohort.table.assign(diagnosis=rng.permutation(cohort.table["diagnosis"]))
    )
    record = maps(ridge, shuffled, tmp_path)
    assert record["findings"]["fdg"].startswith("None of the voxels") and len(record["files"]) == 3


def test_one_new_person_is_mapped_against_the_training_scans(cli, study, tmp_path):
    table = pd.read_csv(study / "subjects.csv").assign(fdg=lambda rows: f"{study}/" + rows["fdg"])
    new = table["diagnosis"].eq("AD").idxmax()
    table.drop(new).to_csv(tmp_path / "old.csv", index=False)
    table.loc[[new], ["subject", "fdg"]].to_csv(tmp_path / "new.csv", index=False)
    old = ingest(
        tmp_path / "old.csv", tmp_path / "old", IngestSettings(image="fdg", mask=study / "mask.nii.gz")
    )
    model = train(old, tmp_path / "m", RIDGE)
    one = ingest(tmp_path / "new.csv", tmp_path / "new", IngestSettings(image="fdg", like=model.folder.url))
    assert "99 training scans" in maps(model, one, tmp_path / "a")["findings"]["fdg"]
    x = voxels(old, "fdg")[old.table["diagnosis"] != "MCI"]
    x, own = (each / each.mean(1, keepdims=True) for each in (x, voxels(one, "fdg")))
    found, pattern, t = (
        read(tmp_path / f"a/fdg_{kind}.nii.gz").flat[model.voxels("fdg")]
        for kind in ("subject", "pattern", "significant")
    )
    np.testing.assert_allclose(found, pattern * (own[0] - x.mean(0)) / x.std(0), atol=1e-3)
    assert (found[t != 0].mean() > 0) == (score(model, one)["score"].item() < 0.5)
    shutil.move(tmp_path / "old", tmp_path / "moved")
    others = table.assign(subject=np.roll(table["subject"], 1))[table["diagnosis"] == "MCI"]
    others.to_csv(tmp_path / "others.csv", index=False)
    ingest(tmp_path / "others.csv", tmp_path / "old", IngestSettings(image="fdg", like=model.folder.url))
    with pytest.raises(UserError, match=r"none of the model's training scans.*--training-cohort"):
        maps(model, one, tmp_path / "b")
    moved = ["--training-cohort", tmp_path / "moved", "--out", tmp_path / "b"]
    assert not cli("maps", model.folder, one.folder, *moved).status
    assert np.array_equal(*(read(tmp_path / out / "fdg_subject.nii.gz") for out in "ab"))


def test_an_estimators_model_is_tested_against_the_y_it_was_given(ridge, cohort, tmp_path):
    estimator = RidgeClassifier(control="CN", case="AD", options={"modality": ["fdg"]})
    maps(estimator.fit(cohort, cohort.table["diagnosis"]).model_, cohort, tmp_path / "a")
    maps(ridge, cohort, tmp_path / "b")
    found, expected = (read(tmp_path / out / "fdg_significant.nii.gz") for out in "ab")
    assert expected.any() and np.array_equal(found, expected)


def test_features_and_a_numeric_target(tmp_path, rng):
    table = pd.DataFrame(rng.normal(size=(80, 3)), columns=["=hippocampus", "ventricle", "noise"])
    table["memory"] = table["=hippocampus"] - table["ventricle"] + 0.5 * rng.normal(size=80)
    table.rename_axis("subject").rename(index="s{}".format).to_csv(tmp_path / "table.csv")
    settings = IngestSettings(features=["volumes==hippocampus,ventricle,noise"])
    cohort = ingest(tmp_path / "table.csv", tmp_path / "c", settings)
    model = train(cohort, tmp_path / "m", TrainSettings(target="memory", method="ridge"))
    finding = maps(model, cohort, tmp_path / "maps")["findings"]["volumes"]
    assert finding.endswith(
        "With a higher memory, values are lower in ventricle; and higher in =hippocampus."
    )
    found = pd.read_csv(tmp_path / "maps/volumes_features.csv")
    assert (
        found["significant"].tolist() == [True, True, False]
        and not found["feature"].str.startswith("=").any()
    )
