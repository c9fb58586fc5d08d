"""A sparse fit of 100,000 rows on two workers of 2 GiB, beside an exact fit of 5,000 of them.

    python -m benchmarks.onset_large [--censored] [--cuda] [--quick]

Each is the final model without the held-out folds, and is judged on 5,000 new rows. The data are simulated.
"""

import sys
from functools import partial

import numpy as np

from benchmarks.harness import main, race
from benchmarks.onset import cohort
from distmarker import Compute, KernelSearchRegressor


def fit(rows, new, censored, compute, options):
    y, event = rows.y, None
    if censored:  # The target is then a log time.
        last_seen = np.random.default_rng(1).normal(-0.35, 1, len(y))
        y, event = np.exp(np.minimum(y, last_seen)), y <= last_seen
    model = KernelSearchRegressor(compute=compute, **options).fit(rows.x, y, event=event)
    prediction, low, high = (np.log if censored else np.array)(
        [model.predict(new.x), *model.predict_interval(new.x)]
    )
    covered = np.mean((low <= new.y) & (new.y <= high))
    return f"held-out MSE {np.mean((prediction - new.y) ** 2):.4f}; intervals cover {covered:.1%}"


def run(quick):
    rows, exact, features = (10_500, 500, 5) if quick else (100_000, 5000, 20)
    options = {"options": {"max_layers": 1, "inducing_points": 32}} if quick else {}
    everyone, censored = cohort(rows + 5000, features), "--censored" in sys.argv
    # CUDA's own libraries take more than 2 GiB of a worker.
    compute = (
        Compute(workers=2, device="cuda")
        if "--cuda" in sys.argv
        else Compute(workers=2, memory="2GiB", device="cpu")
    )
    new = everyone.take(np.arange(rows, len(everyone)))
    contenders = {
        f"{kind}, {count:,} rows": partial(
            fit, everyone.take(np.arange(count)), new, censored, compute, options
        )
        for kind, count in (("Sparse", rows), ("Exact", exact))
    }
    return race(
        f"A default{' censored' * censored} fit, {features} features, on {compute.device}", contenders, 1
    )


if __name__ == "__main__":
    main(run)
