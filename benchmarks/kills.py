"""Kills a worker, the scheduler or the client at seeded points, and checks the resumed job. No times.

The job runs on a scheduler and two workers of its own, on loopback.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import DISTMARKER
from distmarker.store.record import SET_ASIDE, WORK

GROUPS = ["--label", "diagnosis", "--control", "CN", "--case", "AD"]
STAGES = {
    "ingest": ["ingest", "study/subjects.csv", "{out}", "--image", "t1", "--mask", "study/mask.nii.gz"],
    "rda": ["train", "ingest", "{out}", *GROUPS, "--blocks", "640"],
    "mkl": ["train", "ingest", "{out}", *GROUPS, "--method", "mkl"],
    "validate": ["validate", "ingest", "--out", "{out}", *GROUPS, "--blocks", "20", "--repeats", "1"],
    "onset": ["onset", "fit", "study/regions.csv", "{out}", "--target", "years_to_onset", "--id", "subject"],
}
VICTIMS = ("worker", "scheduler", "client")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def _kill_all(process):
    with suppress(psutil.Error):
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.Error):
                member.kill()
    process.wait()


def serve(port):
    """A scheduler in this process, and workers that their nannies restart."""
    from distributed import LocalCluster

    http = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", scheduler_port=port, n_workers=2, threads_per_worker=1, **http):
        time.sleep(1800)


@contextmanager
def cluster():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    script = f"from benchmarks.kills import serve; serve({port})"
    server = psutil.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[1], **QUIET)
    try:
        yield server, ["--scheduler", f"tcp://127.0.0.1:{port}"]
    finally:
        _kill_all(server)


def _command(stage, out):
    return [*DISTMARKER, *(part.format(out=out) for part in STAGES[stage])]


def _run(folder, *arguments):
    subprocess.run([*DISTMARKER, *arguments], cwd=folder, check=True, **QUIET)


def result(folder, stage, out):
    """The numbers that a stage's output leads to."""
    import distmarker

    if stage == "ingest":
        return distmarker.score(folder / "rda", folder / out)["score"]
    if stage == "validate":
        return pd.read_csv(folder / out / "scores.csv")[["rda", "mkl", "svm"]]
    if stage == "onset":
        return distmarker.predict_onset(folder / out, folder / "study/regions.csv")["prediction"]
    return distmarker.score(folder / out, folder / "ingest")["score"]


def _finished(out):
    """The task results in an unfinished output, with each file's identity."""
    found = {}
    for root, _, names in chain(os.walk(out / WORK), os.walk(out / SET_ASIDE)):
        for name in names:
            if name.endswith(".npz") and name not in ("blocks.npz", "mask.npz") and "/learners" not in root:
                with suppress(OSError):
                    found[Path(root.replace(SET_ASIDE, WORK), name)] = os.stat(Path(root, name)).st_mtime_ns
    return found


def _watch(client, out, seen, until):
    """Follow task results until there are `until`, and return how many were written a second time."""
    redone, deadline = 0, time.monotonic() + 600
    while client.poll() is None and len(seen) < until:
        assert time.monotonic() < deadline, "the job hangs"
        now = _finished(out)
        redone += sum(seen.get(path, stamp) != stamp for path, stamp in now.items())
        seen.update(now)
        time.sleep(0.01)
    return redone


def prepare(folder, stages):
    """Simulate a study, run the stages undisturbed, and return how many task results each saves."""
    _run(folder, "simulate", "study", "--subjects", "150", "--voxels", "100000")
    counts = {}
    for stage in dict.fromkeys(["ingest", "rda", *stages]):
        seen, client = {}, psutil.Popen(_command(stage, stage), cwd=folder, **QUIET)
        _watch(client, folder / stage, seen, np.inf)
        assert client.wait() == 0
        counts[stage] = len(seen)
    return counts


def disturb(folder, stage, victim, after, out):
    """Kill the victim once `after` results are saved, finish the job, and report."""
    seen = {}
    with cluster() as (server, address):
        client = psutil.Popen([*_command(stage, out), *address], cwd=folder, **QUIET)
        _watch(client, folder / out, seen, after)
        family = server.children(recursive=True)
        workers = [child for child in family if "spawn_main" in " ".join(child.cmdline())]
        landed = not (folder / out / "distmarker.json").exists()
        {"worker": workers[0], "scheduler": server, "client": client}[victim].kill()
        redone = _watch(client, folder / out, seen, np.inf)
        status = client.wait()
        for member in family:
            with suppress(psutil.Error):
                member.kill()
    if not (folder / out / "distmarker.json").exists():
        seen = _finished(folder / out)
        client = psutil.Popen(_command(stage, out), cwd=folder, **QUIET)
        redone += _watch(client, folder / out, seen, np.inf)
        assert client.wait() == 0
    gap = np.abs(np.asarray(result(folder, stage, out)) - np.asarray(result(folder, stage, stage))).max()
    return {
        "stage": stage,
        "victim": victim,
        "after": after,
        "landed": landed,
        "status": status,
        "redone": redone,
        "gap": gap,
    }


def main():
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as directory:
        counts = prepare(Path(directory), STAGES)
        for number in range(20):
            stage, victim = list(STAGES)[number % len(STAGES)], VICTIMS[number % len(VICTIMS)]
            after = int(rng.integers(1, max(2, 0.8 * counts[stage])))
            rows.append(disturb(Path(directory), stage, victim, after, f"killed-{number}"))
            print(rows[-1], flush=True)
    print(pd.DataFrame(rows).to_string())


if __name__ == "__main__":
    main()
