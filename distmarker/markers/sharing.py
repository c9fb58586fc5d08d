"""Copies what scoring needs of a model, and nothing of the subjects that it was trained on.

Only what is listed, here or by the method, is copied. So whatever a model comes to store stays behind.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from distmarker.errors import UserError
from distmarker.markers.method import METHODS, Shareable, find_method
from distmarker.store.folder import Folder
from distmarker.store.model import Model
from distmarker.store.record import Record

_RECORD = ("method", "version", "preparation", "design", "calibration", "fused", "site")
_SETTINGS = ("scaling", "missing", "label", "control", "case", "target")
_MODALITY = ("name", "grid", "voxels", "kind", "triangle", "named", "harmonised")
_FILES = ("mask.npz", "typical.npz", "standardise.npz", "features.json", "sites/*")


def cannot_share(what: str) -> UserError:
    """The refusal of a model, which `what` describes, with the methods that can be locked."""
    able = " or ".join(f"--method {name}" for name in METHODS if find_method(name).shareable)
    return UserError(
        f"{what} cannot score without its training subjects' scans or rows, and a locked rule is sent to "
        f"other sites. Train with {able}, then score and enrich again."
    )


def shareable(method: str, what: str) -> Shareable:
    """What a method can share, or the refusal of `what`."""
    if (allowed := find_method(method).shareable) is None:
        raise cannot_share(f"{what} is of the method {method}, which")
    return allowed


def _only(saved: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: saved[key] for key in keys if key in saved}


def share_model(model: Model, folder: Folder) -> Record:
    """Copy the files to `folder`, and return the record with which they are a `Model` that scores alike."""
    record, allowed = model.record, shareable(model.record["method"], f"The model {model.folder}")
    patterns = [f"modality-*/{pattern}" for pattern in (*_FILES, *allowed.files)]
    for name in record["files"]:
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            folder.write(name, model.folder.read(name))
    return _only(record, (*_RECORD, *allowed.details)) | {
        "settings": _only(record["settings"], _SETTINGS),
        "modalities": [_only(entry, (*_MODALITY, *allowed.details)) for entry in record["modalities"]],
    }
