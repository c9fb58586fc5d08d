import logging
import os
import time
from contextlib import contextmanager

import pytest
import torch
from distributed import Client, get_worker

from distmarker import Compute, UserError
from distmarker.cluster import gpu_workers, machine, open_runner
from distmarker.cluster.plan import Plan, Stage
from distmarker.cluster.runner import Gpu
from tests.markers.test_ridge import LOOPBACK


@contextmanager
def workers(**resources):
    """Workers of 8 GiB in this process, by name."""
    with Client(
        n_workers=0, threads_per_worker=1, memory_limit="8GiB", processes=False, **LOOPBACK
    ) as client:
        cluster = client.cluster
        for name, own in resources.items():
            options = cluster.new_spec["options"] | {"resources": own}
            cluster.worker_spec[name] = cluster.new_spec | {"options": options}
        cluster.scale(len(resources))
        client.wait_for_workers(len(resources))
        yield


def takers(runner):
    return set(runner.map(lambda _: time.sleep(0.05) or get_worker().name, range(20), gpu=True))


def only_good_works():
    if get_worker().name != "good":
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with something")
    return Gpu("cuda", 2**30)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU works")
def test_a_gpu_that_does_not_work_is_named_and_every_worker_trains(caplog):
    with workers(declared={"GPU": 1}, plain={}):
        with open_runner() as runner, caplog.at_level(logging.WARNING, "distmarker"):
            assert takers(runner) == {"declared", "plain"} and runner.device == "cpu"
        assert caplog.text.count("Worker declared cannot compute on its GPU") == 1
        with open_runner(Compute(device="cuda")) as runner, pytest.raises(UserError, match="--device cpu"):
            takers(runner)


def test_gpu_tasks_go_only_to_workers_that_passed(monkeypatch):
    monkeypatch.setattr(gpu_workers, "prove", only_good_works)
    with workers(good={"GPU": 1}, bad={"GPU": 1}, plain={}), open_runner() as runner:
        assert takers(runner) == {"good"}
        assert (runner.device, runner.gpus()) == ("cuda", [("cuda", 2**30)])


def test_only_a_job_with_a_gpu_stage_loads_cuda(monkeypatch):
    proofs = []
    monkeypatch.setattr(gpu_workers, "prove", lambda: proofs.append(1) or Gpu("cuda", 1))
    with workers(good={"GPU": 1}), open_runner() as runner:
        for gpu, expected in (False, []), (True, [1]), (True, [1]):
            Plan((Stage("Any", 1, 1, gpu=gpu),)).check(runner)
            list(runner.map(str, range(3)))
            assert proofs == expected


def test_a_gpu_worker_keeps_room_for_cudas_libraries():
    with workers(good={"GPU": 1}):
        with open_runner(Compute(device="cpu")) as runner:
            without = runner.memory
        with open_runner() as runner, pytest.raises(UserError, match="more, for CUDA"):
            runner.require("Training", without)


@pytest.mark.parametrize(("visible", "expected"), [(None, ["0", "1"]), ("1", ["1"]), ("", []), ("-1", [])])
def test_hidden_gpus_get_no_worker(tmp_path, monkeypatch, visible, expected):
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho 'GPU 0: A (UUID: GPU-a)'; echo 'GPU 1: B (UUID: GPU-b)'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert machine.gpus.__wrapped__() == expected


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_real_gpu_passes_its_proof():
    with open_runner(Compute(workers=2, device="cuda")) as runner:
        assert runner.device == "cuda" and runner.gpus()[0].memory > 2**30
