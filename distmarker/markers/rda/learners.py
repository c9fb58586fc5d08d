"""Trains one modality's learners. Workers read their own voxels and save their own weights."""

from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.device import Device
from distmarker.markers.preparation.kinds import Kind
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.rda.autoencoders import trainer
from distmarker.markers.rda.autoencoders.batches import Batches
from distmarker.markers.rda.autoencoders.draws import draw
from distmarker.markers.rda.ensemble import Ensemble, inputs, learn_inputs
from distmarker.markers.rda.holdout import Holdout
from distmarker.markers.shares import divide_up, even_share, slabs
from distmarker.markers.split import Split
from distmarker.markers.streams import Stream, stream
from distmarker.settings.markers import MarkerSettings
from distmarker.store.folder import Arrays, Folder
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
    batches: Batches
    """One sample for each tessellation."""
    learners: Learners
    settings: MarkerSettings
    device: Device
    sparse: bool


def _train_group(job: _Job, numbers: list[int]) -> None:
    """Train consecutive bundles as one stack. The host holds only the bundles being read or saved."""
    split, ensemble, per_block = job.split, job.learners.ensemble, job.settings.learners_per_block
    members = {number: blocks for number, (_, blocks) in enumerate(ensemble.bundles) if number in numbers}
    first, stop = members[numbers[0]].start, members[numbers[-1]].stop
    x = trainer.empty_stack((stop - first, len(split.rows), ensemble.size), job.device.name)

    def read(number: int) -> Arrays:
        blocks, start = members[number], number * job.voxels.chunks[1]
        values = job.voxels.read(split.rows, slice(start, start + len(blocks) * ensemble.size))
        learned = learn_inputs(
            values[split.training], split.design[split.training], ensemble.size, job.sparse
        )
        place = slice(blocks.start - first, blocks.stop - first)
        trainer.put(x, place, inputs(learned, values, split.design, ensemble.size))
        return learned

    standardisations = dict(zip(numbers, job.device.map(read, numbers), strict=True))
    draws = draw(job.settings, job.settings.seed, range(first * per_block, stop * per_block), ensemble.size)
    tessellations = np.arange(first, stop) // ensemble.per_tessellation
    parameters, h = trainer.train(x, job.batches.take(tessellations), draws)

    def save(number: int) -> None:
        own = slice((members[number].start - first) * per_block, (members[number].stop - first) * per_block)
        if job.learners.model:
            weights = {name: trainer.to_host(value[own]) for name, value in parameters.items()}
            (job.learners.model / "learners").save(str(number), weights | standardisations[number])
        job.learners.outputs.save(str(number), {"h": trainer.to_host(h[own])})

    list(job.device.map(save, numbers))


def _groups(runner: Runner, waiting: list[int], bundle: int) -> list[list[int]]:
    """Runs of consecutive bundles that train together. On a CPU, each bundle is alone.

    A GPU's step costs about the same for thousands of learners as for a hundred, so a group fills up to
    half of the smallest GPU, as long as every GPU gets one.
    """
    most = 1
    if runner.device != "cpu" and (gpus := runner.gpus()):
        fitting = min(gpu.memory for gpu in gpus) // (2 * bundle)
        most = max(1, min(fitting, divide_up(len(waiting), len(gpus))))
    groups = []
    for _, pairs in groupby(enumerate(waiting), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        groups += [run[part] for part in slabs(len(run), even_share(len(run), at_most=most))]
    return groups


def _batches(split: Split, holdout: Holdout, settings: MarkerSettings) -> Batches:
    """Each tessellation's training rows, shuffled."""
    from scipy.special import expit  # Here, since scoring would wait for it.

    orders = [
        stream(settings.seed, Stream.SUBJECT_ORDER, tessellation).permutation(np.flatnonzero(learns))
        for tessellation, learns in enumerate(holdout.learns)
    ]
    # A number becomes a soft label, near its normal quantile. Pooling then fits the number itself.
    y = expit(1.7 * split.y) if split.numeric else split.y
    rows, labels = [split.training[order] for order in orders], [y[order] for order in orders]
    return Batches.of(rows, labels, settings.batch, split.numeric)


def train_learners(
    runner: Runner,
    modality: Prepared,
    learners: Learners,
    voxels: Matrix,
    split: Split,
    holdout: Holdout,
    settings: MarkerSettings,
) -> None:
    """Train the bundles that are not done yet, on the regrouped `voxels` of the modality."""
    bundle = bundle_bytes(learners.ensemble, len(split.rows), settings)
    batches = _batches(split, holdout, settings)
    sparse = modality.recipe.kind is Kind.SPARSE and not settings.preset
    job = _Job(voxels, split, batches, learners, settings, Device.of(runner, bundle), sparse)
    label = f"Training {learners.ensemble.blocks * settings.learners_per_block:,} learners on {modality.name}"
    groups = _groups(runner, learners.untrained(), bundle)
    list(runner.map(partial(_train_group, job), groups, label=label, gpu=True))
