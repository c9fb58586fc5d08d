import io

import nibabel
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from distmarker import TrainSettings, score, train
from distmarker.cohorts.quality import duplicates
from distmarker.markers.preparation import measures
from distmarker.report.qc_figures import contact_sheet, quality_figure
from distmarker.settings.ingest import IngestSettings
from distmarker.store.cohort import Cohort
from distmarker.workflows.ingest import ingest


def correlations(rows):
    """Each row's correlation with the mean of the standardised rows."""
    mean = ((rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)).mean(0)
    return np.array([np.corrcoef(row, mean)[0, 1] for row in rows])


def test_a_clean_cohort_is_measured_and_nothing_is_flagged(study):
    rows = study.write(40)[:, study.inside].astype(float)
    cohort = study.ingest(mask=study.mask)
    quality = cohort.modalities["t1"].quality
    np.testing.assert_allclose(quality["level"], rows.mean(1), rtol=1e-5)
    np.testing.assert_allclose(quality["correlation"], correlations(rows), atol=1e-5)
    assert not cohort.outliers() and not list(study.out.glob("*.png"))


def test_outliers_are_named_drawn_and_kept(study, cli):
    changes = {
        1: lambda values: values / 400,
        2: lambda values: values * 300,
        3: lambda values: np.where(np.arange(10) < 3, np.nan, values),
        4: lambda values: np.roll(values[::-1], 1, 0),
        5: lambda values: study.inside.astype(np.float32),
    }
    study.write(20, lambda number: changes.get(number, np.copy)(study.volume(number)))
    ran = cli("ingest", study.table, study.out, "--image", "t1", "--json")
    flags = {outlier["subject"]: outlier["flags"] for outlier in ran.json["outliers"]}
    assert list(flags) == ["s1", "s2", "s3", "s4", "s5"] and ran.json["modalities"]["t1"]["scans"] == 20
    assert (flags["s1"], flags["s2"], flags["s4"]) == ("dim", "bright", "low correlation")
    assert "missing voxels" in flags["s3"] and "low correlation" in flags["s5"]
    assert "s1 (dim)" in ran.err and (study.out / "outliers-t1.png").read_bytes().startswith(b"\x89PNG")


def test_one_scan_under_two_ids_is_found_even_when_saved_again(study, cli):
    volumes = study.write(12)
    turned = nibabel.Nifti1Image(volumes[0], study.affine).as_reoriented([[1, -1], [2, 1], [0, 1]])
    turned.to_filename(study.folder / "s7.nii.gz")
    nibabel.Nifti1Image(volumes[2] * 1.3, study.affine, dtype=np.uint8).to_filename(
        study.folder / "s9.nii.gz"
    )
    ran = cli("ingest", study.table, study.out, "--image", "t1", "--mask", study.mask)
    assert "s0 = s7, s2 = s9" in ran.err
    assert Cohort.open(study.out).modalities["t1"].originals.tolist() == [
        0,
        1,
        2,
        3,
        4,
        5,
        6,
        0,
        8,
        2,
        10,
        11,
    ]
    quality = pd.read_csv(study.out / "quality.csv", index_col="subject")
    assert quality["duplicate_of"].dropna().to_dict() == {"s7": "s0", "s9": "s2"}


@pytest.mark.parametrize("count", [1, 2, 30])
def test_scans_that_are_merely_alike_are_no_duplicates(study, count):
    study.write(count, lambda number: study.volume(99) + 0.003 * study.volume(number))
    assert not study.ingest().outliers()


def test_figures_show_ids_only_when_given_them(study):
    study.write(8, lambda number: study.volume(number) * (500 if number == 3 else 1))
    cohort = study.ingest(study.frame.assign(subject=[f"$\\private{number}$" for number in range(8)]))
    modality, thumbnails = cohort.modalities["t1"], cohort.previews("t1")["thumbnails"]

    def words(figure):
        figure.savefig(io.BytesIO(), format="png")
        return " ".join(text.get_text() for text in figure.findobj(Text))

    assert "$\\private3$: bright" in words(contact_sheet(modality, thumbnails, cohort.subjects))
    anonymous = words(contact_sheet(modality, thumbnails)) + words(quality_figure(modality))
    assert "Outlier 1: bright" in anonymous and "Flagged (1)" in anonymous and "private" not in anonymous


def test_the_pet_cohort_has_its_two_dim_scans_named(real_data, tmp_path):
    settings = IngestSettings(image="fdg", mask=real_data / "fdg-pet/mask.img")
    cohort = ingest(real_data / "fdg-pet/subjects.csv", tmp_path / "pet", settings)
    assert [(scan["subject"], scan["flags"]) for scan in cohort.outliers()] == [
        ("AD2", "dim"),
        ("nAD36", "dim"),
    ]
    modality = cohort.modalities["fdg"]
    exact = correlations(modality.values.read(np.arange(127), slice(None)))
    np.testing.assert_allclose(modality.quality["correlation"], exact, atol=0.04)


def test_a_scan_near_the_top_of_float32_has_a_finite_level(study):
    volumes = study.write(8, lambda number: study.volume(number) * np.float32(1e36 if number == 3 else 1))
    quality = study.ingest(mask=study.mask).modalities["t1"].quality
    np.testing.assert_allclose(quality["level"], volumes[:, study.inside].mean(1, dtype=float), rtol=1e-6)
    assert quality["flags"][3] == "bright"


@pytest.mark.parametrize("smooth", [None, 6.0])
def test_training_reuses_these_measures_only_where_they_equal_its_own(study, tmp_path, monkeypatch, smooth):
    def holed(number):
        volume = study.volume(number)
        volume[3, 3 : 3 + number % 4, 4], volume[5, 5, 2 : 2 + number % 3] = np.nan, 0
        return volume

    study.write(14, holed)
    cohort, scores = study.ingest(mask=study.mask, smooth=smooth), []
    settings = TrainSettings(label="group", control="CN", case="AD", method="mkl")
    assert measures.measured_by_ingest(cohort, "t1", settings) == (smooth is None)
    for most in (100, 0):
        monkeypatch.setattr(measures, "_MOST_RECALLED", most)
        scores.append(score(train(cohort, tmp_path / str(most), settings), cohort))
    pd.testing.assert_frame_equal(*scores, rtol=1e-9)


def test_the_tree_finds_the_copies_that_comparing_every_pair_does(monkeypatch):
    rng = np.random.default_rng(0)
    samples = (5 + rng.normal(size=256) + 0.3 * rng.normal(size=(400, 256))).astype(np.float32)
    sources = np.r_[np.arange(380), rng.choice(380, 20)]
    samples = samples[sources] * rng.uniform(1, 2, (400, 1)) + 1e-4 * rng.normal(size=samples.shape)
    for size in 10, 1000:
        monkeypatch.setattr(duplicates, "_TREE_FROM", size)
        assert duplicates.first_copies(samples, np.arange(400).astype(str)).tolist() == sources.tolist()
