"""Run one distmarker command on SLURM workers.

    python launch.py --jobs 20 --memory 4GiB --queue short -- train cohort.zarr model ...

The scheduler runs in this process. Each job is one worker with one thread, reached over mutual TLS.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import dask
from dask.utils import parse_bytes
from dask_jobqueue import SLURMCluster
from distributed import Client, Security

from distmarker.cli.main import run
from distmarker.cluster.runner import CUDA_LIBRARIES

HEALTH_ONLY = ["distributed.http.health"]  # TLS does not cover Dask's HTTP routes.
WORKER_ENVIRONMENT = [
    f'export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES="{HEALTH_ONLY}"',
    "export DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED=False",
    "export MALLOC_TRIM_THRESHOLD_=67108864 MALLOC_MMAP_THRESHOLD_=33554432",
]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--jobs", type=int, default=4, help="CPU workers (default: %(default)s)")
    add("--gpu-jobs", type=int, default=0, help="GPU workers (default: none)")
    add(
        "--memory",
        default="4GiB",
        help="per worker, for both SLURM and Dask; a GPU job gets 2 GiB more (default: %(default)s)",
    )
    add("--walltime", default="04:00:00", help="per job (default: %(default)s)")
    add("--queue", help="partition")
    add("--account", help="account to charge")
    add("--gpu-directive", action="append", help="sbatch option of GPU jobs (default: --gres=gpu:1)")
    add("--host", help="this machine's address as the nodes reach it")
    add("--interface", help="network interface of the scheduler and the workers, such as ib0")
    add("--logs", default="slurm-logs", help="shared folder for the workers' logs (default: %(default)s)")
    add("command", nargs="+", help="the distmarker command, after --")
    options = parser.parse_args()
    if min(options.jobs, options.gpu_jobs) < 0 or options.jobs + options.gpu_jobs == 0:
        parser.error("ask for one job or more")
    return options


def throw_away_keys(folder: str) -> Security:
    """Write a new key to files, and close them. dask-jobqueue's own stay open, which pins them on NFS."""
    made, certificate, key = Security.temporary(), Path(folder, "certificate.pem"), Path(folder, "key.pem")
    certificate.write_text(made.tls_worker_cert)
    key.write_text(made.tls_worker_key)
    files = {
        f"tls_{role}_{part}": str(path)
        for role in ("client", "scheduler", "worker")
        for part, path in {"cert": certificate, "key": key}.items()
    }
    return Security(require_encryption=True, tls_ca_file=str(certificate), **files)


def submit(cluster: SLURMCluster, options: argparse.Namespace) -> None:
    """dask-jobqueue knows one kind of job, so GPU jobs are added as amended copies of it."""
    usual = cluster.new_spec["options"]
    gpu = usual | {
        "memory": f"{parse_bytes(options.memory) + CUDA_LIBRARIES}B",
        "job_extra_directives": options.gpu_directive or ["--gres=gpu:1"],
        "worker_extra_args": ["--resources", "GPU=1"],
    }
    for number in range(options.gpu_jobs):
        cluster.worker_spec[f"gpu-{number}"] = cluster.new_spec | {"options": gpu}
    cluster.scale(jobs=options.jobs + options.gpu_jobs)


def wait_for_workers(client: Client, gpu: bool) -> None:
    """A queue may take hours, and the command picks its device from the workers that it finds."""
    print(f"Waiting for SLURM to start a {'GPU ' if gpu else ''}worker.", file=sys.stderr)
    while not any(
        worker["resources"] or not gpu for worker in client.scheduler_info(n_workers=-1)["workers"].values()
    ):
        time.sleep(1)


def main() -> int:
    options = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the jobs are cancelled.
    dask.config.set({"distributed.scheduler.http.routes": HEALTH_ONLY})
    logs = os.path.abspath(options.logs)
    os.makedirs(logs, exist_ok=True)
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        # The nodes read their throw-away TLS key here; only this user can.
        tempfile.TemporaryDirectory(prefix=".keys-", dir=logs) as keys,
        SLURMCluster(
            cores=1,
            processes=1,
            memory=options.memory,
            walltime=options.walltime,
            queue=options.queue,
            account=options.account,
            interface=options.interface,
            job_name="distmarker",
            log_directory=logs,
            job_script_prologue=WORKER_ENVIRONMENT,
            security=throw_away_keys(keys),
            scheduler_options=scheduler | ({"host": options.host} if options.host else {}),
        ) as cluster,
        Client(cluster) as client,
    ):
        submit(cluster, options)
        wait_for_workers(client, gpu=options.gpu_jobs > 0)
        return run(options.command)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
