import os
import socket
import subprocess
import sys

import pytest

from tests.integration import job, tools
from tests.integration.servers import environment, isolated, start, until

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(os.getuid() != 0, reason="slurmd starts jobs only as root"),
]

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=short Nodes=ALL Default=YES State=UP
"""
TRAIN = ["--label", "diagnosis", "--control", "CN", "--case", "AD"]


def start_slurm(folder, env):
    # SLURM's programs and plug-ins look for each other under /usr; only this namespace sees the overlay.
    subprocess.run(
        ["mount", "-t", "overlay", "overlay", "-o", f"lowerdir={tools.slurm()}/usr:/usr", "/usr"], check=True
    )
    (folder / "slurm.conf").write_text(CONFIG.format(host=socket.gethostname().split(".")[0], folder=folder))
    (folder / "munge.key").write_bytes(os.urandom(128))
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    start(
        ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files],
        folder / "munged.log",
    )
    until((folder / "munge.socket").exists, "munge", 60)
    for daemon in ("slurmctld", "slurmd"):
        start([daemon, "-D"], folder / f"{daemon}.log", env=env)
    until(
        lambda: b"idle" in subprocess.run(["sinfo"], env=env, capture_output=True).stdout, "the node", 90, 1
    )


def main(folder):
    preload = repr([str(tools.ROOT / "tests/integration/record_tasks.py")])
    env = environment(
        SLURM_CONF=folder / "slurm.conf", DASK_DISTRIBUTED__WORKER__PRELOAD=preload, TASK_RECORDS=folder
    )
    start_slurm(folder, env)
    launch = [
        sys.executable,
        tools.ROOT / "deploy/slurm/launch.py",
        "--host",
        "127.0.0.1",
        "--queue",
        "short",
    ]
    sizes = ["--jobs", "1", "--memory", "2GiB", "--gpu-jobs", "1", "--gpu-directive=--comment=gpu"]
    subprocess.run(
        [*launch, *sizes, "--", "train", "cohort.zarr", "slurm", *TRAIN],
        env=env,
        cwd=folder,
        check=True,
        timeout=600,
    )
    until(
        lambda: not subprocess.check_output(["squeue", "--noheader"], env=env),
        "the jobs to be cancelled",
        90,
        1,
    )


def test_the_default_study_trains_through_slurm(tmp_path, monkeypatch):
    tools.slurm()
    monkeypatch.chdir(tmp_path)
    job.run_here(
        [
            ["simulate", "study"],
            ["ingest", "study/subjects.csv", "cohort.zarr", "--image", "t1", "--mask", "study/mask.nii.gz"],
            ["train", "cohort.zarr", "local", *TRAIN],
        ]
    )
    isolated("tests.integration.test_slurm", tmp_path)
    job.run_here([["score", model, "cohort.zarr", "--out", f"{model}.csv"] for model in ("local", "slurm")])
    job.assert_same_scores((tmp_path / "slurm.csv").read_bytes(), (tmp_path / "local.csv").read_bytes())
    takers = [path.stem for path in tmp_path.glob("*.tasks") if "distmarker-gpu-" in path.read_text()]
    assert takers == ["gpu-0"]
    logs = [path.read_text() for path in (tmp_path / "slurm-logs").glob("*.err")]
    assert len(logs) == 2
    assert all("tls://" in log and "tcp://" not in log for log in logs)
    assert not list(tmp_path.rglob("*.pem")) + list(tmp_path.rglob(".keys-*"))
