"""Opens an image file with nibabel, from a path or URL, reading no more than its header accounts for."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from nibabel.filename_parser import splitext_addext

from distmarker.errors import UserError
from distmarker.store.folder import Folder, file_system

MAX_VOXELS = 2**27
"""512×512×512, or a whole head at 0.4 mm."""
MAX_EXTRA_BYTES = 64 * 2**20
"""What a file may hold besides its voxels."""

_FORMATS: tuple[Any, ...] = (
    nibabel.Nifti1Image,
    nibabel.Nifti2Image,
    nibabel.Nifti1Pair,
    nibabel.Nifti2Pair,
    nibabel.Spm2AnalyzeImage,
    nibabel.MGHImage,
    nibabel.Minc1Image,
)
SUFFIXES = (".nii", ".nii.gz", ".img", ".img.gz", ".hdr", ".hdr.gz", ".mgz", ".mgh", ".mnc")
_GOOD_RAS_FLAG = slice(28, 30)
_EXCESS = f"holds more than the limit of {MAX_EXTRA_BYTES >> 20} MiB besides its voxels"


class ImageError(UserError):
    """One image cannot be used."""


class _Refusal(Exception):
    """The reason alone; `open_image` adds the file's name."""


class _Rationed(io.RawIOBase):
    """A stream that refuses the outsized reads and seeks that a false header asks for."""

    def __init__(self, stream: Any) -> None:
        self.stream, self._left = stream, MAX_EXTRA_BYTES

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > self._left:
            raise _Refusal(_EXCESS)
        content = self.stream.read(self._left + 1 if size is None or size < 0 else size)
        self._left -= len(content) + 256  # Each read has a price, which ends a run of tiny extensions.
        if self._left < 0:
            raise _Refusal(_EXCESS)
        return content

    def seek(self, offset: int, whence: int = 0) -> int:
        if offset > 8 * MAX_VOXELS + MAX_EXTRA_BYTES:
            raise _Refusal(f"claims more than the limit of {MAX_VOXELS:,} voxels")
        return self.stream.seek(int(offset), whence)

    def tell(self) -> int:
        return self.stream.tell()


def _stream(url: str, stack: ExitStack) -> _Rationed:
    if "://" in url:
        fs, path = file_system(url)
        # A small block keeps a look at a remote header from fetching the whole file.
        stream = stack.enter_context(fs.open(path, "rb", block_size=2**20))
    else:
        stream = stack.enter_context(open(url, "rb"))  # noqa: SIM115
    if url.lower().endswith((".gz", ".mgz")):
        stream = stack.enter_context(igzip.IGzipFile(fileobj=stream, mode="rb"))
    return _Rationed(stream)


def parts(url: str) -> list[str]:
    """The files of an image: itself, or the header and the voxels of a pair."""
    if not url.lower().removesuffix(".gz").endswith((".hdr", ".img")):
        return [url]
    folder, name = Folder.beside(url)
    files = nibabel.Nifti1Pair.filespec_to_file_map(name)
    return [folder.address(str(files[part].filename)) for part in ("header", "image")]


def _load(url: str, stack: ExitStack) -> Any:
    root, extension, _ = splitext_addext(url.rsplit("/", 1)[-1])
    candidates = [kind for kind in _FORMATS if extension.lower() in kind.valid_exts]
    if not candidates:
        raise _Refusal(f"is not named as an image ({', '.join(SUFFIXES)})")
    streams = [_stream(part, stack) for part in parts(url)]
    start = streams[0].read(540)
    if not start:
        raise _Refusal("is an empty file")
    streams[0].seek(0)
    for kind in candidates:
        if kind is nibabel.MGHImage or kind.header_class.may_contain_header(start):
            files: dict[str, Any] = {"header": streams[0], "image": streams[-1]}
            if kind is nibabel.Spm2AnalyzeImage:
                folder, name = Folder.beside(url)[0], f"{root}.mat"
                files["mat"] = _stream(folder.address(name), stack) if folder.exists(name) else io.BytesIO()
            image = kind.from_file_map(kind.make_file_map(files), mmap=False)
            if kind is nibabel.MGHImage:  # nibabel sets the flag as it loads, so ask the file itself.
                image.extra["goodRASFlag"] = any(start[_GOOD_RAS_FLAG])
            return image
    raise _Refusal("has no valid header (NIfTI, Analyze, MGH or MINC-1): it is truncated or of another kind")


@lru_cache(maxsize=16)  # Registered scans share one.
def _is_degenerate(affine: tuple[float, ...]) -> bool:
    return not np.isfinite(affine).all() or np.linalg.matrix_rank(np.reshape(affine, (4, 4))[:3, :3]) < 3


def _check(image: Any) -> None:
    shape = tuple(int(size) for size in image.shape)
    shown = "×".join(map(str, shape))
    if len(shape) < 3 or min(shape) < 1:
        raise _Refusal(f"has shape {shown}; expected a 3D volume")
    if math.prod(shape[3:]) > 1:
        raise _Refusal(
            f"is a {len(shape)}D series of {math.prod(shape[3:])} volumes ({shown}); expected one 3D volume. "
            "Average the frames, or pick one"
        )
    if math.prod(shape) > MAX_VOXELS:
        raise _Refusal(f"claims {shown} voxels, more than the limit of {MAX_VOXELS:,}")
    if image.get_data_dtype().kind not in "iuf":
        raise _Refusal("holds complex or colour values; expected one real number per voxel")
    if _is_degenerate(tuple(image.affine.ravel().tolist())):
        raise _Refusal("has a degenerate affine, so its voxels have no place in space")
    if getattr(image.dataobj, "offset", 0) > MAX_EXTRA_BYTES:
        raise _Refusal(_EXCESS)


@contextmanager
def open_image(url: str) -> Iterator[Any]:
    """Yield a 3D nibabel image whose voxels are not yet read. A fault of the file is an `ImageError`."""
    try:
        with ExitStack() as stack:
            image = _load(url, stack)
            _check(image)
            yield image
    except _Refusal as reason:
        raise ImageError(f"{url} {reason}.") from None
    except FileNotFoundError as error:
        absent = os.path.basename(error.filename or url)
        state = "does not exist" if url.endswith(absent) else f"lacks its other half, {absent}"
        raise ImageError(f"{url} {state}.") from None
    except EOFError:
        raise ImageError(f"{url} is truncated. Copy it again.") from None
    except (UserError, MemoryError):
        raise
    except Exception as error:  # nibabel, scipy and the inflater each have their own kinds.
        raise ImageError(f"{url} cannot be read: {error}.") from error


def read_voxels(image: Any, buffer: np.ndarray | None) -> np.ndarray:
    """An open image's scaled values as float32, in the file's own axis order, in `buffer` if they fit."""
    proxy, shape = image.dataobj, tuple(int(size) for size in image.shape[:3])
    if not isinstance(proxy, nibabel.arrayproxy.ArrayProxy):
        return np.asarray(proxy).astype(np.float32).reshape(shape)
    file = image.file_map["image"].fileobj
    file.seek(proxy.offset)
    size = math.prod(shape)
    values = buffer[:size] if buffer is not None and len(buffer) >= size else np.empty(size, np.float32)
    slope, intercept = float(proxy.slope), float(proxy.inter)
    direct = proxy.dtype == values.dtype and (slope, intercept) == (1, 0)
    # Pieces that fit the cache spare nibabel's whole-image copies, which cost as much as inflating.
    raw = np.empty(min(2**16, size), proxy.dtype)
    # Small integers times a float32 slope round alike in either precision.
    single = raw.itemsize <= 2 and not intercept and float(np.float32(slope)) == slope
    double = np.empty(len(raw))
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, size, len(raw)):
            out = values[start : start + len(raw)]
            piece = out if direct else raw[: len(out)]
            if file.stream.readinto(piece.view(np.uint8).data) < piece.nbytes:
                raise EOFError
            if single:
                np.multiply(piece, np.float32(slope), out=out)
            elif not direct:
                scaled = double[: len(out)]
                scaled[:] = piece
                scaled *= slope
                scaled += intercept
                out[:] = scaled
    # Reaching the end checks gzip's CRC.
    while file.read(2**16):
        pass
    return values.reshape(shape, order="F")
