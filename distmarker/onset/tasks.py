"""How the search hands out work: jobs yield lists of tasks, and a `map`-like callable runs them.

A job is a generator, so several searches can advance in step and fill the workers together. No result
depends on who ran a task or when.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


@dataclass(frozen=True)
class Task:
    """A call that returns plain JSON values. Within one run, equal names mean equal work."""

    name: str
    call: Callable[[], Any]
    gpu: bool = False
    """Whether it goes to a GPU worker, where the job has any."""


Job = Generator[list[Task], list[Any], Result]
Mapper = Callable[[Callable[[Task], Any], list[Task]], Iterable[Any]]


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to one thread, so that sums round in the same way on every worker."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def run_task(task: Task) -> Any:
    """What a mapper applies to each task."""
    with one_thread():
        return task.call()


def together(jobs: Sequence[Job[Result]]) -> Job[list[Result]]:
    """One job that advances all of `jobs`, and returns their results in order."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while True:
        asked = {}
        for number, answer in answers.items():
            try:
                asked[number] = jobs[number].send(answer)
            except StopIteration as stop:
                results[number] = stop.value
        if not asked:
            return [results[number] for number in range(len(jobs))]
        done = iter((yield [task for tasks in asked.values() for task in tasks]))
        answers = {number: [next(done) for _ in tasks] for number, tasks in asked.items()}


def drive(job: Job[Result], mapper: Mapper = map) -> Result:
    """Run a job to its end."""
    answers: Any = None
    with one_thread():
        while True:
            try:
                tasks = job.send(answers)
            except StopIteration as stop:
                return stop.value
            distinct = {task.name: task for task in tasks}
            results = dict(zip(distinct, mapper(run_task, list(distinct.values())), strict=True))
            answers = [results[task.name] for task in tasks]
