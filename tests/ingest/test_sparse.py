"""Lesion maps and the like: averaged onto coarser grids, and never taken for one another."""

import nibabel
import numpy as np
import pytest

from distmarker.inputs.averaging import averaged
from distmarker.inputs.images import Image, on_grid, read_image
from distmarker.store.grid import Grid


def merged_by(affine, factors):
    factors = np.array(factors, float)
    return affine @ nibabel.affines.from_matvec(np.diag(factors), (factors - 1) / 2)


@pytest.mark.parametrize("factors", [(2, 2, 2), (3, 7, 5), (4, 1, 2)])
def test_a_coarser_grid_gets_block_means_in_any_orientation(study, orientations, factors):
    values = study.volume(0)
    shape = tuple(size // factor for size, factor in zip(study.shape, factors, strict=True))
    grid = Grid(shape, merged_by(study.affine, factors))
    expected = values.reshape(np.c_[shape, factors].ravel()).mean((1, 3, 5))
    for turn in orientations[::7]:
        nibabel.Nifti1Image(values, study.affine).as_reoriented(turn).to_filename(study.folder / "a.nii")
        found = on_grid(averaged(read_image(study.folder / "a.nii"), grid), grid, nearest=False)
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_one_lesioned_voxel_keeps_its_volume(seed):
    rng = np.random.default_rng(seed)
    values = np.zeros((30, 30, 30), np.float32)
    values[tuple(rng.integers(10, 20, 3))] = 1
    tilt = nibabel.eulerangles.euler2mat(*rng.uniform(-0.1, 0.1, 3) * (seed % 2))
    sizes = rng.uniform(1.5, 4, 3)
    grid = Grid((24, 24, 24), nibabel.affines.from_matvec(tilt * sizes, rng.uniform(-3, 0, 3)))
    found = on_grid(averaged(Image(values, Grid(values.shape, np.eye(4))), grid), grid, nearest=False)
    assert found.sum() * sizes.prod() == pytest.approx(1, rel=0.1 if seed % 2 else 1e-4)


def test_lesions_are_kept_whole_and_only_true_copies_are_flagged(study):
    corners = np.random.default_rng(0).permutation(np.argwhere(np.ones((5, 5, 4))))[:30] * 2

    def lesion(number):
        values, (x, y, z), size = np.zeros(study.shape, np.float32), corners[number % 29], 1 + number % 29 % 3
        values[x : x + size, y : y + size, z : z + size] = 1
        return values

    volumes = study.write(30, lesion)
    coarse = study.save("coarse.nii", np.ones((6, 7, 5), np.uint8), merged_by(study.affine, (2, 2, 2)))
    for settings, voxel in ({}, 1), ({"resample": coarse, "mask": coarse}, 8):
        cohort = study.ingest(overwrite=True, **settings)
        np.testing.assert_allclose(voxel * study.volumes(cohort).sum((1, 2, 3)), volumes.sum((1, 2, 3)))
        flags = {scan["subject"]: scan["flags"] for scan in cohort.outliers()}
        assert flags == {"s0": "duplicate", "s29": "duplicate"}
    assert study.ingest(out=study.folder / "new", like=study.out).fingerprint == cohort.fingerprint
