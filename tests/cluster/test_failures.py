import errno
import os
import signal
import subprocess
import time
from functools import partial

import dask
import numpy as np
import psutil
import pytest
from distributed import Client, get_worker

import distmarker
from benchmarks import kills
from benchmarks.harness import DISTMARKER
from distmarker import Compute, UserError
from distmarker.cluster import dask_runner, open_runner
from distmarker.cluster.plan import Plan, Stage
from distmarker.store.folder import Folder
from distmarker.store.model import Model
from tests.markers.test_ridge import LOOPBACK


@pytest.mark.parametrize(
    ("stage", "victim", "status"), [("rda", "worker", 0), ("mkl", "scheduler", 2), ("rda", "client", -9)]
)
def test_a_kill_changes_no_score_and_wastes_no_result(job, stage, victim, status):
    outcome = kills.disturb(job, stage, victim, 8 if stage == "mkl" else 18, f"killed-{victim}")
    assert outcome["landed"] and outcome["status"] == status
    assert outcome["gap"] <= 1e-5 and outcome["redone"] == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_signal_leaves_no_process_and_only_loopback_listened(job, tmp_path, how):
    out = tmp_path / "model"
    command = [
        *DISTMARKER,
        "train",
        job / "ingest",
        out,
        *kills.GROUPS,
        "--blocks",
        "20000",
        "--workers",
        "2",
    ]
    default = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    client = psutil.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=default
    )
    while not list(out.glob("**/levels/*.npz")):
        assert client.poll() is None
        time.sleep(0.05)
    family = [client, *client.children(recursive=True)]
    listeners = [c.laddr.ip for member in family for c in member.net_connections() if c.status == "LISTEN"]
    # A terminal sends Ctrl-C to the whole process group.
    os.killpg(client.pid, how) if how == signal.SIGINT else client.send_signal(how)
    message = client.communicate(timeout=120)[1]
    _, alive = psutil.wait_procs(family[1:], 10)
    assert not [member for member in alive if member.status() != psutil.STATUS_ZOMBIE]
    assert set(listeners) == {"127.0.0.1"}
    assert how == signal.SIGKILL or (client.returncode == 130 and "Traceback" not in message), message
    with pytest.raises(UserError, match="unfinished"):
        distmarker.score(out, job / "ingest")


@pytest.mark.parametrize("method", ["rda", "mkl"])
def test_workers_and_memory_do_not_change_the_scores(job, tmp_path, method):
    settings = distmarker.TrainSettings(**Model.open(job / method).record["settings"])
    expected = kills.result(job, method, method)
    with open_runner(Compute(workers=1 if method == "mkl" else 3, memory="800MiB")) as runner:
        model = distmarker.train(job / "ingest", tmp_path, settings, compute=runner)
        np.testing.assert_allclose(
            distmarker.score(model, job / "ingest", compute=runner)["score"], expected, atol=1e-5
        )


def test_workers_that_join_and_retire_change_nothing():
    with (
        Client(processes=False, n_workers=2, threads_per_worker=1, **LOOPBACK) as client,
        open_runner() as runner,
    ):
        results = []
        for value in runner.map(lambda number: (time.sleep(0.01), number**2)[1], range(150)):
            results.append(value)
            if len(results) in (20, 80):
                client.cluster.scale(1 if len(results) == 20 else 3)
    assert results == [number**2 for number in range(150)]


def test_one_deadly_task_is_named_and_spares_the_others(tmp_path):
    tasks = {str(number): number for number in range(6)}
    config = {"distributed.scheduler.allowed-failures": 0}

    with (
        dask.config.set(config),
        open_runner(Compute(workers=1)) as runner,
        pytest.raises(UserError, match="kills every"),
    ):
        runner.save(lambda number: os._exit(1) if number == 5 else None, tasks, Folder.at(tmp_path))
    assert sorted(path.stem for path in tmp_path.glob("*.npz")) == list("01234")


def test_a_full_disk_is_one_message_and_the_run_resumes(cli, job, tmp_path, monkeypatch):
    command = ["train", job / "ingest", tmp_path, *kills.GROUPS, "--method", "mkl"]
    write = Folder.put

    def full(folder, name, *parts):
        if "support" in folder.url:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(folder, name, *parts)

    with monkeypatch.context() as patched:
        patched.setattr(Folder, "put", full)
        ran = cli(*command)
    assert ran.status == 2 and "disk is full" in ran.err
    monkeypatch.setattr("distmarker.markers.mkl.svm.fit", None)  # It finished before the disk filled.
    assert cli(*command).status == 0
    np.testing.assert_allclose(kills.result(job, "mkl", tmp_path), kills.result(job, "mkl", "mkl"), atol=1e-5)


def test_unfit_workers_are_refused_before_the_work(monkeypatch, tmp_path):
    monkeypatch.setattr(dask_runner, "GPU_PATIENCE", 0)
    with Client(n_workers=1, threads_per_worker=1, **LOOPBACK):
        with pytest.raises(UserError, match="no worker declares a GPU"), open_runner(Compute(device="cuda")):
            pass
        with pytest.raises(UserError, match="cannot see"), open_runner() as runner:
            runner.expect(str(tmp_path / "absent"))
        monkeypatch.setattr(distmarker, "__version__", "99")
        with pytest.raises(UserError, match="Install the same release"), open_runner():
            pass


def test_a_final_solve_needs_only_one_large_worker():
    with Client(n_workers=0, threads_per_worker=1, memory_limit="3GiB", **LOOPBACK) as client:
        cluster = client.cluster
        for name, limit in {"small": "3GiB", "large": "4GiB", "other": "3GiB"}.items():
            cluster.worker_spec[name] = {
                **cluster.new_spec,
                "options": cluster.new_spec["options"] | {"memory_limit": limit},
            }
        cluster.scale(3)
        client.wait_for_workers(3)
        with open_runner() as runner:
            Plan((Stage("Solve", 1, runner.most_memory, final=True),)).check(runner)
            with pytest.raises(UserError, match="Give each worker"):
                Plan((Stage("Read", 1, runner.most_memory),)).check(runner)

            def name(pause):  # Long enough for idle workers to steal it.
                return time.sleep(pause) or get_worker().name

            assert set(runner.map(name, [0.3] * 12, large=True)) == {"large"}
            # When the large worker leaves for good, its tasks go to the others rather than wait for ever.
            names = runner.map(name, [0, 1, 1], large=True)
            assert next(names) == "large"
            client.sync(cluster.workers["large"].close)
            assert list(names)[-1] != "large"
