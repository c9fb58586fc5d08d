"""ComBat against neuroCombat, and harmonised markers on sites that they have and have not seen."""

import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from sklearn.metrics import roc_auc_score

from distmarker import Compute, TrainSettings, UserError, ValidateSettings, score, train, validate
from distmarker.cluster import open_runner
from distmarker.cohorts.matching import Matched
from distmarker.cohorts.site_reference import SiteReference
from distmarker.markers.new_sites import NewSites
from distmarker.markers.preparation.site_learning import SiteScans, learn_new_sites, learn_sites
from distmarker.markers.scans import Scans
from distmarker.store.folder import Folder
from distmarker.store.matrix import SLAB
from distmarker.workflows.inspect import inspect
from tests.markers.cohorts import GROUPS, plain, quick


@pytest.fixture
def runner():
    with open_runner(Compute(), small=True) as opened:
        yield opened


def scanners(rng, sizes, voxels=1200):
    """Scans whose sites each shift and scale every voxel, by far more than the disease does."""
    sites = np.repeat(list(sizes), list(sizes.values())).astype(object)
    y, numbers = np.arange(len(sites)) % 2, np.unique(sites, return_inverse=True)[1]
    x = rng.normal(size=(len(y), voxels)) + 0.25 * y[:, None] * rng.normal(size=voxels)
    scales, shifts = rng.uniform(0.7, 1.4, (len(sizes), voxels)), rng.normal(0, 4, (len(sizes), voxels))
    return (40 + x * scales[numbers] + shifts[numbers]).astype("f4"), y, sites


def site_scans(folder, x, sites, design):
    scans = Scans.whole(plain(folder, x, np.zeros(len(x))).modalities["x"], np.arange(len(x)))
    return SiteScans("x", scans, sites, design, np.ones(len(x)))


def harmonised(rows, effects):
    step = effects.step(rows.sites, rows.design)
    return Scans(rows.scans.values, rows.scans.rows, rows.scans.columns, (step,))


@pytest.mark.parametrize(("voxels", "covariates"), [(SLAB + 50, []), (300, ["age", "male"]), (4, [])])
def test_combat_matches_neurocombat(runner, tmp_path, rng, voxels, covariates):
    x, _, sites = scanners(rng, {"a": 90, "b": 45, "c": 6}, voxels)
    table = pd.DataFrame(
        {"site": sites, "age": rng.normal(size=141) + (sites == "b"), "male": np.arange(141) % 2}
    )
    x += np.outer(table["age"], rng.normal(size=voxels)).astype("f4")
    rows = site_scans(tmp_path / "c", x, sites, np.column_stack([np.ones(141), table[covariates]]))
    found = harmonised(rows, learn_sites(runner, rows, Folder.at(tmp_path / "s")))
    columns = {"continuous_cols": covariates[:1], "categorical_cols": covariates[1:]}
    expected = neuroCombat(x.T.astype(float), table, "site", **columns)["data"].T
    np.testing.assert_allclose(found.read(), expected, rtol=0, atol=1e-4)
    some = np.array([3, 100, 140])
    np.testing.assert_allclose(found.slab(slice(2, None)).take(some).read(), expected[some, 2:], atol=1e-4)


def test_real_connectomes_match_neurocombat(runner, real_data, tmp_path):
    x = np.load(real_data / "connectomes/connectomes.npy")[:, ::10].astype("f4")
    table = pd.read_csv(real_data / "connectomes/subjects.csv")
    rows = site_scans(tmp_path / "c", x, table["site"].to_numpy(object), np.ones((len(x), 1)))
    found = harmonised(rows, learn_sites(runner, rows, Folder.at(tmp_path / "s"))).read()
    expected = neuroCombat(x.T.astype(float), table[["site"]], "site")["data"].T
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)


def test_a_reference_of_a_training_site_gives_that_sites_effect(runner, tmp_path, rng):
    x, _, sites = scanners(rng, {"a": 30, "b": 25}, 200)
    x[:, 0], x[:, 1], x[sites == "b", 2] = 7, sites == "a", 0  # Voxels that vary in no site, or not in one.
    rows = site_scans(tmp_path / "c", x, sites, np.column_stack([np.ones(55), rng.normal(size=55)]))
    effects = learn_sites(runner, rows, Folder.at(tmp_path / "s"))
    again = learn_new_sites(runner, effects, rows.take(np.arange(30, 55)))["b"].correction
    np.testing.assert_allclose(
        again, effects.sites["b"].correction.read(np.arange(2), slice(None)), atol=1e-4
    )
    found = harmonised(rows, effects).read()
    assert np.isfinite(found).all() and np.array_equal(found[:, :2], x[:, :2])


@pytest.mark.parametrize("method", ["rda", "mkl", "ridge"])
def test_a_new_site_is_learned_from_a_reference_and_from_nobody_else(tmp_path, rng, method, caplog):
    x, y, sites = scanners(rng, {"a": 40, "b": 40, "new": 80})
    x *= np.where(sites == "new", 50, 1)[:, None]
    cohort = plain(tmp_path / "c", x, y, site=sites)
    settings = TrainSettings(**GROUPS, **quick(method), method=method, harmonise=True)
    model, reference, tested = train(cohort[:80], tmp_path / "m", settings), cohort[80:120], cohort[120:]
    assert inspect(tmp_path / "m", verify=True)["harmonised_sites"] == ["a", "b"]
    raw = score(model, tested)
    assert "does not know the sites 'new'" in caplog.text
    assert raw["score"].notna().all() and raw["atypical"].all() and not raw["harmonised"].any()
    reference.table["diagnosis"] = ""
    found = score(model, tested, site_reference=reference)
    assert found["harmonised"].all() and not found["atypical"].any()
    assert roc_auc_score(y[120:], found["score"]) > 0.9 and np.mean((found["score"] > 0.5) == y[120:]) > 0.8
    alone = score(model, tested[[7]], site_reference=reference)
    assert alone["score"].item() == pytest.approx(found["score"][7], abs=1e-5)


def test_features_of_a_far_site_are_harmonised_before_they_are_bounded(runner, tmp_path, rng):
    y, sites = np.arange(160) % 2, np.repeat(["1", "2", "3", "3"], 40)
    x = rng.normal(size=(160, 6)) + y[:, None] + 30 * (sites == "3")[:, None]
    x[::17, 2] = np.nan
    cohort = plain(tmp_path / "c", x, y, Centre=sites)
    model = train(cohort[:80], tmp_path / "m", TrainSettings(**GROUPS, method="ridge", harmonise=True))
    SiteReference.of(model, cohort[80:120]).learn(runner).save(Folder.at(tmp_path / "kept"))
    tested = cohort[120:]
    tested.table["Centre"] = "3.0"
    matched = Matched.of(model, tested).knowing(NewSites.load(Folder.at(tmp_path / "kept")))
    assert not matched.unharmonised.any() and np.mean((matched.score(runner).scores > 0.5) == y[120:]) > 0.75


def test_a_site_that_is_left_out_is_scored_as_with_its_own_reference(tmp_path, rng, caplog):
    x, y, sites = scanners(rng, {"a": 30, "b": 30, "c": 24, "small": 12, "tiny": 1})
    cohort = plain(tmp_path / "c", x, y, site=sites, age=rng.normal(size=len(y)))
    options = GROUPS | {"harmonise": True, "adjust": ["age"]}
    tables = validate(
        cohort, tmp_path / "v", ValidateSettings(**options, method=["ridge"], leave_site_out=True)
    )
    assert "while left out: 'small' (12), 'tiny' (1)" in caplog.text
    assert (
        "not harmonised: 'tiny' (1)" in caplog.text and "ComBat" in (tmp_path / "v/report.html").read_text()
    )
    model = train(cohort[sites != "c"], tmp_path / "m", TrainSettings(**options, method="ridge"))
    expected = score(model, cohort[sites == "c"], site_reference=cohort)["score"]
    np.testing.assert_allclose(tables["folds"]["ridge"][sites == "c"], expected, atol=1e-4)
    assert score(model, cohort)["harmonised"].tolist() == np.isin(sites, ["a", "b", "small"]).tolist()


def test_a_test_scan_takes_no_part_in_its_folds_harmonising(tmp_path, rng):
    x, y, sites = scanners(rng, {"a": 30, "b": 30}, 100)
    settings = ValidateSettings(**GROUPS, method=["ridge"], harmonise=True, repeats=1, scaling="none")
    before = validate(plain(tmp_path / "a", x, y, site=sites), tmp_path / "va", settings)["folds"]
    x[0] += 50 * rng.random(100)
    after = validate(plain(tmp_path / "b", x, y, site=sites), tmp_path / "vb", settings)["folds"]
    same = (before["fold"] == before["fold"][0]) & (before.index > 0)
    np.testing.assert_allclose(after["ridge"][same], before["ridge"][same], atol=1e-5)


def test_what_cannot_be_harmonised_is_refused_by_name(tmp_path, rng):
    x, y, sites = scanners(rng, {"a": 12, "b": 12, "new": 19}, 30)
    cohort = plain(tmp_path / "c", x, y, site=sites, room=np.arange(43) // 3)

    def trained(cohort, **options):
        return train(
            cohort, tmp_path / "m", TrainSettings(**GROUPS, method="ridge", **options), overwrite=True
        )

    with pytest.raises(UserError, match="needs a column of sites"):
        trained(plain(tmp_path / "none", x, y), harmonise=True)
    with pytest.raises(UserError, match="drop --adjust site"):
        trained(cohort, harmonise=True, adjust=["site"])
    with pytest.raises(UserError, match=r"'0' \(3\)"):
        trained(cohort, harmonise=True, site="room")
    with pytest.raises(UserError, match="train with --harmonise"):
        score(trained(cohort[:24]), cohort, site_reference=cohort)
    model = trained(cohort[:24], harmonise=True)
    with pytest.raises(UserError, match="'new' has 19"):
        score(model, cohort, site_reference=cohort)
    with pytest.raises(UserError, match="no column 'site'"):
        score(model, plain(tmp_path / "bare", x, y))


def test_sparse_maps_are_left_alone_and_that_is_said(tmp_path, rng, caplog):
    y, lesions = np.arange(40) % 2, 1.0 * (rng.random((40, 1000)) < 0.05)
    cohort = plain(tmp_path / "c", lesions, y, site=np.arange(40) // 20)
    validate(cohort, tmp_path / "v", ValidateSettings(**GROUPS, method=["ridge"], harmonise=True, repeats=1))
    assert caplog.text.count("x is not harmonised") == 1
    assert "ComBat" not in (tmp_path / "v/report.html").read_text()
