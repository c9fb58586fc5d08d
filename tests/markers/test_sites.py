"""A label that only encodes the site is no marker, and evidence is judged within sites."""

import html

import numpy as np
import pytest
from scipy.stats import ranksums
from sklearn.metrics import r2_score, roc_auc_score

from distmarker import TrainSettings, ValidateSettings, score, train, validate
from distmarker.markers import folds
from distmarker.markers.sites import rank_test
from distmarker.store.record import read_record
from tests.markers.cohorts import GROUPS, plain

RIDGE = GROUPS | {"method": ["ridge"]}


def recruited(rng, count=240):
    """Four sites, of which two recruit mostly cases."""
    sites = np.arange(count) % 4
    return sites, (rng.random(count) < np.where(sites < 2, 0.8, 0.2)).astype(int)


def test_with_one_site_the_rank_test_is_wilcoxons(rng):
    values, y = rng.normal(size=40), np.arange(40) % 2
    expected = ranksums(values[y == 1], values[y == 0]).statistic
    assert rank_test(values, y, np.zeros(40, int)) == pytest.approx(expected)


def test_the_rank_test_ignores_what_sites_differ_in(rng):
    found = [rank_test(rng.normal(size=240) + 9 * s, y, s) for s, y in (recruited(rng) for _ in range(300))]
    assert abs(np.mean(found)) < 0.2 and 0.88 < np.std(found) < 1.12


def test_folds_share_each_sites_classes_and_shuffles_keep_them(rng):
    sites, y = recruited(rng)
    drawn = folds.stratified(y, np.arange(240), 5, rng, sites)
    counts = np.zeros((4, 2, 5))
    np.add.at(counts, (sites, y, drawn), 1)
    assert np.ptp(counts, axis=2).max() <= 2 and np.ptp(counts.sum(0), axis=1).max() <= 1
    pairs, sites = np.arange(240) // 2, rng.integers(4, size=240)  # Subjects who changed site.
    assert np.array_equal(folds.shuffled(sites, pairs, sites, rng), sites)


def test_a_label_that_encodes_the_site_is_no_evidence(tmp_path, rng):
    sites, y = recruited(rng)
    x = rng.normal(size=(240, 30)) + 2 * rng.normal(size=(4, 30))[sites]
    cohort = plain(tmp_path / "c", x, y, site=sites, age=rng.normal(size=240))
    settings = ValidateSettings(**GROUPS, method=["ridge", "demographics"], permutations=19)
    tables = validate(cohort, tmp_path / "v", settings)
    ridge, _, site = tables["metrics"].to_dict("records")
    assert ridge["auc_low"] > 0.6 and site["method"] == "site" and site["auc"] > 0.7
    assert ridge["within_site_auc_low"] < 0.5 == site["within_site_auc"] and ridge["p_value"] > 0.05
    page = html.unescape((tmp_path / "v/report.html").read_text())
    assert "no evidence of a marker" in page and "better than age" not in page
    assert (
        page.partition("at each site, with 95% intervals")[2]
        .partition("</thead>")[0]
        .endswith("Demographics</th></tr>")
    )
    assert "site" not in tables["scores"] and set(tables["sites"]["method"]) == {"ridge", "demographics"}
    real = plain(tmp_path / "real", x + 0.4 * y[:, None], y, site=sites, age=rng.normal(size=240))
    assert validate(real, tmp_path / "w", settings)["metrics"]["p_value"][0] == 0.05
    assert "Within sites it was better than age alone" in read_record(tmp_path / "w")["verdict"]


def test_a_label_that_is_the_site_is_said_to_be(tmp_path, rng):
    y = np.arange(40) % 2
    cohort = plain(tmp_path / "c", rng.normal(size=(40, 5)) + y[:, None], y, site=y)
    tables = validate(cohort, tmp_path / "v", ValidateSettings(**RIDGE, permutations=3))
    assert tables["metrics"]["within_site_auc"].isna().all() and (tables["metrics"]["p_value"] == 1).all()
    assert "cannot be told from a marker of the site" in read_record(tmp_path / "v")["verdict"]


def test_every_subject_weighs_the_same_when_sites_are_left_out(tmp_path, rng):
    subjects = np.concatenate([np.arange(140), np.repeat(np.arange(6), 3)])
    sites, y = np.repeat([0, 1, 2], [20, 20, 100])[subjects], subjects % 2
    x = rng.normal(size=(len(y), 8)) + y[:, None] * np.array([0.1, 0.2, 1])[sites, None]
    cohort = plain(tmp_path / "c", x, y, subjects, site=sites)
    tables = validate(cohort, tmp_path / "v", ValidateSettings(**RIDGE, leave_site_out=True))
    scores, shares = tables["folds"]["ridge"], 1 / np.bincount(subjects)[subjects]
    each = [roc_auc_score(y[rows], scores[rows], sample_weight=shares[rows]) for rows in sites == np.c_[:3]]
    assert tables["metrics"]["auc"][0] == pytest.approx(np.average(each, weights=[20, 20, 100]))


def test_a_number_is_judged_within_sites_too(tmp_path, rng):
    sites, x = np.arange(150) % 3, rng.normal(size=(150, 5))
    target = 3 * sites + rng.normal(size=150)
    cohort = plain(tmp_path / "c", x + 3 * sites[:, None], sites, site=sites, memory=target)
    tables = validate(cohort, tmp_path / "v", ValidateSettings(target="memory", method=["ridge"], repeats=1))
    ridge, rows = tables["metrics"].iloc[0], tables["folds"]
    values = rows[["target", "ridge"]]
    centred = values - values.groupby([rows["fold"], sites]).transform("mean")
    assert ridge["within_site_r2"] == pytest.approx(r2_score(centred["target"], centred["ridge"]))
    assert ridge["r2_low"] > 0.6 and ridge["within_site_r2_low"] < 0


@pytest.mark.parametrize("disease", [0, 0.3])
def test_the_level_is_used_only_if_it_separates_the_groups_within_sites(tmp_path, rng, disease):
    sites, y = recruited(rng)
    gains = np.array([1, 1.2, 3, 400])[sites] * np.exp(0.2 * rng.normal(size=240) + disease * y)
    cohort = plain(tmp_path / "c", gains[:, None] * rng.uniform(1, 2, (240, 1000)), y, site=sites)
    model = train(cohort[sites < 3], tmp_path / "m", TrainSettings(**GROUPS, method="ridge"))
    assert bool(model.record["calibration"]["levels"][0]) == bool(disease)
    assert score(model, cohort[sites == 3])["score"].notna().all()
