"""What training an rDA will cost, from the cohort's shape."""

from collections.abc import Mapping

from distmarker.cluster.plan import Stage
from distmarker.markers.costs import SLACK, batch_bytes, reading_bytes
from distmarker.markers.rda import cover, pooling, readout
from distmarker.markers.rda.ensemble import Ensemble
from distmarker.markers.rda.learners import bundle_bytes
from distmarker.markers.rda.regrouping import regrouped_matrix
from distmarker.markers.rda.tessellations import SURVEY_SLAB
from distmarker.markers.scans import Scans
from distmarker.markers.shares import divide_up
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings
from distmarker.store.folder import Folder


def _weighing(name: str, scans: Scans, split: Split, ensemble: Ensemble) -> Stage:
    columns, tasks = split.design.shape[1], divide_up(scans.width, SURVEY_SLAB)
    memory = batch_bytes(scans, SURVEY_SLAB) + 8 * SURVEY_SLAB * (24 * ensemble.tessellations + 3 * columns)
    read, scratch = scans.bytes * (2 if columns > 1 else 1), 4 * ensemble.tessellations * scans.width
    return Stage(f"Weighing voxels of {name}", tasks, memory, read, scratch)


def _gathering_and_training(
    name: str, scans: Scans, ensemble: Ensemble, covered: int, settings: MarkerSettings
) -> list[Stage]:
    rows, target = len(scans.rows), regrouped_matrix(scans, ensemble, covered, Folder(""))
    spans, span_bytes = len(scans.spans(target.chunks[0])), 4 * target.chunks[0] * target.shape[1]
    gathering = reading_bytes(scans) + span_bytes + 16 * target.shape[1]
    training = bundle_bytes(ensemble, rows, settings) + SLACK
    outputs = 4 * rows * ensemble.blocks * settings.learners_per_block
    return [
        Stage(f"Gathering blocks of {name}", spans, gathering, scans.bytes, spans * span_bytes),
        Stage(f"Training on {name}", len(ensemble.bundles), training, spans * span_bytes, outputs, gpu=True),
    ]


def _covering(name: str, shape: Ensemble, split: Split, settings: MarkerSettings) -> list[Stage]:
    rows, bundles, fits = len(split.rows), len(shape.bundles), settings.holdout_folds + 1
    voxels, hidden = (
        4 * rows * shape.blocks * each for each in (shape.size, cover.units_per_block(shape.size))
    )
    panels = divide_up(len(split.y), readout.PANEL)
    gram, training = 8 * divide_up(len(split.y), panels) ** 2, cover.bundle_bytes(shape, rows) + SLACK
    outputs = 16 * len(readout.PENALTIES) * rows
    return [
        Stage(f"Covering {name}", bundles, training, voxels, hidden),
        Stage(
            f"Pooling the cover of {name}",
            tasks=panels * (fits + 1) + fits + bundles,
            memory=max(training + 2 * outputs, 7 * gram + SLACK),
            read=hidden * (panels + 1) + gram * panels * fits,
            scratch=gram * panels + outputs * (bundles + fits),
        ),
    ]


def _pooling(ensembles: list[Ensemble], split: Split, settings: MarkerSettings) -> Stage:
    ridges, per_block, subjects = ensembles[0].tessellations, settings.learners_per_block, len(split.y)
    learners = per_block * sum(ensemble.per_tessellation for ensemble in ensembles)
    largest_fold = subjects if ridges == 1 else subjects * 3 // (2 * ridges)
    side = min(learners, largest_fold)
    bundle = 32 * per_block * max(each.per_bundle for each in ensembles) * len(split.rows)
    parts = min(pooling.PARTS, divide_up(max(learners, subjects // ridges), pooling.PIECE))
    return Stage(
        "Solving the ridge",
        tasks=ridges * (len(ensembles) + parts + 1),
        memory=pooling.ridge_bytes(side) + bundle,
        read=16 * ridges * learners * len(split.rows),
        scratch=8 * side**2 * parts * ridges,
        final=True,
    )


def stages(shapes: Mapping[str, Scans], split: Split, settings: MarkerSettings) -> list[Stage]:
    """The stages of one fit."""
    found, ensembles = [], []
    for name, scans in shapes.items():
        ensembles.append(Ensemble.shape(settings, settings.holdout_folds or 1, len(split.y), scans.width))
        if settings.tau != "uniform" and not settings.prior:
            found.append(_weighing(name, scans, split, ensembles[-1]))
        shape = Ensemble.cover(settings, len(split.y), scans.width)
        covered = shape.blocks * shape.size if shape else 0
        found += _gathering_and_training(name, scans, ensembles[-1], covered, settings)
        found += _covering(name, shape, split, settings) if shape else []
    return [*found, _pooling(ensembles, split, settings)]
