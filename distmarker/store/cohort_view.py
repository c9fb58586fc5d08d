"""The Zarr group that shows a cohort to xarray and other readers. distmarker itself reads the index."""

import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from distmarker.store.cohort import QUALITY, Cohort, Modality
from distmarker.store.matrix import Matrix
from distmarker.store.record import FORMAT

_SHARED = ("subject", "session", "table", "column", "scan", "index", "world", "grid")
_SUFFIXES = ("", "_voxel", "_present", "_mask", "_affine", "_x", "_y", "_z", *(f"_{c}" for c in QUALITY))

Variable = tuple[str, tuple[str, ...], np.ndarray, str]


def array_names(modalities: Iterable[str]) -> dict[str, str]:
    """Each modality's variable name: its own, unless that is unsafe in a path or taken already."""
    names, taken = {}, set(_SHARED)
    for modality in modalities:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", modality)[:100].lstrip("_") or "image"
        while taken & (claimed := {f"{name}{suffix}".lower() for suffix in _SUFFIXES}):
            name += "_scans"
        names[modality] = name
        taken |= claimed
    return names


def modality_entries(modalities: Iterable[str]) -> list[str]:
    """The entries of a cohort's folder that are named after its modalities."""
    return [name + suffix for name in array_names(modalities).values() for suffix in _SUFFIXES]


def _modality_variables(name: str, modality: Modality) -> Iterator[Variable]:
    yield f"{name}_present", ("scan",), modality.present, "Whether the row has this modality"
    if modality.features:
        yield f"{name}_voxel", (f"{name}_voxel",), np.array(modality.features.names, object), "Feature"
        return
    assert modality.grid is not None and modality.quality is not None
    mask = np.zeros(modality.grid.shape, bool)
    mask.reshape(-1)[modality.voxels] = True
    yield f"{name}_voxel", (f"{name}_voxel",), modality.voxels, "Flat C-order index into the mask"
    yield f"{name}_mask", (f"{name}_x", f"{name}_y", f"{name}_z"), mask, "The stored voxels, in RAS order"
    yield f"{name}_affine", ("world", "grid"), modality.grid.affine, "From mask indices to mm"
    for column, values in modality.quality.items():
        yield f"{name}_{column}", ("scan",), values.to_numpy(), QUALITY[column]


def variables(cohort: Cohort) -> Iterator[Variable]:
    """Every variable of the group but the scans: its name, dimensions, values and meaning."""
    yield "subject", ("scan",), cohort.subjects, "Subject ID"
    yield "session", ("scan",), cohort.sessions, "Session, or empty"
    yield "column", ("column",), np.array(cohort.table.columns, object), "Column of the subject table"
    yield "table", ("scan", "column"), cohort.table.to_numpy(object), "The subject table, as text"
    for modality, name in array_names(cohort.modalities).items():
        yield from _modality_variables(name, cohort.modalities[modality])


def view_files(cohort: Cohort) -> dict[str, bytes]:
    """Every file of the group but the chunks of scans, by its path in the cohort."""
    import zarr
    from zarr.codecs import Crc32cCodec, ZstdCodec

    files: dict = {}
    names = array_names(cohort.modalities)
    attributes = {"format_version": FORMAT, "modalities": names, "preparation": cohort.preparation}
    root = zarr.create_group(files, attributes=attributes | {"coordinates": "subject session"})
    for name, dimensions, values, meaning in variables(cohort):
        root.create_array(
            name,
            shape=values.shape,
            chunks=values.shape,
            dtype=str if values.dtype == object else values.dtype,
            compressors=[ZstdCodec(level=-1), Crc32cCodec()],
            dimension_names=dimensions,
            attributes={"long_name": meaning},
            config={"write_empty_chunks": True},
        )[...] = np.ascontiguousarray(values)  # Zarr scrambles text that is in Fortran order.
    for modality, name in names.items():
        matrix = cohort.modalities[modality].values
        assert isinstance(matrix, Matrix)
        root.create_array(name, **matrix.metadata(("scan", f"{name}_voxel")))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")  # Not yet in the Zarr 3 specification.
        zarr.consolidate_metadata(files)
    return {name: content.to_bytes() for name, content in files.items()}
