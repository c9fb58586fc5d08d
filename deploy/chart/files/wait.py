"""Wait for a first worker of each group, so that the job neither fails nor trains without its GPUs."""

import sys
import time

from distributed import Client

address, patience, *groups = sys.argv[1:]
deadline = time.monotonic() + int(patience)
with Client(address, timeout=int(patience)) as client:
    while True:
        names = [worker["name"] for worker in client.scheduler_info(n_workers=-1)["workers"].values()]
        absent = [group for group in groups if not any(name.startswith(group) for name in names)]
        if not absent:
            break
        if time.monotonic() > deadline:
            sys.exit(f"No worker of {' or '.join(absent)} joined in {patience} s. Look at its Pods' events.")
        time.sleep(1)
