import tracemalloc
from collections import Counter

import pytest

from benchmarks import kills
from benchmarks.serial import Measuring
from distmarker import TrainSettings, train
from distmarker.markers.preparation import measures
from distmarker.store import matrix
from distmarker.workflows.train import plan_training

GROUPS = {"label": "diagnosis", "control": "CN", "case": "AD"}


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "settings",
    [
        {"adjust": ["age"]},
        {"preset": "paper", "blocks": 500},
        {"method": "mkl", "norm": 2},
        {"method": "ridge"},
    ],
    ids=str,
)
def test_each_task_stays_within_its_plan(job, tmp_path, settings, monkeypatch):
    monkeypatch.setattr(measures, "_MOST_RECALLED", 0)  # So that every stage has tasks.
    epochs = {} if "method" in settings else {"pretraining_epochs": 1, "tuning_epochs": 1}
    settings = TrainSettings(**GROUPS, **settings, **epochs)
    train(job / "ingest", tmp_path / "first", settings)  # Libraries are the worker's memory, not the task's.
    runner = Measuring(peak_bytes)
    train(job / "ingest", tmp_path / "second", settings, compute=runner)
    for stage in plan_training(job / "ingest", settings).stages:
        peaks = runner.readings[stage.name.split()[0]]
        assert 0 < max(peaks) <= stage.memory and len(peaks) <= stage.tasks, stage


def test_the_cohort_is_read_a_fixed_number_of_times(job, tmp_path, monkeypatch):
    reads, read = Counter(), matrix.checked_chunk

    def counting(folder, name):
        reads[blocks] += folder.url.startswith(str(job / "ingest"))
        return read(folder, name)

    monkeypatch.setattr(matrix, "checked_chunk", counting)
    for blocks in (10, 400):
        train(
            job / "ingest",
            tmp_path / str(blocks),
            TrainSettings(**GROUPS, blocks=blocks, pretraining_epochs=1),
        )
    chunks = len(list((job / "ingest").glob("t1/c/*/*")))
    assert reads[10] == reads[400] == 2 * chunks


def test_a_job_that_cannot_fit_is_refused_with_what_it_needs(cli, job, tmp_path):
    command = ["train", job / "ingest", tmp_path / "model", *kills.GROUPS]
    plan = cli(*command, "--dry-run", "--json").json
    assert plan["read_bytes"] >= 2 * 100 * 100_000 * 4 and not (tmp_path / "model").exists()
    for limit in ("520MiB", "50MiB"):
        ran = cli(*command, "--workers", 1, "--memory", limit)
        assert ran.status == 2 and "worker at least" in ran.err and not (tmp_path / "model").exists()
    assert plan["largest_worker_memory"] in cli(*command, "--workers", 1, "--memory", "520MiB").err
    validation = cli(
        "validate", job / "ingest", "--out", tmp_path / "v", *kills.GROUPS, "--dry-run", "--json"
    ).json
    assert validation["tasks"] > 5 * plan["tasks"]
