import threading

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distmarker import Compute, UserError
from distmarker.cluster import machine, open_runner, stays_here
from distmarker.cluster.threads import on_threads
from distmarker.markers import placement


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(), max_size=80), st.integers(1, 5))
def test_brief_tasks_come_back_in_order_from_fewer_submissions(tasks, threads):
    with on_threads(threads) as runner:
        runs, submit = [], runner._submit
        runner._submit = lambda function, run, *how: runs.append(len(run)) or submit(function, run, *how)
        assert list(runner.map_brief(str, tasks)) == list(map(str, tasks))
    assert runs == sorted(runs, reverse=True) and set(runs[-threads:]) <= {1}
    assert len(tasks) < 50 or len(runs) < 0.6 * len(tasks)


@pytest.mark.parametrize("most", [0, 1])
def test_a_job_that_holds_the_gil_gets_one_thread(most):
    with open_runner(small=True, threads=most) as runner:
        assert len(set(runner.map(lambda _: threading.get_ident(), range(20)))) == runner.slots == 1


@pytest.mark.parametrize(
    "asked", [{"workers": 1}, {"memory": "1GiB"}, {"device": "cuda"}, {"scheduler": "tcp://127.0.0.1:1"}]
)
def test_asking_for_workers_never_gives_threads(asked):
    assert stays_here(None, small=True) and not stays_here(Compute(**asked), small=True)


@pytest.mark.parametrize(("cores", "gpus", "expected"), [(2, [], True), (16, [], False), (2, ["0"], False)])
def test_a_middling_job_goes_to_workers_if_there_are_many_cores_or_a_gpu(monkeypatch, cores, gpus, expected):
    monkeypatch.setattr(placement, "cores", lambda: cores)
    monkeypatch.setattr(placement, "gpus", lambda: gpus)
    assert [placement.suits_threads(values) for values in (10**6, 5 * 10**8, 10**10)] == [
        True,
        expected,
        False,
    ]


def test_threads_plan_within_a_containers_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CONTAINER_LIMITS", (tmp_path / "absent", limit := tmp_path / "memory.max"))
    limit.write_text("max\n")
    assert machine.memory() == psutil.virtual_memory().total
    limit.write_text(f"{2**30}\n")
    with on_threads(2) as runner, pytest.raises(UserError, match="Solving needs"):
        runner.require("Solving", 2**29)
