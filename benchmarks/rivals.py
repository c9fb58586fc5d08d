"""The rivals of whole jobs, each run as its own process: `python -m benchmarks.rivals NAME ARGUMENTS`."""

import sys
import warnings
from pathlib import Path

import numpy as np


def _scans(table, label, control, image):
    import pandas as pd

    rows = pd.read_csv(table)
    return [str(Path(table).parent / path) for path in rows[image]], (rows[label] == control).to_numpy(int)


def nifti_mask(path):
    """nilearn takes neither Analyze files nor a fourth axis."""
    import nibabel

    image = nibabel.squeeze_image(nibabel.load(path))
    return nibabel.Nifti1Image((image.get_fdata() > 0).astype("u1"), image.affine)


def decode(kind, jobs, mask, out, *columns):
    """Fit nilearn's Decoder or FREM at its defaults, and keep it for scoring later."""
    import joblib
    from nilearn import decoding, masking

    (scans, y), mask = _scans(*columns), nifti_mask(mask)
    if columns[-1] == "fdg":
        # On raw counts its solver takes many times as long, so it gets scans divided by their means.
        x = masking.apply_mask(scans, mask)
        scans = masking.unmask(x / x.mean(1, keepdims=True), mask)
    joblib.dump(getattr(decoding, kind)(mask=mask, n_jobs=int(jobs)).fit(scans, y), out)


def masked(mask, paths):
    """The scans as an array, read on a thread per core, each divided by its mean."""
    from joblib import Parallel, delayed
    from nilearn.maskers import NiftiMasker

    masker = NiftiMasker(nifti_mask(mask), dtype="float32", standardize=None, reports=False).fit()
    x = np.vstack(Parallel(-1, "threading")(delayed(masker.transform)(path) for path in paths))
    x /= x.mean(1, keepdims=True)
    return x


def ridge(mask, out, *columns):
    """Fit scikit-learn's tuned ridge over the penalties that ours tries, and keep it for scoring later."""
    import joblib
    from sklearn.linear_model import RidgeClassifierCV

    paths, y = _scans(*columns)
    x = masked(mask, paths)
    unit = x[:, ::100].var(0).mean() * x.shape[1]
    joblib.dump(RidgeClassifierCV(unit * np.logspace(-3, 2.5, 23)).fit(x, y), out)


def svc(mask, out, *columns):
    """Ten folds of the same eleven kernels, from one Gram matrix, with C by an inner search."""
    from joblib import Parallel, delayed
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.preprocessing import KernelCenterer
    from sklearn.svm import SVC

    paths, y = _scans(*columns)
    x = masked(mask, paths)
    x -= x.mean(0)
    inner = KernelCenterer().fit_transform((x @ x.T).astype(float))
    inner /= np.diag(inner).mean()
    distances = np.diag(inner)[:, None] + np.diag(inner) - 2 * inner
    kernels = [
        inner,
        *((1 + inner / p) ** p for p in range(2, 7)),
        *(np.exp(-distances / 2**k) for k in range(1, 6)),
    ]
    mixed = np.mean([kernel / (np.diag(kernel).mean() - kernel.mean()) for kernel in kernels], 0)

    def fold(training, test):
        search = GridSearchCV(
            SVC(kernel="precomputed"), {"C": [0.1, 0.3, 1, 3, 10, 100]}, cv=10, scoring="roc_auc"
        )
        search.fit(mixed[np.ix_(training, training)], y[training])
        return roc_auc_score(y[test], search.decision_function(mixed[np.ix_(test, training)]))

    folds = StratifiedKFold(10, shuffle=True, random_state=0).split(x, y)
    Path(out).write_text(
        f"AUC {np.mean(Parallel(-1, 'threading')(delayed(fold)(*pair) for pair in folds)):.3f}"
    )


def read(cohort):
    """Read a cohort once with Zarr, on every core."""
    import os
    from concurrent.futures import ThreadPoolExecutor

    import zarr

    values = zarr.open_array(f"{cohort}/t1", mode="r")
    height = values.chunks[0]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda start: values[start : start + height].shape, range(0, values.shape[0], height)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](*sys.argv[2:])
