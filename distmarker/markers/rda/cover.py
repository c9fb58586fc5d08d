"""The cover: one-layer autoencoders whose blocks span the mask evenly, and which never see a label.

τ finds voxels that differ on their own. It passes over a signal that is spread thin, and over the voxels
that would cancel another's noise. The cover's hidden units keep both, for `readout` to find.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.preparation.kinds import Kind
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.rda.autoencoders import network, trainer
from distmarker.markers.rda.autoencoders.batches import Batches
from distmarker.markers.rda.autoencoders.draws import draw
from distmarker.markers.rda.ensemble import Ensemble, inputs, learn_inputs
from distmarker.markers.shares import divide_up
from distmarker.markers.split import Split
from distmarker.markers.streams import Stream, stream
from distmarker.settings.markers import MarkerSettings
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import Matrix

_STEPS = 16
"""Of SGD, rounded up to whole epochs. More would saturate the units with the block's loudest directions."""
_GAINS = (0.2, 2.0)


@dataclass(frozen=True)
class Cover:
    """The address of one modality's cover."""

    shape: Ensemble
    hidden: Folder
    """Holds each trained bundle's `units` (units, rows of the split) less their training `centres`."""
    model: Folder | None
    """Where its weights go, if they are kept."""

    @property
    def names(self) -> list[str]:
        """Its bundles' names in both folders."""
        return [str(number) for number in range(len(self.shape.bundles))]

    def is_trained(self) -> bool:
        """Whether every bundle has its hidden units."""
        return {f"{name}.npz" for name in self.names} <= set(self.hidden.names())


def units_per_block(size: int) -> int:
    """Never fewer than the block's voxels, so that nothing of them is lost."""
    return max(size, min(2 * size, 32))


def bundle_bytes(shape: Ensemble, rows: int) -> int:
    """The most that training one bundle holds: copies of its voxels and of its hidden units."""
    return 4 * 4 * shape.per_bundle * (shape.size + units_per_block(shape.size)) * (rows + 128)


def _start(blocks: int, size: int, gain: float, rng: np.random.Generator) -> network.Parameters:
    """Random rotations, which lose nothing of a block, with sums whose SD is `gain`."""
    units = units_per_block(size)
    rotations = np.linalg.qr(rng.standard_normal((blocks, units, size)))[0].swapaxes(1, 2)
    biases = rng.standard_normal((blocks, 1, units)) * gain**2 / 4
    return {"w0": rotations * gain * (units / size) ** 0.5, "p0": biases}


@dataclass(frozen=True)
class _Job:
    cover: Cover
    voxels: Matrix
    split: Split
    settings: MarkerSettings
    gain: float
    sparse: bool


def _train(job: _Job, number: int) -> Arrays:
    split, shape, seed = job.split, job.cover.shape, job.settings.seed
    blocks, first = shape.bundles[number][1], job.voxels.shape[1] - shape.blocks * shape.size
    values = job.voxels.read(
        split.rows, slice(first + blocks.start * shape.size, first + blocks.stop * shape.size)
    )
    learned = learn_inputs(values[split.training], split.design[split.training], shape.size, job.sparse)
    x = inputs(learned, values, split.design, shape.size)
    rng = stream(seed, Stream.COVER_WEIGHTS, number)
    batches = Batches.unlabelled(rng.permutation(split.training), job.settings.batch)
    epochs = min(job.settings.pretraining_epochs, divide_up(_STEPS, batches.rows.shape[1]))
    one_layer = {
        "layers": (units_per_block(shape.size),),
        "learners_per_block": 1,
        "pretraining_epochs": epochs,
    }
    draws = draw(job.settings.model_copy(update=one_layer), seed, blocks, shape.size)
    layer = trainer.pretrain_layer(x, batches, _start(len(blocks), shape.size, job.gain, rng), draws)
    if job.cover.model:
        job.cover.model.save(str(number), layer | learned)
    units = network.hidden_units(layer, x)
    centres = units[:, split.training].mean(1)
    return {"units": units - centres[:, None], "centres": centres}


def train_cover(
    runner: Runner, modality: Prepared, cover: Cover, voxels: Matrix, split: Split, settings: MarkerSettings
) -> None:
    """Train the bundles that are not done yet. The cover's are the last columns of the regrouped `voxels`."""
    # Units stay nearly linear unless there are subjects enough, for each voxel, to learn a curve.
    gain = float(np.clip(len(split.y) / modality.scans.width, *_GAINS))
    job = _Job(cover, voxels, split, settings, gain, modality.recipe.kind is Kind.SPARSE)
    tasks = {name: number for number, name in enumerate(cover.names)}
    runner.save(partial(_train, job), tasks, cover.hidden, label=f"Covering {modality.name}")
