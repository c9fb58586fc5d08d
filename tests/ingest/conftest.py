import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from distmarker.settings.ingest import IngestSettings
from distmarker.workflows.ingest import ingest


class Study:
    """Small scans of one lopsided head, written on demand, and the calls that ingest them."""

    shape = (12, 14, 10)
    affine = np.array([[2, 0, 0, -11], [0, 3, 0, -20], [0, 0, 2.5, -8], [0, 0, 0, 1.0]])

    def __init__(self, folder):
        self.folder, self.out, self.table = folder, folder / "cohort.zarr", folder / "subjects.csv"
        self.inside = np.zeros(self.shape, bool)
        self.inside[2:11, 1:12, 2:9] = True
        self.head = 10 + 20 * ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(self.shape), 1)
        self.mask = self.save("mask.nii.gz", self.inside.astype(np.uint8))

    def volume(self, number):
        noise = np.random.default_rng([1, number]).standard_normal(self.shape)
        return np.where(self.inside, np.abs(self.head + 0.7 * noise), 0).astype(np.float32)

    def save(self, name, values, affine=None, kind=nibabel.Nifti1Image):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(kind(values, self.affine if affine is None else affine), path)
        return path

    def write(self, count, volume=None):
        """Write scans and a table of `count` subjects; return the volumes."""
        volumes = np.array([(volume or self.volume)(number) for number in range(count)])
        for number, values in enumerate(volumes):
            self.save(f"s{number}.nii.gz", values)
        self.frame = pd.DataFrame(
            {
                "subject": [f"s{number}" for number in range(count)],
                "group": ["CN", "AD"] * (count // 2) + ["CN"] * (count % 2),
                "t1": [f"s{number}.nii.gz" for number in range(count)],
            }
        )
        self.frame.to_csv(self.table, index=False)
        return volumes

    def ingest(self, frame=None, out=None, compute=None, overwrite=False, **settings):
        if frame is not None:
            frame.to_csv(self.table, index=False)
        settings = IngestSettings(**{"image": "t1"} | settings)
        return ingest(self.table, out or self.out, settings, compute=compute, overwrite=overwrite)

    @staticmethod
    def volumes(cohort, name="t1"):
        """A modality's present scans, put back on their grid."""
        modality = cohort.modalities[name]
        rows = np.flatnonzero(modality.present)
        flat = np.zeros((len(rows), np.prod(modality.grid.shape)), np.float32)
        flat[:, modality.voxels] = modality.values.read(rows, slice(None))
        return flat.reshape(-1, *modality.grid.shape)


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture
def reads(monkeypatch):
    """The names of the scans whose voxels are read, in order."""
    from distmarker.cohorts.ingest import scan

    names, read_image = [], scan.read_image

    def spy(url, *rest):
        names.append(url.rsplit("/", 1)[-1])
        return read_image(url, *rest)

    monkeypatch.setattr(scan, "read_image", spy)
    return names


@pytest.fixture
def narrow_chunks(monkeypatch):
    """Chunks of 200 voxels, so that small scans span several."""
    monkeypatch.setattr("distmarker.store.cohort_writer.SLAB", 200)


@pytest.fixture(scope="session")
def orientations():
    """All 48 axis orders and flips, as nibabel writes them."""
    from itertools import permutations, product

    return [np.c_[axes, flips] for axes in permutations(range(3)) for flips in product((1, -1), repeat=3)]
