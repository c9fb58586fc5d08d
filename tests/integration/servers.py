"""Starts and stops the tests' processes."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.integration import tools

KEY, SECRET = "dummy-key-4f1c", "dummy-secret-9b7e2a"


def environment(**extra):
    """This process's environment, less any real credentials and proxies, with its programs on the path."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("AWS_", "FSSPEC_", "DASK_", "KUBE", "SLURM"))
        and not name.upper().endswith("_PROXY")
    }
    return kept | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        **{name: str(value) for name, value in extra.items()},
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, what, seconds=300, pause=0.2):
    """Wait for a true value. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if value := condition():
                return value
        time.sleep(pause)
    raise TimeoutError(f"Gave up waiting for {what}.")


def start(command, log, **options):
    with open(log, "ab") as file:
        return psutil.Popen([str(part) for part in command], stdout=file, stderr=file, **options)


def stop(process):
    """Kill a process that a test started, and its children."""
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextmanager
def running(command, log, **options):
    process = start(command, log, **options)
    try:
        yield process
    finally:
        stop(process)


class Minio:
    """MinIO on loopback, with one bucket named `study`."""

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.settings = {"AWS_ENDPOINT_URL": self.endpoint, "AWS_DEFAULT_REGION": "us-east-1"}
        self.credentials = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        (folder / "data/study").mkdir(parents=True)

    def start(self):
        command = [tools.conda("minio") / "minio", "server", self.folder / "data", "--certs-dir", self.folder]
        env = environment(
            MINIO_ROOT_USER=KEY, MINIO_ROOT_PASSWORD=SECRET, MINIO_UPDATE="off", MINIO_BROWSER="off"
        )
        self.process = start([*command, "--address", f"127.0.0.1:{self.port}"], self.folder / "log", env=env)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        until(lambda: direct.open(f"{self.endpoint}/minio/health/cluster").status == 200, "MinIO", 60)

    def stop(self):
        stop(self.process)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def fs(self):
        import s3fs

        return s3fs.S3FileSystem(key=KEY, secret=SECRET, endpoint_url=self.endpoint, use_listings_cache=False)


def isolated(module, folder, hosts=()):
    """Run a module's `main(folder)` where there is only loopback, and where all its processes end with it."""
    names = " ".join(["localhost", socket.gethostname(), *hosts])
    (folder / "hosts").write_text(f"127.0.0.1 {names}\n")
    setup = (
        'ip link set lo up && ip address add 127.0.0.2/8 dev lo && mount --bind "$0" /etc/hosts && exec "$@"'
    )
    unshare = ["unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
    unshare += ["--map-root-user"] if os.getuid() else []
    program = f"import pathlib, sys, {module} as m; m.main(pathlib.Path(sys.argv[1]))"
    command = [*unshare, "sh", "-c", setup, folder / "hosts", sys.executable, "-c", program, folder]
    ran = subprocess.run(
        command, cwd=tools.ROOT, env=environment(), capture_output=True, text=True, timeout=1200
    )
    logs = "".join(f"\n== {log.name}\n{log.read_text()[-2000:]}" for log in sorted(folder.glob("*.log")))
    assert ran.returncode == 0, ran.stdout + ran.stderr + logs
