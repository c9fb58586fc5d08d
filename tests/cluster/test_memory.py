import tracemalloc
from collections import Counter, defaultdict
from concurrent.futures import Future

import pytest
from torch.profiler import profile

from benchmarks import kills
from distmarker import TrainSettings, train
from distmarker.cluster import Runner
from distmarker.store import matrix
from distmarker.workflows.train import plan_training

GROUPS = {"label": "diagnosis", "control": "CN", "case": "AD"}


class Measuring(Runner):
    """Runs tasks one at a time, and records each stage's peak of NumPy and torch memory."""

    slots, memory = 1, 2**30

    def __init__(self):
        self.peaks, self.tasks, self.label = defaultdict(int), Counter(), ""

    def map(self, function, tasks, *, label="", **_):
        self.label = "Training on t1" if label.startswith("Training") else label
        return super().map(function, tasks)

    def _submit(self, function, task, *_):
        future, tensors = Future(), 0
        tracemalloc.start()
        if self.label == "Training on t1" and not self.tasks[self.label]:
            with profile(profile_memory=True) as profiled:
                future.set_result(function(task))
            held = 0
            for event in sorted(
                profiled.profiler.kineto_results.events(), key=lambda event: event.start_ns()
            ):
                held += event.nbytes() if event.name() == "[memory]" else 0
                tensors = max(tensors, held)
        else:
            future.set_result(function(task))
        self.peaks[self.label] = max(self.peaks[self.label], tracemalloc.get_traced_memory()[1] + tensors)
        self.tasks[self.label] += 1
        tracemalloc.stop()
        return future


@pytest.mark.parametrize(
    "settings",
    [{"adjust": ["age"]}, {"preset": "paper", "blocks": 500}, {"method": "mkl", "norm": 2}],
    ids=str,
)
def test_each_task_stays_within_its_plan(job, tmp_path, settings):
    import sklearn.svm  # noqa: F401  Imports are the worker's memory, not the task's.

    import distmarker.rda.trainer  # noqa: F401

    with profile():  # So is the profiler's start-up.
        runner = Measuring()
    settings = TrainSettings(**GROUPS, **settings, pretraining_epochs=1, tuning_epochs=1)
    train(job / "ingest", tmp_path, settings, compute=runner)
    for stage in plan_training(job / "ingest", settings).stages:
        assert 0 < runner.peaks[stage.name] <= stage.memory, stage
        assert runner.tasks[stage.name] <= stage.tasks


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
    assert reads[10] == reads[400] == 3 * chunks


def test_a_job_that_cannot_fit_is_refused_with_what_it_needs(cli, job, tmp_path):
    command = ["train", job / "ingest", tmp_path / "model", *kills.GROUPS]
    plan = cli(*command, "--dry-run", "--json").json
    assert plan["read_bytes"] >= 3 * 100 * 100_000 * 4 and not (tmp_path / "model").exists()
    for limit in ("520MiB", "50MiB"):
        ran = cli(*command, "--workers", 1, "--memory", limit)
        assert ran.status == 2 and "worker at least" in ran.err and not (tmp_path / "model").exists()
    assert plan["largest_worker_memory"] in cli(*command, "--workers", 1, "--memory", "520MiB").err
    validation = cli(
        "validate", job / "ingest", "--out", tmp_path / "v", *kills.GROUPS, "--dry-run", "--json"
    ).json
    assert validation["tasks"] > 5 * plan["tasks"]
