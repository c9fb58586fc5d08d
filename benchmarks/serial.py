"""A runner for measuring a job's stages."""

from collections import defaultdict
from concurrent.futures import Future
from functools import partial

from distmarker.cluster import Runner


class Measuring(Runner):
    """Runs tasks one at a time through `measure(call)`, and keeps its readings by the stage's first word."""

    slots, memory = 1, 2**30

    def __init__(self, measure):
        self.measure, self.readings, self.stage = measure, defaultdict(list), ""

    def map(self, function, tasks, *, label="", **_):
        self.stage = label.partition(" ")[0].replace("Summing", "Solving")
        return super().map(function, tasks)

    def _submit(self, function, task, *_):
        future = Future()
        self.readings[self.stage].append(self.measure(partial(_settle, future, function, task)))
        return future


def _settle(future, function, task):
    future.set_result(function(task))
