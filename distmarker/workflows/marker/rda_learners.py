"""Trains one modality's learners. Workers read their own voxels and save their own weights."""

from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.device import how_many_fit, resolve
from distmarker.markers.split import Split
from distmarker.rda.draws import draw
from distmarker.rda.ensemble import Ensemble, inputs, learn_inputs
from distmarker.settings.markers import MarkerSettings
from distmarker.store.folder import Folder
from distmarker.store.matrix import Matrix
from distmarker.workflows.marker.prepare import Prepared
from distmarker.workflows.marker.rda_blocks import Holdout, draw_blocks, regroup
from distmarker.workflows.marker.scans import slabs


@dataclass(frozen=True)
class Learners:
    """A trained ensemble. `outputs` holds each bundle's h (learners, rows of the split)."""

    ensemble: Ensemble
    outputs: Folder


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
    weights: Folder | None
    settings: MarkerSettings
    device: str


def _train_together(job: _Job, numbers: list[int], device: str) -> None:
    from distmarker.rda.trainer import train

    split, ensemble, per_block = job.split, job.learners.ensemble, job.settings.learners_per_block
    bundles = [ensemble.bundles[number] for number in numbers]
    k, first = bundles[0][0], bundles[0][1].start
    x = np.empty((bundles[-1][1].stop - first, len(split.rows), ensemble.size), np.float32)
    learned = []
    for number, (_, members) in zip(numbers, bundles, strict=True):
        start = number * job.voxels.chunks[1]
        values = job.voxels.read(split.rows, slice(start, start + len(members) * ensemble.size))
        learned.append(learn_inputs(values[split.training], split.design[split.training]))
        x[members.start - first : members.stop - first] = inputs(
            learned[-1], values, split.design, ensemble.size
        )
    order = np.random.default_rng([job.settings.seed, 5, k]).permutation(
        np.flatnonzero(job.holdout.learns[k])
    )
    draws = draw(
        job.settings, job.settings.seed, range(first * per_block, (first + len(x)) * per_block), ensemble.size
    )
    parameters, h = train(x, split.training[order], split.y[order], draws, device)
    for number, (_, members), standardisation in zip(numbers, bundles, learned, strict=True):
        own = slice((members.start - first) * per_block, (members.stop - first) * per_block)
        if job.weights:
            job.weights.save(
                str(number), {name: value[own] for name, value in parameters.items()} | standardisation
            )
        job.learners.outputs.save(str(number), {"h": h[own]})


def _train(job: _Job, numbers: list[int]) -> None:
    device = resolve(job.device)
    together = how_many_fit(device, bundle_bytes(job.learners.ensemble, len(job.split.rows), job.settings))
    for part in slabs(len(numbers), together):
        _train_together(job, numbers[part], device)


def _tasks(ensemble: Ensemble, waiting: list[int], most: int) -> list[list[int]]:
    """Runs of at most `most` consecutive bundles of one tessellation."""
    bundles, tasks = ensemble.bundles, []
    for _, pairs in groupby(enumerate(waiting), lambda pair: (bundles[pair[1]][0], pair[1] - pair[0])):
        run = [number for _, number in pairs]
        tasks += [run[part] for part in slabs(len(run), most)]
    return tasks


def train_learners(
    runner: Runner,
    prepared: Prepared,
    split: Split,
    holdout: Holdout,
    settings: MarkerSettings,
    scratch: Folder,
    model: Folder | None = None,
) -> Learners:
    """Train the learners that are not done yet. Blocks and weights are kept only if `model` is given."""
    ensemble = Ensemble.shape(settings, len(holdout.learns), len(split.y), prepared.scans.width)
    learners = Learners(ensemble, scratch / "outputs")
    done = set(learners.outputs.names())
    if waiting := [number for number in range(len(ensemble.bundles)) if f"{number}.npz" not in done]:
        drawn = draw_blocks(runner, prepared, split, holdout, ensemble, settings, scratch / "tau")
        if model:
            model.save("blocks", drawn)
        voxels = regroup(runner, prepared, ensemble, drawn["blocks"], scratch / "regrouped")
        job = _Job(
            voxels, split, holdout, learners, model / "learners" if model else None, settings, runner.device
        )
        # A GPU step costs about the same for thousands of learners as for a hundred.
        most = (
            1
            if runner.device == "cpu"
            else max(1, runner.memory // bundle_bytes(ensemble, len(split.rows), settings))
        )
        label = f"Training {ensemble.blocks * settings.learners_per_block:,} learners on {prepared.name}"
        for _ in runner.map(partial(_train, job), _tasks(ensemble, waiting, most), label=label, gpu=True):
            pass
    scratch.remove("regrouped")
    return learners
