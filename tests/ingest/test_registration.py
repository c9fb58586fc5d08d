"""Scans that do not lie on one another are refused, and maps that merely differ are not."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from distmarker.errors import UserError
from distmarker.report.quality import quality_part

SHAPE, MM = (40, 46, 38), 5


def head(number, shift=0.0):
    """A textured ellipsoid on a faint background, moved by `shift` mm in a direction of its own."""
    rng = np.random.default_rng(number)
    way = rng.normal(size=3)
    mm = (np.moveaxis(np.indices(SHAPE), 0, -1) - np.array(SHAPE) / 2) * MM - shift * way / np.linalg.norm(
        way
    )
    inside = np.linalg.norm(mm / [68, 84, 62], axis=-1) < 1
    texture = ndimage.gaussian_filter(rng.normal(size=SHAPE), 2)
    return (inside * np.exp(0.2 * texture / texture.std()) + 0.03 * rng.random(SHAPE)).astype(np.float32)


@pytest.fixture
def study(study):
    study.affine = np.diag([MM, MM, MM, 1.0])
    return study


def test_moved_scans_are_refused_unless_overruled(study):
    study.write(12, lambda number: head(number, shift=10))
    with pytest.raises(UserError, match=r"not registered.*about (9|10|11) mm.*FLIRT.*ANTs.*--registered"):
        study.ingest()
    assert not study.out.exists()
    assert "stated to be registered" in quality_part(study.ingest(registered=True), {}).methods


def test_one_moved_scan_is_flagged_and_a_moved_wave_is_refused(study):
    study.write(24, lambda number: head(number, 15 if number == 3 or number >= 20 else 1))
    cohort = study.ingest(study.frame[:20])
    assert [scan["subject"] for scan in cohort.outliers() if "displaced" in scan["flags"]] == ["s3"]
    assert cohort.modalities["t1"].quality["displacement"][3] == pytest.approx(15, abs=1.5)
    assert "19 of 20 t1 scans lay within 6 mm" in quality_part(cohort, {}).methods
    with pytest.raises(UserError, match="outlines of 4 of 4"):
        study.ingest(study.frame, append=True)


@pytest.mark.parametrize("kind", ["contrast", "thresholded", "lesion"])
def test_maps_that_correlate_poorly_are_accepted(study, kind):
    def volume(number):
        noise = ndimage.gaussian_filter(np.random.default_rng([2, number]).normal(size=SHAPE), 4)
        noise *= (head(0) > 0.1) / noise.std()
        masks = {"contrast": 1, "thresholded": noise > 0.5, "lesion": noise > 0.7 * noise.max()}
        return (noise * masks[kind]).astype(np.float32)

    study.write(16, volume)
    methods = quality_part(study.ingest(), {}).methods
    assert ("was not checked" in methods) == (kind != "contrast") and "beforehand" not in methods


def test_many_wrong_grids_are_one_line(study):
    study.write(30)
    for number in range(1, 12):
        study.save(f"s{number}.nii.gz", np.ones((4, 4, number), np.float32))
    with pytest.raises(UserError) as refusal:
        study.ingest()
    assert str(refusal.value).count("another grid") == 1 and len(str(refusal.value).splitlines()) == 3
    assert "11 scans" in str(refusal.value) and "never registered" in str(refusal.value)


def test_lesions_one_above_the_other_are_no_duplicates(study):
    def lesion(number):
        values = np.zeros((64, 64, 64), np.float32)
        values[11:13, 11:13, 6 * number + 1] = 1
        return values

    study.write(8, lesion)
    assert not study.ingest().outliers()


def test_real_pet_scans_moved_in_their_headers_are_refused(study, real_data):
    table, rng = pd.read_csv(real_data / "fdg-pet/subjects.csv")[:12], np.random.default_rng(0)
    for subject, path in zip(table["Subject"], table["fdg"], strict=True):
        image, way = nibabel.load(real_data / "fdg-pet" / path), rng.normal(size=3)
        moved = nibabel.affines.from_matvec(np.eye(3), 10 * way / np.linalg.norm(way)) @ image.affine
        study.save(f"{subject}.nii", image.get_fdata(dtype="f4"), moved)
    mask = real_data / "fdg-pet/mask.img"
    with pytest.raises(UserError, match="not registered"):
        study.ingest(table, image="fdg={subject}.nii", resample=mask, mask=mask)
