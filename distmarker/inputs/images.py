"""The one image reader, which turns every scan to RAS order, and the one image writer."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from nibabel import orientations

from distmarker.inputs.image_files import open_image, read_voxels
from distmarker.store.folder import Location, locate
from distmarker.store.grid import Grid

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
"""By NIfTI's codes for metres and microns."""
_VOXEL_RANGE_MM = (0.005, 100)


@dataclass(frozen=True, eq=False)
class Image:
    """A 3D image."""

    values: np.ndarray
    """float32 (x, y, z) in RAS order, NaN included. A view whose strides follow the file."""
    grid: Grid


@dataclass(frozen=True, eq=False)
class Header:
    """What an image says of itself, without its voxels."""

    grid: Grid
    oriented: bool
    """False if the file does not say which side is left, or says both."""


@lru_cache(maxsize=16)  # Registered scans share a grid, and on small ones this is a sixth of the work.
def _turned(shape: tuple[int, ...], affine_values: tuple[float, ...]) -> tuple[np.ndarray, Grid]:
    affine = np.reshape(affine_values, (4, 4))
    turn = orientations.io_orientation(affine)
    x, y, z = np.array(shape)[np.argsort(turn[:, 0])].tolist()
    return turn, Grid((x, y, z), affine @ orientations.inv_ornt_aff(turn, shape))


def _affine_in_mm(image: Any) -> np.ndarray:
    """NIfTI may count in metres or microns. Where that makes absurd voxels, the unit is a stale default."""
    unit = int(image.header["xyzt_units"]) & 7 if isinstance(image, nibabel.Nifti1Pair) else 0
    if not (scale := _MM_PER_UNIT.get(unit)):
        return image.affine
    spacing = scale * np.linalg.norm(image.affine[:3, :3], axis=0).min()
    believable = _VOXEL_RANGE_MM[0] < spacing < _VOXEL_RANGE_MM[1]
    return np.diag([scale, scale, scale, 1]) @ image.affine if believable else image.affine


def _to_ras(image: Any) -> tuple[np.ndarray, Grid]:
    return _turned(tuple(map(int, image.shape[:3])), tuple(_affine_in_mm(image).ravel().tolist()))


def _oriented(image: Any) -> bool:
    if isinstance(image, nibabel.Nifti1Pair):
        header = image.header
        # The qform's handedness is the sign of pixdim[0], which a slightly invalid quaternion leaves alone.
        right_handed = {header["pixdim"][0] >= 0} if header["qform_code"] else set()
        if header["sform_code"]:
            right_handed.add(np.linalg.det(header.get_sform()) > 0)
        return len(right_handed) == 1
    if isinstance(image, nibabel.MGHImage):
        return image.extra["goodRASFlag"]
    return "mat" not in image.file_map or image.file_map["mat"].fileobj.tell() > 0


def read_header(path: Location) -> Header:
    """Read an image's header from a path or URL."""
    with open_image(locate(path)) as image:
        return Header(_to_ras(image)[1], _oriented(image))


def read_image(path: Location, buffer: np.ndarray | None = None) -> Image:
    """Read a 3D image from a path or URL. A flat float32 `buffer` spares each scan its own allocation."""
    with open_image(locate(path)) as image:
        turn, grid = _to_ras(image)
        return Image(orientations.apply_orientation(read_voxels(image, buffer), turn), grid)


def index_mapping(source: Grid, target: Grid) -> np.ndarray:
    """The affine from the target's voxel indices to the source's."""
    mapping = np.linalg.solve(source.affine, target.affine)
    # Noise in the headers must not drop an edge slice, or break ties between neighbours at random.
    halves = np.rint(2 * mapping) / 2
    return np.where(np.abs(mapping - halves) < [1e-6, 1e-6, 1e-6, 1e-4], halves, mapping)


def on_grid(image: Image, grid: Grid, *, nearest: bool) -> np.ndarray:
    """The image's values on `grid`, by nearest neighbour or trilinear interpolation if it has another.

    NaN and infinity become 0, as does everything outside the image.
    """
    finite = np.isfinite(image.values)
    values = image.values if finite.all() else np.where(finite, image.values, np.float32(0))
    if image.grid.matches(grid):
        return values
    from scipy import ndimage

    mapping = index_mapping(image.grid, grid)
    return ndimage.affine_transform(values, mapping, output_shape=grid.shape, order=0 if nearest else 1)


def smooth(values: np.ndarray, grid: Grid, fwhm: float) -> np.ndarray:
    """Smooth finite values (x, y, z) with a Gaussian whose full width at half maximum is `fwhm` mm."""
    from scipy import ndimage

    return ndimage.gaussian_filter(values, fwhm / np.sqrt(8 * np.log(2)) / grid.spacing)


def nifti_bytes(volume: np.ndarray, grid: Grid, compress: bool = True) -> bytes:
    """A `.nii.gz` (or `.nii`) file with a fresh header: uint8 for a boolean volume, otherwise float32."""
    values = np.asarray(volume, np.uint8 if volume.dtype == bool else np.float32).reshape(grid.shape)
    image = nibabel.Nifti1Image(values, grid.affine)
    image.set_qform(grid.affine, "aligned")
    image.header.set_xyzt_units("mm")
    return igzip.compress(image.to_bytes(), 1, mtime=0) if compress else image.to_bytes()
