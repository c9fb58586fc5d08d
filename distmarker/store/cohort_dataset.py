"""A cohort as a lazy xarray dataset."""

import dask.array
import numpy as np
import xarray

from distmarker.store.cohort import Cohort
from distmarker.store.cohort_view import array_names, variables
from distmarker.store.folder import Location
from distmarker.store.matrix import Voxels

_CHUNKS_PER_TASK = 16


def _read(rows: np.ndarray, columns: np.ndarray, values: Voxels) -> np.ndarray:
    return values.read(rows, slice(columns[0], columns[-1] + 1))


def _lazy(values: Voxels) -> dask.array.Array:
    rows = dask.array.arange(values.shape[0], chunks=values.chunks[0])
    columns = dask.array.arange(values.shape[1], chunks=values.chunks[1] * _CHUNKS_PER_TASK)
    empty = np.empty((0, 0), np.float32)
    return dask.array.blockwise(_read, "ij", rows, "i", columns, "j", values=values, meta=empty)


def open_dataset(path: Location) -> xarray.Dataset:
    """Open a stored cohort, reading no voxels. Each chunk is checked when it is read."""
    cohort = Cohort.open(path)
    data: dict[str, tuple] = {
        name: (dimensions, values, {"long_name": meaning})
        for name, dimensions, values, meaning in variables(cohort)
    }
    names = array_names(cohort.modalities)
    for modality, name in names.items():
        data[name] = (("scan", f"{name}_voxel"), _lazy(cohort.modalities[modality].values), {})
    attributes = {"modalities": names, "preparation": cohort.preparation}
    return xarray.Dataset(data, attrs=attributes).set_coords(["subject", "session"])
