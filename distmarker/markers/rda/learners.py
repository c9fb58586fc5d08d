"""Trains one modality's learners. Workers read their own voxels and save their own weights."""

from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.device import how_many_fit
from distmarker.markers.rda.autoencoders.draws import draw
from distmarker.markers.rda.ensemble import Ensemble, inputs, learn_inputs
from distmarker.markers.rda.holdout import Holdout
from distmarker.markers.shares import slabs
from distmarker.markers.split import Split
from distmarker.markers.streams import Stream, stream
from distmarker.settings.markers import MarkerSettings
from distmarker.store.folder import Folder
from distmarker.store.matrix import Matrix


@dataclass(frozen=True)
class Learners:
    """The address of one modality's ensemble."""

    ensemble: Ensemble
    outputs: Folder
    """Holds each trained bundle's outputs `h` (learners, rows of the split)."""
    model: Folder | None
    """Where their weights go, if they are kept."""

    def untrained(self) -> list[int]:
        """The numbers of the bundles that have no outputs yet."""
        done = set(self.outputs.names())
        return [number for number in range(len(self.ensemble.bundles)) if f"{number}.npz" not in done]


def bundle_bytes(ensemble: Ensemble, rows: int, settings: MarkerSettings) -> int:
    """The most that training one bundle holds: copies of its voxels, its weights and their activations."""
    units, learners = settings.layers[0], ensemble.per_bundle * settings.learners_per_block
    per_learner = ensemble.size * (4 * units + 4 * settings.batch) + 4 * rows * max(settings.layers) + 4096
    return 4 * (4 * rows * ensemble.per_bundle * ensemble.size + learners * per_learner)


@dataclass(frozen=True)
class _Job:
    voxels: Matrix
    split: Split
    holdout: Holdout
    learners: Learners
    settings: MarkerSettings
    device: str


def _train_together(job: _Job, numbers: list[int]) -> None:
    from distmarker.markers.rda.autoencoders.trainer import train

    split, ensemble, per_block = job.split, job.learners.ensemble, job.settings.learners_per_block
    bundles = [ensemble.bundles[number] for number in numbers]
    tessellation, first = bundles[0][0], bundles[0][1].start
    x = np.empty((bundles[-1][1].stop - first, len(split.rows), ensemble.size), np.float32)
    learned = []
    for number, (_, members) in zip(numbers, bundles, strict=True):
        start = number * job.voxels.chunks[1]
        values = job.voxels.read(split.rows, slice(start, start + len(members) * ensemble.size))
        learned.append(learn_inputs(values[split.training], split.design[split.training]))
        x[members.start - first : members.stop - first] = inputs(
            learned[-1], values, split.design, ensemble.size
        )
    order = stream(job.settings.seed, Stream.SUBJECT_ORDER, tessellation).permutation(
        np.flatnonzero(job.holdout.learns[tessellation])
    )
    draws = draw(
        job.settings, job.settings.seed, range(first * per_block, (first + len(x)) * per_block), ensemble.size
    )
    parameters, h = train(x, split.training[order], split.y[order], draws, job.device)
    for number, (_, members), standardisation in zip(numbers, bundles, learned, strict=True):
        own = slice((members.start - first) * per_block, (members.stop - first) * per_block)
        if job.learners.model:
            (job.learners.model / "learners").save(
                str(number), {name: value[own] for name, value in parameters.items()} | standardisation
            )
        job.learners.outputs.save(str(number), {"h": h[own]})


def _train(job: _Job, numbers: list[int]) -> None:
    together = how_many_fit(
        job.device, bundle_bytes(job.learners.ensemble, len(job.split.rows), job.settings)
    )
    for part in slabs(len(numbers), together):
        _train_together(job, numbers[part])


def _tasks(ensemble: Ensemble, waiting: list[int], most: int) -> list[list[int]]:
    """Runs of at most `most` consecutive bundles of one tessellation."""
    bundles, tasks = ensemble.bundles, []
    for _, pairs in groupby(enumerate(waiting), lambda pair: (bundles[pair[1]][0], pair[1] - pair[0])):
        run = [number for _, number in pairs]
        tasks += [run[part] for part in slabs(len(run), most)]
    return tasks


def train_learners(
    runner: Runner,
    name: str,
    learners: Learners,
    voxels: Matrix,
    split: Split,
    holdout: Holdout,
    settings: MarkerSettings,
) -> None:
    """Train the bundles that are not done yet, on the regrouped `voxels` of the modality `name`."""
    ensemble, job = learners.ensemble, _Job(voxels, split, holdout, learners, settings, runner.device)
    # A GPU step costs about the same for thousands of learners as for a hundred.
    fitting_in_memory = max(1, runner.memory // bundle_bytes(ensemble, len(split.rows), settings))
    tasks = _tasks(ensemble, learners.untrained(), 1 if runner.device == "cpu" else fitting_in_memory)
    label = f"Training {ensemble.blocks * settings.learners_per_block:,} learners on {name}"
    list(runner.map(partial(_train, job), tasks, label=label, gpu=True))
