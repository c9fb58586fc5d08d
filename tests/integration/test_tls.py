"""Mutual TLS with the certificates and the Dask commands that the guide gives."""

import shutil
import subprocess
from contextlib import ExitStack

import dask
import pytest

from tests.integration import tools
from tests.integration.servers import environment, free_port, running, until

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")


def certificates(folder):
    subprocess.run([tools.ROOT / "deploy/tls/make-certificates.sh", folder], check=True, capture_output=True)
    return folder


def identity(folder, role):
    return ["--tls-cert", folder / f"{role}.pem", "--tls-key", folder / f"{role}.key"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler's address, and the folder of its certificates."""
    folder = tmp_path_factory.mktemp("tls")
    keys, port = certificates(folder / "keys"), free_port()
    address = f"tls://127.0.0.1:{port}"
    shared = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--tls-ca-file", keys / "ca.pem"]
    commands = {"scheduler": ["--port", port], "worker": [address, "--nthreads", 1, "--no-nanny"]}
    env = environment(DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True)
    with ExitStack() as stack:
        for role, options in commands.items():
            command = ["dask", role, *options, *shared, "--no-dashboard", *identity(keys, role)]
            stack.enter_context(running(command, folder / f"{role}.log", env=env, cwd=folder))
        until(lambda: "Registered to" in (folder / "worker.log").read_text(), "the worker", 120)
        yield address, keys


def test_a_job_runs_over_mutual_tls(cluster, cli, tmp_path):
    address, keys = cluster
    flags = ["--scheduler", address, "--tls-ca", keys / "ca.pem", *identity(keys, "client")]
    for name, options in ("remote", flags), ("local", []):
        assert cli("simulate", tmp_path / name, "--subjects", 3, "--voxels", 100, *options).status == 0
    scan = "scans/sub-00003_t1.nii.gz"
    assert (tmp_path / "remote" / scan).read_bytes() == (tmp_path / "local" / scan).read_bytes()
    assert not any(path.stat().st_mode & 0o077 for path in keys.iterdir())


@pytest.mark.parametrize(
    "mistake", ["no certificate", "another certificate", "another authority", "plain tcp"]
)
def test_a_client_without_the_right_certificates_is_refused(cluster, cli, tmp_path, mistake):
    address, keys = cluster
    other = certificates(tmp_path / "other")
    flags = {
        "no certificate": [address],
        "another certificate": [address, "--tls-ca", keys / "ca.pem", *identity(other, "client")],
        "another authority": [address, "--tls-ca", other / "ca.pem", *identity(keys, "client")],
        "plain tcp": [address.replace("tls", "tcp")],
    }
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        ran = cli("simulate", tmp_path / "study", "--subjects", 3, "--scheduler", *flags[mistake])
    assert ran.status == 2
    assert "Cannot reach the scheduler" in ran.err
    assert not (tmp_path / "study").exists()
