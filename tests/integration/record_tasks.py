"""A Dask preload that writes the key of each task that a worker runs to <worker's name>.tasks."""

import os
from pathlib import Path

from distributed import WorkerPlugin


class Recorder(WorkerPlugin):
    def setup(self, worker):
        self.path = Path(os.environ["TASK_RECORDS"], f"{worker.name}.tasks")

    def transition(self, key, start, finish, **_):
        if finish == "executing":
            with self.path.open("a") as file:
                print(key, file=file)


async def dask_setup(worker):
    await worker.plugin_add(Recorder(), name="recorder")
