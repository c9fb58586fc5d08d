"""What reading and preparing scans will cost, from the cohort's shape."""

from distmarker.cluster.plan import Stage
from distmarker.markers.preparation.choice import FEATURE_SLAB
from distmarker.markers.preparation.measures import measured_by_ingest
from distmarker.markers.preparation.typicality import SAMPLE
from distmarker.markers.scans import BATCH, Scans, by_span, tile_height
from distmarker.markers.shares import divide_up
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort
from distmarker.store.matrix import SLAB

SLACK = 2**24


def reading_bytes(scans: Scans) -> int:
    """What a pass over `scans.tiles()` holds: one tile, and indices of its voxels."""
    rows = min(tile_height(scans.values, scans.width), len(scans.rows))
    return 4 * rows * scans.width + 48 * scans.width + SLACK


def batch_bytes(scans: Scans, width: int) -> int:
    """What a pass over the batches of a slab holds: a batch, and two working copies."""
    return 12 * min(BATCH, len(scans.rows)) * width + SLACK


def harmonising_stage(name: str, scans: Scans, sites: int) -> Stage:
    """Two passes over each slab, in float64, and a few numbers for each site and voxel."""
    width = min(SLAB, scans.width)
    memory, tasks = 2 * batch_bytes(scans, width) + 96 * sites * width, 2 * divide_up(scans.width, SLAB)
    return Stage(f"Harmonising {name}", tasks, memory, 2 * scans.bytes, 16 * sites * scans.width)


def preparation_stages(cohort: Cohort, name: str, scans: Scans, settings: MarkerSettings) -> list[Stage]:
    """The stages of preparing one modality. A derived mask is taken at its largest."""
    tasks, memory, samples = len(by_span(scans)), reading_bytes(scans), 4 * SAMPLE * len(scans.rows)
    read = samples if measured_by_ingest(cohort, name, settings) else scans.bytes
    masking = Stage(f"Masking {name}", tasks, memory, scans.bytes, 2 * scans.width * tasks)
    measuring = Stage(
        f"Measuring {name}", tasks, memory + 8 * min(samples, 2**23), read, samples, shared=True
    )
    if cohort.modalities[name].grid or not cohort.modalities[name].masked:
        return [measuring] if cohort.modalities[name].masked else [masking, measuring]
    columns = divide_up(scans.width, FEATURE_SLAB)  # If the array turns out to hold features.
    return [
        measuring,
        Stage(f"Standardising {name}", columns, 3 * batch_bytes(scans, FEATURE_SLAB), scans.bytes),
    ]
