"""`distmarker ingest`, quality control included, against nilearn's NiftiMasker, as whole processes.

The scans are the 1 mm MNI grey-matter template with each subject's own noise, as `.nii.gz` files that
nibabel wrote. nilearn gets every core, through processes or threads, and is spared reports, mask
estimation and float64. Both sides end with the masked float32 matrix on disk.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nibabel
import numpy as np
from nilearn import datasets

from benchmarks.harness import DISTMARKER, Command, main, race
from distmarker.store.cohort import Cohort

NILEARN = """
import sys
from pathlib import Path

import joblib
import numpy as np
from nilearn.maskers import NiftiMasker

folder, backend = Path(sys.argv[1]), sys.argv[2]
masker = NiftiMasker(folder / "mask.nii.gz", dtype="float32", standardize=None, reports=False).fit()
scans = sorted(folder.glob("sub-*.nii.gz"))
rows = joblib.Parallel(-1, backend)(joblib.delayed(masker.transform)(scan) for scan in scans)
np.save(folder / "nilearn.npy", np.vstack(rows))
"""


def write_study(folder, subjects, resolution, dtype):
    template = datasets.load_mni152_gm_template(resolution)
    grey = template.get_fdata(dtype=np.float32)
    brain = datasets.load_mni152_brain_mask(resolution).get_fdata() > 0
    nibabel.save(nibabel.Nifti1Image(brain.astype(np.uint8), template.affine), folder / "mask.nii.gz")
    names, inside = [f"sub-{number:03}" for number in range(subjects)], grey[brain]

    def write(number):
        volume = np.zeros(grey.shape, np.float32)
        volume[brain] = np.abs(inside + 0.1 * np.random.default_rng(number).standard_normal(len(inside)))
        image = nibabel.Nifti1Image(volume, template.affine, dtype=dtype)
        nibabel.save(image, folder / f"{names[number]}.nii.gz")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(subjects)))
    (folder / "subjects.csv").write_text("subject,gm\n" + "".join(f"{n},{n}.nii.gz\n" for n in names))


def largest_difference(folder):
    theirs, ours = (
        np.load(folder / "nilearn.npy", "r"),
        Cohort.open(folder / "cohort.zarr").modality("gm").values,
    )
    blocks = np.array_split(np.arange(len(theirs)), 4)
    return max(np.abs(ours.read(rows, slice(None)) - theirs[rows]).max() for rows in blocks)


def run(quick):
    subjects, resolution = (4, 4) if quick else (96, 1)
    rows = []
    for dtype in ("float32",) if quick else ("float32", "int16"):
        with tempfile.TemporaryDirectory() as directory:
            folder = Path(directory)
            write_study(folder, subjects, resolution, dtype)
            cohort, mask = folder / "cohort.zarr", folder / "mask.nii.gz"
            ingest = [*DISTMARKER, "ingest", folder / "subjects.csv", cohort, "--image", "gm", "--mask", mask]
            contenders = {"distmarker ingest": Command(ingest, (cohort,))}
            for each, backend in (("thread", "threading"), ("process", "loky"))[: 1 if quick else 2]:
                rival = Command([sys.executable, "-c", NILEARN, folder, backend], (folder / "nilearn.npy",))
                contenders[f"NiftiMasker, a {each} per core"] = rival
            raced = race(
                f"Ingest {subjects} {dtype} .nii.gz scans at {resolution} mm", contenders, 1 if quick else 3
            )
            raced[0].accuracy = f"largest difference {largest_difference(folder):.1g}"
            rows += raced
    return rows


if __name__ == "__main__":
    main(run)
