"""A Dask preload that writes the key of each task that a worker runs to <worker's name>.tasks.

A worker that declares a GPU passes its proof without one, and runs the GPU's code on its CPU.
"""

import os
from pathlib import Path

from distributed import WorkerPlugin

from distmarker.cluster import gpu_workers
from distmarker.cluster.runner import Gpu


class Recorder(WorkerPlugin):
    def setup(self, worker):
        self.path = Path(os.environ["TASK_RECORDS"], f"{worker.name}.tasks")

    def transition(self, key, start, finish, **_):
        if finish == "executing":
            with self.path.open("a") as file:
                print(key, file=file)


async def dask_setup(worker):
    gpu_workers.prove = lambda: Gpu("cpu:0", 2**30)
    await worker.plugin_add(Recorder(), name="recorder")
