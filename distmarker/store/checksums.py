"""The checksums that tie a file to its name, and a JSON document to its own content."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import google_crc32c
import numpy as np

SEAL = "seal"
"""The first key of a sealed document: the SHA-256 of every byte after that key's line."""


def chunk_ending(content: np.ndarray) -> bytes:
    """The four bytes that Zarr's CRC-32C codec puts after a chunk's content, which is given as uint8."""
    return google_crc32c.value(content).to_bytes(4, "little")


def chunk_checksum(size: int, ending: bytes) -> str:
    """The `checksum` of a sound chunk of `size` bytes in all, without another pass over it."""
    return f"{size}:{int.from_bytes(ending, 'little'):08x}"


def checksum(*parts: bytes | memoryview) -> str:
    """The size and CRC-32C of the file that consists of these parts.

    Every file that ends in its own CRC has the same CRC, so such a file is known by that ending instead.
    """
    content = np.frombuffer(b"".join(parts), np.uint8)
    crc, ending = google_crc32c.value(content[:-4]), content[-4:].tobytes()
    if crc.to_bytes(4, "little") != ending:
        crc = google_crc32c.extend(crc, ending)
    return f"{len(content)}:{crc:08x}"


def _opening(rest: bytes) -> bytes:
    return f'{{\n "{SEAL}": "{hashlib.sha256(rest).hexdigest()}",\n'.encode()


def sealed(document: Mapping[str, Any]) -> bytes:
    """A document as JSON that shows any later change."""
    unsealed = {key: value for key, value in document.items() if key != SEAL}
    rest = json.dumps(unsealed, indent=1).encode().removeprefix(b"{\n")
    return _opening(rest) + rest


def is_sealed(content: bytes) -> bool:
    """Whether these are, byte for byte, what `sealed` returned."""
    return content.startswith(_opening(content.split(b"\n", 2)[-1]))
