"""Each archive holds simulated results as a release stored them, and the numbers that they gave then."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest

import distmarker
from distmarker.errors import DamagedStoreError
from distmarker.report.page import page
from distmarker.report.study import study_parts
from distmarker.settings.trials import Sizing
from distmarker.store.folder import Folder
from distmarker.trials.sizes import size_tables
from distmarker.workflows.enrich import read_effects
from distmarker.workflows.inspect import inspect
from tests.store.files import flip, swap

HERE = Path(__file__).parent


@pytest.fixture
def study(tmp_path):
    """A whole study with its data, a simulation and a saved estimator, as 0.2.0 stored them."""
    shutil.unpack_archive(HERE / "1-study.zip", tmp_path)
    return tmp_path / "study-results"


@pytest.mark.parametrize("archive", sorted(HERE.glob("[0-9].zip")), ids=lambda path: path.stem)
def test_stored_results_open_and_give_the_same_numbers(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    for name in ("cohort.zarr", "rda", "mkl", "onset", "enrichment"):
        assert inspect(tmp_path / name, verify=True)["format"] == int(archive.stem)
    expected = pd.read_csv(tmp_path / "expected.csv")
    for method in ("rda", "mkl"):
        scores = distmarker.score(tmp_path / method, tmp_path / "cohort.zarr")["score"]
        np.testing.assert_allclose(scores, expected[method], atol=1e-5)
    predicted = distmarker.predict_onset(tmp_path / "onset", tmp_path / "regions.csv")["prediction"]
    np.testing.assert_allclose(predicted, expected["onset"], atol=1e-6)
    sizes = size_tables(read_effects(tmp_path / "enrichment"), Sizing()).enrichment
    np.testing.assert_allclose(
        sizes["n_per_arm"].astype(float), pd.read_csv(tmp_path / "enrichment/enrichment.csv")["n_per_arm"]
    )


def test_every_kind_of_result_in_format_1_verifies(study):
    found = [inspect(record.parent, verify=True) for record in study.parent.rglob("distmarker.json")]
    kinds = {"study", "simulation", "cohort", "marker", "validation", "maps", "enrichment", "onset"}
    assert {facts["kind"] for facts in found} == kinds and {facts["format"] for facts in found} == {1}


@pytest.mark.parametrize("method", ["rda", "mkl"])
def test_a_stored_studys_markers_give_its_scores_and_maps(study, tmp_path, method):
    scores = distmarker.score(study / method, study / "cohort.zarr")["score"]
    np.testing.assert_allclose(scores, pd.read_csv(study / f"{method}-scores.csv")["score"], atol=1e-5)
    distmarker.maps(study / method, study / "cohort.zarr", tmp_path / "maps")
    for name in ("t1_pattern.nii.gz", "t1_mean.nii.gz"):
        new, old = (nibabel.load(f / name).get_fdata() for f in (tmp_path / "maps", study / f"{method}-maps"))
        np.testing.assert_allclose(new, old, atol=1e-4 * np.abs(old).max())


def test_a_stored_validation_is_reported_with_the_same_numbers(study):
    parts = study_parts({"validation": Folder.at(study / "validation")}, False, None)
    shown = page("A stored validation", parts).decode()
    assert all(f"{auc:.3f}" in shown for auc in pd.read_csv(study / "validation/metrics.csv")["auc"])


def test_a_saved_estimator_gives_the_same_marker(study):
    expected = np.load(study.parent / "estimator-expected.npz")
    loaded = distmarker.MKLClassifier.load(study.parent / "estimator")
    np.testing.assert_allclose(loaded.marker(expected["x"]), expected["marker"], atol=1e-5)


def test_format_1_says_what_cannot_be_checked_and_checks_the_rest(study):
    assert "changed places" in inspect(study / "mkl")["not_checked"]
    for name in ("cohort.zarr/t1/c/0/0", "cohort.zarr/zarr.json", "mkl/machine.npz", "mkl-scores.csv"):
        content = (study / name).read_bytes()
        flip(study / name)
        with pytest.raises(DamagedStoreError, match=name):
            inspect(study, verify=True)
        (study / name).write_bytes(content)


def test_an_append_to_format_1_keeps_its_scans_and_binds_them(study):
    data, path, rows = study.parent / "data", study / "cohort.zarr", np.arange(180)
    before = distmarker.Cohort.open(path).modalities["t1"].values.read(rows, slice(None))
    more = pd.DataFrame({"subject": ["new"], "t1": [str(data / "scans/sub-00001_t1.nii.gz")]})
    more.to_csv(data / "more.csv", index=False)
    cohort = distmarker.ingest(data / "more.csv", path, distmarker.IngestSettings(image="t1", append=True))
    after = cohort.modalities["t1"].values.read(np.arange(181), slice(None))
    np.testing.assert_array_equal(after, before[[*rows, 0]])
    assert "not_checked" not in inspect(path, verify=True)
    swap(path / "t1/c/0/0", path / "t1/c/1/0")
    with pytest.raises(DamagedStoreError, match="t1/c/0/0"):
        distmarker.score(study / "mkl", path)
