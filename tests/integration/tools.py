"""Installs the servers that the tests need into the checkout's .tools/, once."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import filelock

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
CHART = ROOT / "deploy/chart"

_CONDA = {
    "minio": ["minio-server"],
    "helm": ["kubernetes-helm"],
    "kubernetes": ["kubernetes-server", "kubernetes-client", "etcd"],
}
_OPERATOR = "dask-kubernetes==2026.3.0"
_SLURM = ["slurmctld", "slurmd", "slurm-client", "munge"]


@contextmanager
def _installing(name):
    """Yield a tool's folder, and whether it still has to be filled."""
    TOOLS.mkdir(exist_ok=True)
    folder, done = TOOLS / name, TOOLS / f"{name}.installed"
    with filelock.FileLock(TOOLS / f"{name}.lock"):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
        yield folder, not done.exists()
        done.touch()


def conda(name):
    """The folder of programs from conda-forge."""
    with _installing(name) as (folder, absent):
        if absent:
            manager = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
            assert manager, f"Install micromamba: the integration tests take {name} from conda-forge."
            subprocess.run(
                [manager, "create", "-qy", "-p", folder, "-c", "conda-forge", *_CONDA[name]], check=True
            )
    return folder / "bin"


def _pip(name, *options):
    with _installing(name) as (folder, absent):
        if absent:
            install = [
                sys.executable,
                "-m",
                "pip",
                "install",
                "-q",
                "--no-warn-conflicts",
                "--target",
                folder,
            ]
            subprocess.run([*install, *options, _OPERATOR], check=True)
    return folder


def operator():
    """A folder for PYTHONPATH that holds the Dask operator and all that it needs."""
    return _pip("operator")


def crds():
    """The folder of the operator's resource definitions."""
    return (
        _pip("crds", "--no-deps") / "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds"
    )


def slurm():
    """Debian's SLURM, unpacked but not installed, so that no service starts on this machine."""
    with _installing("slurm") as (folder, absent):
        if absent:
            folder.mkdir()
            plan = ["apt-get", "install", "--simulate", "--reinstall", "--no-install-recommends", *_SLURM]
            lines = subprocess.run(plan, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
            names = [line.split()[1] for line in lines if line.startswith("Inst ")]
            subprocess.run(["apt-get", "download", "-qq", *names], cwd=folder, check=True)
            for package in folder.glob("*.deb"):
                subprocess.run(["dpkg", "--extract", package, folder], check=True)
            for program in list(folder.glob("usr/sbin/*-wlm")):  # As the packages' scripts would.
                program.with_name(program.name.removesuffix("-wlm")).symlink_to(program.name)
    return folder
