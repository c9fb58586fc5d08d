"""The SDA trainer against autograd, per learner on one core.

The workload is 512 subjects, 200 voxels, layers of 32 and 8, batches of 32 and 10 epochs per stage, with
two learners per block. Every contender gets the same weights, batches and masks, and its best group size.
"""

from itertools import pairwise

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks import autograd_sda as rival
from benchmarks.harness import main, race, seconds
from distmarker.markers.rda.autoencoders import trainer
from distmarker.markers.rda.autoencoders.batches import Batches
from distmarker.markers.rda.autoencoders.draws import draw
from distmarker.settings.rda import RdaSettings

SUBJECTS, VOXELS = 512, 200
SETTINGS = RdaSettings(preset="paper")


def flops():
    """Operations per learner: five products per layer in pretraining, and two or three in fine-tuning."""
    first, second, output = (a * b for a, b in pairwise((VOXELS, *SETTINGS.layers, 1)))
    return 2 * SUBJECTS * 10 * (7 * first + 8 * second + 3 * output)


def workload(learners, device="cpu"):
    torch.manual_seed(0)
    x, y = (
        torch.randn(learners // 2, SUBJECTS, VOXELS, device=device),
        torch.arange(SUBJECTS, device=device) % 2.0,
    )
    return x, y, draw(SETTINGS, 0, range(learners), VOXELS)


def batches(y):
    return Batches.of([np.arange(SUBJECTS)], [y.cpu().numpy()], SETTINGS.batch)


def run(quick):
    torch.set_num_threads(1)
    count = 2 if quick else 128
    x, y, draws = workload(count)

    def ours():
        trainer.fit(x.numpy(), batches(y), draws)

    def grouped(make):
        steps = rival.steps(make)

        def fit(size, total=count):
            for start in range(0, total, size):
                rival.fit(x, y, draws, slice(start, start + size), steps)

        times = {
            size: (fit(size, size), seconds(fit, size, size) / size)[1]
            for size in ([2] if quick else [32, 64, 128])
        }
        return lambda: fit(min(times, key=times.get))

    single = rival.steps(rival.with_autograd)
    contenders = {
        "distmarker": ours,
        "One autograd model at a time": lambda: (
            [rival.fit(x, y, draws, k, single) for k in range(count // 2)] and None
        ),
        "Batched autograd": grouped(rival.with_autograd),
        "vmap": grouped(rival.with_vmap),
    }
    if not quick:
        torch._dynamo.config.recompile_limit = 64
        contenders["vmap under torch.compile"] = grouped(
            lambda loss: torch.compile(rival.with_vmap(loss), dynamic=False)
        )
    ours()
    with threadpool_limits(1):
        rows = race("One learner, on one core", contenders, 1 if quick else 3)
    for row in rows:
        row.seconds = [value / (count // 2 if row is rows[1] else count) for value in row.seconds]
    square = torch.randn(256 if quick else 2048, 256 if quick else 2048)
    libraries = {torch.mm: square, np.matmul: square.numpy()}  # Either BLAS may be the faster on a core.
    with threadpool_limits(1):
        least = min(seconds(product, a, a) for product, a in libraries.items() for _ in range(5))
    rate = 2 * len(square) ** 3 / least
    share = flops() / rows[0].median / rate
    rows[0].accuracy = f"{share:.0%} of the core's best SGEMM rate, {rate / 1e9:.0f} GFLOP/s"
    return rows


if __name__ == "__main__":
    main(run)
