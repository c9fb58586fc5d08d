import hashlib
import random
import subprocess
import sys

import pytest

from tests.integration import job, tools
from tests.integration.proxy import proxy
from tests.integration.servers import KEY, SECRET, Minio, environment, free_port, running, until

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


def program(commands):
    """One process for several commands, which spares each its start-up."""
    return [sys.executable, "-c", f"from tests.integration.job import run_here; run_here({commands!r})"]


def python(minio, *arguments, **changes):
    env = environment(**minio.settings | minio.credentials | changes)
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=env, cwd=tools.ROOT, capture_output=True, text=True, timeout=300)


def distmarker(minio, *arguments, **changes):
    return python(minio, "-m", "distmarker", *arguments, **changes)


def test_the_whole_job_in_a_bucket_outlasts_a_restart_and_leaks_no_credential(minio, on_disk, tmp_path):
    commands, log = job.steps("s3://study/job"), tmp_path / "log"
    commands[2] += ["--workers", "1"]  # Worker processes must find the credentials too.
    env = environment(**minio.settings, **minio.credentials)
    with running(program(commands), log, env=env, cwd=tools.ROOT) as process:

        def or_ended(condition):
            return lambda: condition() or process.poll() is not None

        until(or_ended(lambda: minio.fs.find("study/job/cohort.zarr")), "ingest to start", pause=0.02)
        minio.stop()
        until(or_ended(lambda: "does not answer; trying" in log.read_text()), "the outage to be noticed")
        minio.start()
        assert process.wait(600) == 0, log.read_text()
    for method in job.METHODS:
        job.assert_same_scores(minio.fs.cat_file(f"study/job/{method}.csv"), on_disk[method])
    stored = minio.fs.cat(minio.fs.find("study/job"))
    assert not [name for name in stored if "/.distmarker/" in name]
    for content in [log.read_bytes(), *stored.values()]:
        assert KEY.encode() not in content
        assert SECRET.encode() not in content


def test_overwriting_replaces_only_distmarkers_files_even_if_the_name_looks_like_a_pattern(minio):
    small = ["simulate", "s3://study/run[1]", "--voxels", "100", "--subjects"]
    others = ["study/run[1]/notes.txt", "study/run1/distmarker.json"]
    assert distmarker(minio, *small, "6").returncode == 0
    for name in others:
        minio.fs.pipe_file(name, b"mine")
    assert "--overwrite" in distmarker(minio, *small, "3").stderr
    assert distmarker(minio, *small, "3", "--overwrite").returncode == 0
    assert len(minio.fs.ls("study/run[1]/scans")) == 3
    assert not minio.fs.find("study/run[1]/.distmarker")
    assert [minio.fs.cat_file(name) for name in others] == [b"mine"] * 2


READ = """
import hashlib
from distmarker.store.folder import Folder
print(hashlib.sha256(Folder("s3://study/reads").read("file")).hexdigest())
"""


@pytest.mark.parametrize(
    ("size", "cuts"), [(1000, []), (1000, ["close"]), (60 * 2**20, []), (60 * 2**20, ["reset", "close"])]
)
def test_a_read_is_one_request_and_is_repeated_if_it_is_cut_off(minio, size, cuts):
    content = random.Random(0).randbytes(size)
    minio.fs.pipe_file("study/reads/file", content)
    with proxy(minio.port) as between:
        between.cuts += cuts
        ran = python(minio, "-c", READ, AWS_ENDPOINT_URL=f"http://127.0.0.1:{between.server_port}")
    assert ran.stdout.strip() == hashlib.sha256(content).hexdigest(), ran.stderr
    assert between.requests == ["GET"] * (1 + len(cuts))


def test_of_two_runs_that_publish_at_once_only_one_succeeds(minio):
    ran = python(minio, "-m", "tests.integration.racing", "s3://study/races")
    assert ran.returncode == 0, ran.stderr
    assert not [name for name in minio.fs.find("study/races") if name.endswith("publishing.json")]


def test_a_swapped_file_is_named_and_overwrite_replaces_a_damaged_record(minio):
    simulate = ["simulate", "s3://study/damaged", "--voxels", "100", "--subjects", "3"]
    assert distmarker(minio, *simulate).returncode == 0
    minio.fs.cp_file("study/damaged/subjects.csv", "study/damaged/visits.csv")
    assert "visits.csv" in distmarker(minio, "inspect", "s3://study/damaged", "--verify").stderr
    minio.fs.pipe_file("study/damaged/distmarker.json", b"{")
    assert distmarker(minio, *simulate, "--overwrite").returncode == 0
    assert distmarker(minio, "inspect", "s3://study/damaged", "--verify").returncode == 0


@pytest.mark.parametrize(
    ("path", "changes", "cause"),
    [
        ("s3://study/x", {"AWS_SECRET_ACCESS_KEY": f"wrong-{SECRET}"}, "refused access"),
        ("s3://study/x", {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "No S3 credentials"),
        ("s3://study/x", {"AWS_ENDPOINT_URL": "http://127.0.0.1:{closed}"}, "does not answer"),
        ("s3://misspelt/x", {}, "bucket"),
        (f"s3://{KEY}:{SECRET}@study/x", {}, "user name or password"),
    ],
    ids=["wrong secret", "no credentials", "wrong endpoint", "no bucket", "credentials in the URL"],
)
def test_a_mistake_gets_one_message_without_credentials(minio, path, changes, cause):
    changes = {name: value.format(closed=free_port()) for name, value in changes.items()}
    ran = distmarker(minio, "simulate", path, "--subjects", "3", **changes)
    assert ran.returncode == 2, ran.stderr
    assert cause in ran.stderr
    assert len(ran.stderr.splitlines()) == 1
    assert KEY not in ran.stderr
    assert SECRET not in ran.stderr
