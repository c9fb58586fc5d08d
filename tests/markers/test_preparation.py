"""Each kind of data gets the preparation that suits it, with no option set."""

from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import sqrtm
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from distmarker import (
    IngestSettings,
    MKLClassifier,
    RidgeClassifier,
    TrainSettings,
    UserError,
    ingest,
    score,
    train,
)
from distmarker.markers.models import summary
from distmarker.markers.preparation.connectomes import Roots
from distmarker.markers.preparation.steps import Bound, Standardise
from distmarker.markers.shares import slabs
from distmarker.store.features import Features
from tests.markers.cohorts import GROUPS, plain, quick

ROWS = 120
Y = np.arange(ROWS) % 2
METHODS = ["rda", "mkl", "ridge"]


def volumes(rng):
    """One small structure shrinks in cases, beside others that are up to 1,000 times as large."""
    x = (1 + 0.1 * rng.normal(size=(ROWS, 12))) * np.geomspace(1e3, 1e6, 12)
    x[:, 0] += 300 * Y
    return x


def lesions(rng):
    """Cases have larger lesions, anywhere. Some controls have none."""
    starts, sizes = rng.integers(2000, size=(ROWS, 1)), rng.lognormal(5 - 1.5 * Y, 0.5)[:, None]
    return ((np.arange(2000) - starts) % 2000 < sizes * (np.arange(ROWS) % 20 != 1)[:, None]).astype(float)


def counts(rng, width):
    return rng.lognormal(size=(ROWS, 1)) * (5 + 0.3 * rng.normal(size=(ROWS, width)))


def connectomes(rng, places=np.triu_indices):
    series = rng.normal(size=(ROWS, 20, 60)) + (rng.normal(size=(ROWS, 3, 60))[:, np.arange(20) % 3] * 1.5)
    series[:, 1] += 0.8 * Y[:, None] * series[:, 0]
    offset = 1 if places is np.triu_indices else -1
    return np.array([np.corrcoef(each)[places(20, offset)] for each in series])


def named(cohort, *names):
    features = Features(names, ("",) * len(names))
    return replace(cohort, modalities={"x": replace(cohort.modalities["x"], features=features)})


def fitted(cohort, folder, method):
    return train(cohort[:80], folder, TrainSettings(**GROUPS, **quick(method), method=method))


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (volumes, "features"),
        (lesions, "sparse"),
        (connectomes, "connectome"),
        (lambda rng: connectomes(rng, np.tril_indices), "connectome"),
        (lambda rng: rng.uniform(-1, 1, (ROWS, 190)), "features"),
        (lambda rng: counts(rng, 90), "intensity"),
        (lambda rng: counts(rng, 3000) * (np.arange(3000) % 5 == 0), "intensity"),
        (lambda rng: rng.normal(size=(ROWS, 3000)), "unscaled"),
        (lambda rng: rng.random((ROWS, 3000)) * rng.lognormal(0, 3, 3000), "features"),
    ],
)
def test_the_kind_is_recognised(tmp_path, rng, make, kind):
    model = fitted(plain(tmp_path / "cohort", make(rng), Y), tmp_path / "model", "ridge")
    assert summary(model)["modalities"]["x"]["kind"] == kind


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("make", [volumes, lesions, connectomes])
def test_every_method_learns_from_every_kind(tmp_path, rng, method, make):
    x = make(rng)
    if make is volumes:
        x[rng.random(x.shape) < 0.03], x[:, 5] = np.nan, np.nan
    cohort = plain(tmp_path / "cohort", x, Y)
    cohort.modalities["x"] = replace(cohort.modalities["x"], masked=make is not lesions)
    model = fitted(cohort, tmp_path / "model", method)
    scores = score(model, cohort[80:])
    assert roc_auc_score(Y[80:], scores["score"]) > 0.85 and scores["atypical"].mean() <= 0.05
    np.testing.assert_allclose(score(model, cohort[[95]])["score"], scores["score"][15], atol=1e-6)


def test_standardising_matches_scikit_learn(rng):
    x = (1e4 + rng.normal(size=(300, 4))).astype("f4")
    x[:, 2], x[:, 3] = 7.3, rng.random(300) < 0.02
    x[rng.random(x.shape) < 0.1] = np.nan
    step, found = Standardise.learn((rows, x[rows]) for rows in slabs(200, 64)), x.copy()
    step.apply(found)
    Bound().apply(found)
    reference = make_pipeline(StandardScaler(), SimpleImputer()).fit(x[:200].astype(float))
    np.testing.assert_allclose(found[:, :3], reference.transform(x)[:, :3].clip(-3, 3), atol=2e-3)
    assert np.ptp(found[:, 3]) == pytest.approx(2)


def test_a_connectome_reads_as_its_square_root(tmp_path, rng):
    x, places = connectomes(rng), np.triu_indices(20, 1)
    found = Roots(plain(tmp_path, x, Y).modalities["x"].values, "upper").read(np.array([3, 50]), slice(5, 99))
    for row, root in zip(x[[3, 50]], found, strict=True):
        matrix = np.eye(20)
        matrix[places] = matrix.T[places] = row
        np.testing.assert_allclose(root, sqrtm(matrix)[places][5:99], atol=1e-5)


def test_features_are_matched_by_name_and_the_target_is_never_one(tmp_path, rng):
    x, names = np.column_stack([volumes(rng), Y]), [*"abcdefghijkl", "Diagnosis"]
    cohort = named(plain(tmp_path / "a", x, Y), *names)
    model = fitted(cohort, tmp_path / "model", "ridge")
    assert summary(model)["modalities"]["x"]["voxels"] == 12
    reordered = named(plain(tmp_path / "b", x[:, 11::-1], Y), *names[11::-1])
    np.testing.assert_allclose(score(model, reordered)["score"], score(model, cohort)["score"], atol=1e-9)
    with pytest.raises(UserError, match="needs 'a'"):
        score(model, named(plain(tmp_path / "c", x[:, 1:], Y), *names[1:]))


def test_a_feature_in_another_unit_is_flagged(tmp_path, rng):
    x = volumes(rng)
    x[100, 3] *= 1000
    cohort = plain(tmp_path / "cohort", x, Y)
    assert score(fitted(cohort, tmp_path / "model", "ridge"), cohort)["atypical"][100]


def test_gaps_in_voxels_are_refused(rng):
    x = counts(rng, 2000)
    marker = RidgeClassifier().fit(x, Y)
    x[:, :9] = np.nan
    with pytest.raises(UserError, match="Set background voxels to 0"):
        RidgeClassifier().fit(x, Y)
    with pytest.raises(UserError, match="has gaps"):
        marker.predict(x)


def test_an_estimator_codes_categories(rng, tmp_path):
    frame = pd.DataFrame({"age": rng.normal(70, 8, ROWS), "gene": np.where(Y, "e3", "E4 ")})
    RidgeClassifier().fit(frame, Y).save(tmp_path / "saved")
    new = pd.DataFrame({"age": 70.0, "gene": ["e4", "e2", None, "e3"]})
    carrier, unseen, gap, other = RidgeClassifier.load(tmp_path / "saved").marker(new)
    assert carrier < 0.1 < unseen == gap < 0.9 < other
    with pytest.raises(UserError, match="89"):
        RidgeClassifier().fit(frame.astype(object).assign(age=[*frame["age"][1:], "89+"]), Y)


def test_real_regional_volumes(real_data):
    table = pd.read_csv(real_data / "oasis/oasis1_aseg_joined.csv")
    volumes = table.loc[:, "BrainMaskNVox":]
    assert cross_val_score(MKLClassifier(), volumes, table["CDR"] > 0, scoring="roc_auc").mean() > 0.86


def test_a_new_lesions_volume_counts_where_no_training_lesion_lay(tmp_path, rng):
    maps = np.pad(lesions(rng), ((0, 0), (0, 1000))).astype("f4")
    maps[100:102] = 0
    maps[100, 2000:2900] = maps[101, 2000:2005] = 1
    for number, values in enumerate(maps + (np.arange(3000) == 0)):  # Ingest refuses an empty map.
        nibabel.save(nibabel.Nifti1Image(values.reshape(30, 10, 10), np.eye(4)), tmp_path / f"{number}.nii")
    files = [f"{number}.nii" for number in range(ROWS)]
    table = pd.DataFrame(
        {"subject": [f"s{n}" for n in range(ROWS)], "diagnosis": np.where(Y, "CN", "AD"), "lesion": files}
    )

    def ingested(name, rows, **settings):
        table[rows].to_csv(tmp_path / f"{name}.csv", index=False)
        return ingest(tmp_path / f"{name}.csv", tmp_path / name, IngestSettings(image="lesion", **settings))

    model = fitted(ingested("old", slice(80)), tmp_path / "model", "ridge")
    large, small = score(model, ingested("new", slice(100, 102), like=model.folder.url))["score"]
    together = fitted(everyone := ingested("everyone", slice(None)), tmp_path / "together", "ridge")
    assert large < 0.1 < 0.9 < small
    np.testing.assert_allclose([large, small], score(together, everyone)["score"][100:102], atol=1e-5)
