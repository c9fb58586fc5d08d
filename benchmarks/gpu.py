"""The trainer and whole commands on a GPU, beside the same machine's CPU cores."""

import sys

import torch

from benchmarks import studies, trainer
from benchmarks.__main__ import machine, write
from benchmarks.harness import race, table
from benchmarks.markers import our_auc, train_command
from distmarker.markers.rda.autoencoders.trainer import fit


def _learners():
    x, y, draws = trainer.workload(10_000, "cuda")

    def train():
        fit(x, trainer.batches(y), draws)
        torch.cuda.synchronize()

    train()
    return race("10,000 learners", {"cuda": train})


def _commands(subjects, voxels, *choices):
    folder, rows = studies.study(subjects, voxels), []
    studies.cohort(folder)
    for flags in choices:
        for device in ("cuda", "cpu"):
            command = train_command(folder, *flags, "--device", device)
            rows += race(f"{' '.join(['train', *flags])}, {subjects:,} × {voxels:,}", {device: command}, 1)
            rows[-1].accuracy = our_auc(folder)
            print(table(rows[-1:]).splitlines()[-1], file=sys.stderr)
    return rows


def run():
    rows = _learners()
    torch.cuda.empty_cache()
    return rows + _commands(500, 1_000_000, ["--preset", "paper"], [], ["--method", "mkl"])


if __name__ == "__main__":
    write("gpu", f"{torch.cuda.get_device_name()}. {machine()}\n\n{table(run())}")
