"""Whole fits by the GPU's path. The device "cpu:0" takes that path on a machine without a GPU."""

import numpy as np
import pytest
import torch

from distmarker import TrainSettings, score, train
from distmarker.cluster.runner import Gpu
from distmarker.cluster.threads import on_threads
from distmarker.markers.rda.autoencoders import trainer
from tests.markers.cohorts import GROUPS, plain

CUDA = pytest.param(
    "cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
)


def scores(folder, settings, gpus=(), voxels=600):
    """Of 81 scans, so that tessellations learn from 64 or 65: two batches, or three."""
    rng, truth = np.random.default_rng(0), np.arange(81) % 2
    x = 9 + rng.normal(size=(81, voxels)) + np.outer(0.2 * truth, rng.normal(size=voxels))
    cohort = plain(folder / "cohort", x, truth)
    with on_threads(1) as runner:
        if gpus:
            runner.device, runner.gpus = gpus[0].device, lambda: gpus
        return score(train(cohort, folder / "model", settings, compute=runner), cohort)["score"]


@pytest.mark.parametrize("device", ["cpu:0", CUDA])
@pytest.mark.parametrize(
    ("memories", "groups"), [([2**36], [20]), ([2**36, 2**35], [12, 8]), ([2**10], [4] * 5)]
)
def test_groups_cross_tessellations_fit_the_gpus_and_change_no_score(
    tmp_path, monkeypatch, device, memories, groups
):
    settings = TrainSettings(**GROUPS, blocks=20, pretraining_epochs=2, tuning_epochs=3)
    expected, stacks, real = scores(tmp_path / "cpu", settings), [], trainer.train
    monkeypatch.setattr(trainer, "train", lambda x, *rest: stacks.append(x) or real(x, *rest))
    found = scores(tmp_path / "gpu", settings, [Gpu(device, memory) for memory in memories])
    assert [len(stack) for stack in stacks] == groups and stacks[0].device.type == torch.device(device).type
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("device", ["cpu:0", CUDA])
def test_a_gram_matrix_read_by_several_threads_changes_no_score(tmp_path, monkeypatch, device):
    monkeypatch.setattr("distmarker.markers.gram._TASKS", 1)
    settings = TrainSettings(**GROUPS, method="mkl")
    expected = scores(tmp_path / "cpu", settings, voxels=50_000)
    found = scores(tmp_path / "gpu", settings, [Gpu(device, 2**36)], voxels=50_000)
    np.testing.assert_allclose(found, expected, atol=1e-4)
