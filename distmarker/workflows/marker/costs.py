"""What training will cost, from the cohort's shape. A derived mask is taken at its largest."""

from distmarker.cluster.plan import Plan, Stage
from distmarker.markers.split import Split
from distmarker.markers.typicality import SAMPLE
from distmarker.rda.ensemble import Ensemble
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Folder
from distmarker.store.matrix import SLAB
from distmarker.workflows.marker import gram, mkl_training, rda_pooling
from distmarker.workflows.marker.measures import by_span, measured_by_ingest
from distmarker.workflows.marker.rda_blocks import SURVEY_SLAB, regrouped_matrix
from distmarker.workflows.marker.rda_learners import bundle_bytes
from distmarker.workflows.marker.scans import BATCH, Scans, slabs, tile_height

_SLACK = 2**24


def reading_bytes(scans: Scans, width: int) -> int:
    """A pass over tiles holds one, and indices of their voxels."""
    rows = min(tile_height(scans.values, width), len(scans.rows))
    return 4 * rows * width + 48 * width + _SLACK


def _batch_bytes(scans: Scans, width: int) -> int:
    return 12 * min(BATCH, len(scans.rows)) * width + _SLACK


def _preparation(name: str, modality: Modality, scans: Scans, measured: bool) -> list[Stage]:
    tasks, size = by_span(scans), 4 * len(scans.rows) * scans.width
    samples = 4 * SAMPLE * len(scans.rows)
    memory, read = reading_bytes(scans, scans.width), samples if measured else size
    masking = (
        []
        if modality.masked
        else [Stage(f"Masking {name}", len(tasks), memory, size, 2 * scans.width * len(tasks))]
    )
    return [*masking, Stage(f"Measuring {name}", len(tasks), memory + 8 * min(samples, 2**23), read, samples)]


def _learners(
    name: str, scans: Scans, split: Split, ensemble: Ensemble, settings: MarkerSettings
) -> list[Stage]:
    rows, size = len(scans.rows), 4 * len(scans.rows) * scans.width
    target = regrouped_matrix(scans.values, scans.width, ensemble, Folder(""))
    spans, span_bytes = len(scans.spans(target.chunks[0])), 4 * target.chunks[0] * target.shape[1]
    stages = []
    if settings.tau != "uniform" and not settings.prior:
        columns, tasks = split.design.shape[1], len(slabs(scans.width, SURVEY_SLAB))
        memory = _batch_bytes(scans, SURVEY_SLAB) + 8 * SURVEY_SLAB * (
            24 * ensemble.tessellations + 3 * columns
        )
        read, scratch = size * (2 if columns > 1 else 1), 4 * ensemble.tessellations * scans.width
        stages.append(Stage(f"Weighing voxels of {name}", tasks, memory, read, scratch))
    gathering = reading_bytes(scans, scans.width) + span_bytes + 16 * target.shape[1]
    training = bundle_bytes(ensemble, rows, settings) + _SLACK
    outputs = 4 * rows * ensemble.blocks * settings.learners_per_block
    return [
        *stages,
        Stage(f"Gathering blocks of {name}", spans, gathering, size, spans * span_bytes),
        Stage(f"Training on {name}", len(ensemble.bundles), training, spans * span_bytes, outputs),
    ]


def _ridge(ensembles: list[Ensemble], split: Split, settings: MarkerSettings) -> Stage:
    count, per_block = ensembles[0].tessellations, settings.learners_per_block
    learners = per_block * sum(ensemble.per_tessellation for ensemble in ensembles)
    side = min(learners, len(split.y) if count == 1 else len(split.y) * 3 // (2 * count))
    bundle = 32 * per_block * max(each.per_bundle for each in ensembles) * len(split.rows)
    parts = min(rda_pooling.PARTS, -(-max(learners, len(split.y) // count) // rda_pooling.PIECE))
    read = 16 * count * learners * len(split.rows)
    tasks = count * (len(ensembles) + parts + 1)
    return Stage(
        "Solving the ridge",
        tasks,
        rda_pooling.ridge_bytes(side) + bundle,
        read,
        8 * side**2 * parts * count,
        True,
    )


def _gram(name: str, scans: Scans, memory: int) -> Stage:
    rows = len(scans.rows)
    tile = gram.tile_size(rows, memory)
    tiles = -(-rows // tile)
    pairs = tiles * (tiles + 1) // 2
    tasks = pairs * (len(gram.stretches(scans.width, pairs)) + 1)
    read, scratch = 4 * rows * scans.width * tiles, 8 * min(tile, rows) ** 2 * tasks
    return Stage(f"Gram matrix of {name}", tasks, gram.tile_bytes(tile, rows), read, scratch)


def training_plan(
    cohort: Cohort,
    modalities: tuple[str, ...],
    split: Split,
    settings: MarkerSettings,
    method: str,
    memory: int,
) -> Plan:
    """The stages of fitting one marker, for tasks that may hold `memory` bytes."""
    stages, ensembles = [], []
    for name in modalities:
        modality = cohort.modalities[name]
        scans = Scans(modality.values, split.rows, range(len(modality.voxels)))
        stages += _preparation(name, modality, scans, measured_by_ingest(cohort, name, settings))
        if method == "rda":
            ensembles.append(Ensemble.shape(settings, settings.holdout_folds or 1, len(split.y), scans.width))
            stages += _learners(name, scans, split, ensembles[-1], settings)
            continue
        stages.append(_gram(name, scans, memory))
        if len(split.y) == len(split.rows):
            held = _batch_bytes(scans, SLAB) + 8 * SLAB * (
                8 * mkl_training.SUPPORT_ROWS + split.design.shape[1]
            )
            stages.append(
                Stage(f"Saving {name}", len(slabs(scans.width, SLAB)), held, 8 * len(split.y) * scans.width)
            )
    if method == "rda":
        return Plan((*stages, _ridge(ensembles, split, settings)))
    held = mkl_training.machine_bytes(len(split.rows), len(split.y), len(modalities), bool(settings.norm))
    return Plan(
        (*stages, Stage("Fitting the SVM", 1, held, 8 * len(modalities) * len(split.rows) ** 2, final=True))
    )
