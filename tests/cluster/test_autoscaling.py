import time
from pathlib import Path

import yaml
from distributed import Client

from distmarker.cluster import open_runner
from tests.markers.test_ridge import LOOPBACK


def test_a_long_queue_of_short_tasks_asks_for_the_charts_most_workers():
    values = yaml.safe_load((Path(__file__).parents[2] / "deploy/chart/values.yaml").read_text())
    most, target = values["autoscale"]["maximum"], 0
    with (
        Client(processes=False, n_workers=1, threads_per_worker=1, memory_limit="8GiB", **LOOPBACK) as client,
        open_runner() as runner,
    ):
        scheduler = client.cluster.scheduler
        for done, _ in enumerate(runner.map(time.sleep, [1] * 10_000)):
            target = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.adaptive_target())
            if target >= most or done > 100:
                break
            client.cluster.scale(max(target, len(scheduler.workers)))  # As the operator would.
    assert target >= most
