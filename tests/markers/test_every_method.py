"""What every registered method must do. A toy method passes with one line in the table."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from distmarker import TrainSettings, UserError, ValidateSettings, score, train, validate
from distmarker.cluster import Runner
from distmarker.cluster.threads import on_threads
from distmarker.markers.method import METHODS
from distmarker.markers.models import summary
from distmarker.store.folder import Folder
from distmarker.store.model import Model
from distmarker.workflows.train import plan_training
from tests.markers.cohorts import GROUPS, plain, quick
from tests.markers.test_ridge import LOOPBACK

TOY = {"toy": "tests.markers.toy:NearestMean"}
FOLDS = {"folds": 3, "repeats": 1}


@pytest.fixture(params=[*METHODS, *TOY])
def method(request, monkeypatch):
    monkeypatch.setitem(METHODS, "toy", TOY["toy"])
    return request.param


def made(folder, x=None, age=None):
    """60 scans of 1,200 voxels, whose signal and nuisance both show."""
    rng, truth = np.random.default_rng(0), np.arange(60) % 2
    own_age = rng.normal(size=60)
    own = 5 + rng.normal(size=(60, 1200)) + np.outer(0.4 * truth + 0.1 * own_age, rng.normal(size=1200))
    for values, change in ((own, x), (own_age, age)):
        if change:
            change(values)
    return plain(folder, own, truth, age=own_age)


def training(method):
    return TrainSettings(**GROUPS, **quick(method), method=method, adjust=["age"])


def folds(cohort, out, method, compute=None):
    settings = ValidateSettings(**GROUPS, **quick(method), **FOLDS, method=[method], adjust=["age"])
    return validate(cohort, out, settings, compute=compute)["folds"]


class Failing(Runner):
    """Runs tasks one at a time, and fails once `allowed` have run."""

    slots, memory = 1, 2**30

    def __init__(self, allowed=np.inf):
        self.allowed, self.ran = allowed, 0

    def _submit(self, function, task, *_):
        if self.ran >= self.allowed:
            raise InterruptedError
        self.ran += 1
        future = Future()
        future.set_result(function(task))
        return future


def test_a_saved_model_gives_its_folds_scores_after_the_cohort_is_gone(method, tmp_path):
    cohort = made(tmp_path / "old")
    table = folds(cohort, tmp_path / "validation", method)
    tested = (table["fold"] == 0).to_numpy()
    train(cohort[~tested], tmp_path / "model", training(method))
    Folder.at(tmp_path / "old").remove()
    (tmp_path / "model").rename(tmp_path / "moved")
    scores = score(tmp_path / "moved", made(tmp_path / "new")[tested])["score"]
    np.testing.assert_allclose(scores, table[method][tested], atol=1e-5)
    assert roc_auc_score(table["control"][tested], scores) > 0.8
    assert summary(Model.open(tmp_path / "moved"))["modalities"]["x"]["voxels"] == 1200


def test_a_test_scan_changes_nothing_else_in_its_fold(method, tmp_path):
    def spoil(values):
        values[0] = 100 * np.random.default_rng(1).random(values[0].shape)

    before = folds(made(tmp_path / "a"), tmp_path / "va", method)
    after = folds(made(tmp_path / "b", x=spoil, age=spoil), tmp_path / "vb", method)
    same = (before["fold"] == before["fold"][0]).to_numpy() & (np.arange(60) > 0)
    np.testing.assert_allclose(after[method][same], before[method][same], atol=1e-5)
    assert np.abs(after[method] - before[method])[~same][1:].max() > 1e-3


def test_the_workers_change_no_score(method, tmp_path):
    cohort = made(tmp_path / "cohort")

    def scores(name, compute=None):
        return score(
            train(cohort, tmp_path / name, training(method), compute=compute), cohort, compute=compute
        )

    # Real workers have one BLAS thread each. These stand-ins share this process's, and their rounding.
    with threadpool_limits(1):
        expected = scores("one", Failing())["score"]
    with on_threads(3) as runner:
        np.testing.assert_array_equal(scores("three", runner)["score"], expected)
    with threadpool_limits(1), Client(processes=False, n_workers=2, threads_per_worker=1, **LOOPBACK):
        np.testing.assert_array_equal(scores("dask")["score"], expected)


@pytest.mark.parametrize("job", ["train", "validate"])
def test_an_interrupted_run_resumes(method, job, tmp_path):
    cohort = made(tmp_path / "cohort")

    def run(name, runner):
        if job == "validate":
            return folds(cohort, tmp_path / name, method, runner)[method]
        return score(train(cohort, tmp_path / name, training(method), compute=runner), cohort)["score"]

    whole, rest = Failing(), Failing()
    expected = run("whole", whole)
    with pytest.raises(InterruptedError):
        run("resumed", Failing(whole.ran * 3 // 4))
    np.testing.assert_array_equal(run("resumed", rest), expected)
    assert rest.ran <= whole.ran // 2


def test_it_has_a_plan_and_words(method, tmp_path):
    cohort = made(tmp_path / "cohort")
    cohort = replace(cohort, modalities={"one": cohort.modalities["x"], "two": cohort.modalities["x"]})
    assert plan_training(cohort, training(method)).to_json()["read_bytes"] >= 2 * 2 * 60 * 1200 * 4
    assert list(folds(cohort, tmp_path / "v", method))[-3:] == [method, f"{method}:one", f"{method}:two"]
    assert "Markers were assessed" in (tmp_path / "v/report.html").read_text()


def test_an_unknown_method_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no method 'mlk'"):
        train(made(tmp_path / "cohort"), tmp_path / "model", TrainSettings(**GROUPS, method="mlk"))
