"""Commands end cleanly where a file that is open cannot simply be removed."""

import errno
import os
import runpy
import signal
import sys
import uuid
from pathlib import Path

import dask
import psutil
import pytest
from dask_jobqueue.core import Job

from tests.store.files import GROUPS


@pytest.fixture(params=["NFS", "Windows"])
def shared_disk(request, monkeypatch, tmp_path):
    """Unlinking an open file renames it to .nfsXXXX, as NFS does, or is refused, as on Windows."""
    unlink = os.unlink

    def unlinking(path, *, dir_fd=None):
        whole = os.path.realpath(path if dir_fd is None else f"/proc/self/fd/{dir_fd}/{path}")
        if not whole.startswith(str(tmp_path)) or whole not in [
            f.path for f in psutil.Process().open_files()
        ]:
            return unlink(path, dir_fd=dir_fd)
        if request.param == "Windows":
            raise PermissionError(errno.EACCES, "The file is being used by another process", path)
        return os.rename(whole, os.path.join(os.path.dirname(whole), f".nfs{uuid.uuid4().hex}"))

    monkeypatch.setattr(os, "unlink", unlinking)
    monkeypatch.setattr(os, "remove", unlinking)
    monkeypatch.chdir(tmp_path)
    with open("probe", "w"), pytest.raises(OSError):
        os.mkdir("folder")
        os.rename("probe", "folder/probe")
        os.unlink("folder/probe")
        os.rmdir("folder")
    for left in Path("folder").iterdir():
        left.unlink()
    yield
    assert not list(tmp_path.rglob(".*"))


def test_ingest_train_and_score_succeed(data, shared_disk, cli):
    for command in (
        ["ingest", data / "subjects.csv", "cohort", "--image", "t1"],
        ["train", "cohort", "model", *GROUPS, "--method", "mkl"],
        ["train", "cohort", "model", *GROUPS, "--method", "mkl", "--overwrite"],
        ["score", "model", "cohort", "--out", "scores.csv"],
    ):
        ran = cli(*command)
        assert ran.status == 0, ran.err
    assert "already exists" in cli("train", "cohort", "model", *GROUPS).err


def test_the_slurm_launcher_succeeds_and_leaves_no_key(data, shared_disk, monkeypatch, tmp_path):
    """The real launcher and dask-jobqueue, with the job's script run here in place of sbatch."""
    jobs = []

    async def submit(_, script):
        jobs.append(psutil.Popen(["bash", "-c", Path(script).read_text()]))
        return f"Submitted batch job {len(jobs)}"

    monkeypatch.setattr(Job, "_submit_job", submit)
    monkeypatch.setattr("dask_jobqueue.slurm.SLURMJob.cancel_command", "true")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    options = ["--jobs", "1", "--memory", "2GiB", "--interface", "lo"]
    ingest = ["ingest", str(data / "subjects.csv"), "cohort", "--image", "t1"]
    monkeypatch.setattr(sys, "argv", ["launch.py", *options, "--", *ingest])
    launcher = runpy.run_path(str(Path(__file__).parents[2] / "deploy/slurm/launch.py"))
    try:
        with dask.config.set({"distributed.scheduler.http.routes": []}):
            assert launcher["main"]() == 0
    finally:
        for job in jobs:
            for process in [*job.children(recursive=True), job]:
                process.kill()
            job.wait()
    assert (tmp_path / "cohort/distmarker.json").exists() and not list(tmp_path.rglob("*.pem"))
