"""A stored cohort: one row per scan, and for each modality an array of scans by voxels."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing, unknown
from distmarker.store.features import Features, matched_values
from distmarker.store.folder import Arrays, Folder, Location
from distmarker.store.grid import Grid
from distmarker.store.matrix import Matrix, Voxels
from distmarker.store.record import RECORD
from distmarker.store.result import open_result

QUALITY = {
    "level": "Mean absolute value of the stored voxels that are not 0",
    "missing": "Share of the stored voxels that are 0, NaN or infinite in the scan",
    "not_finite": "Stored voxels that were NaN or infinite, and are stored as 0",
    "correlation": "Correlation with the cohort's mean scan",
    "displacement": "Distance in mm of the scan's outline from the cohort's; NaN if that says nothing",
    "roughness": "Fine detail relative to the scan's typical value, which smoothing lowers",
    "flags": "Why the scan stands out, joined by '; '",
}
"""The columns of `Modality.quality`. Format 1 has no displacement or roughness."""


@dataclass(frozen=True, eq=False)
class Modality:
    """One kind of scan, or one set of features. Arrays have one entry per cohort row, except `voxels`."""

    grid: Grid | None
    voxels: np.ndarray
    """Each stored column's flat index in the grid. Unique, and ascending until an append adds some."""
    present: np.ndarray
    masked: bool
    """Whether a mask fixed the voxels. If not, any voxel that is not stored is 0 in every scan."""
    digests: np.ndarray
    """A digest of each scan as read, the same under any mask or axis order; "" where absent."""
    values: Voxels
    """NaN in absent rows. Scans are finite in the others, and features are NaN where they have a gap."""
    originals: np.ndarray | None = None
    """The first row that holds the same scan, even if saved again at another scale or precision."""
    quality: pd.DataFrame | None = None
    stamps: np.ndarray | None = None
    """A digest of each file's address, size and time, which tells an append that it is unchanged.

    For features, a digest of each row's values.
    """
    roughness: np.ndarray | None = None
    """Each scan's fine detail, with NaN where it is unknown; None if it was never measured."""
    features: Features | None = None
    """What each column holds, if the modality is no scan. It then has no grid and no quality."""
    source: dict[str, Any] | None = None
    """For features from the subject table, the `columns` and `missing` codes that an append reads again."""

    def describe(self) -> dict[str, Any]:
        """A summary in plain values."""
        absent = int((~self.present).sum())
        if self.features:
            sources = list(dict.fromkeys(self.features.sources))
            return {
                "rows": int(self.present.sum()),
                "absent": absent,
                "features": len(sources),
                "names": listing(sources, 3 if self.features.array_width else 100),
                "categories": list(dict.fromkeys(filter(None, self.features.categories))),
            }
        return {
            "scans": int(self.present.sum()),
            "absent": absent,
            "voxels": len(self.voxels),
            "kept": "mask" if self.masked else "foreground",
            "grid": self.grid and str(self.grid),
        }


def _open_modality(folder: Folder, entry: dict[str, Any], voxels: np.ndarray) -> Modality:
    digests, quality = np.array(entry["digests"], object), entry["quality"]
    return Modality(
        entry["grid"] and Grid.from_json(entry["grid"]),
        voxels,
        digests != "",
        entry["masked"],
        digests,
        Matrix(folder / entry["array"], (len(digests), len(voxels)), tuple(entry["chunks"])),
        np.array(entry["originals"], np.int64),
        quality and pd.DataFrame(quality),
        np.array(entry["stamps"], object),
        np.array(quality["roughness"], float) if quality and "roughness" in quality else None,
        Features.from_json(entry["features"]) if entry.get("features") else None,
        entry.get("source"),
    )


@dataclass(frozen=True, eq=False)
class Cohort:
    """Scans, keyed by subject and session, and their subject table."""

    folder: Folder | None
    fingerprint: str
    """A digest of the rows, the table, the scans and their preparation."""
    subjects: np.ndarray
    sessions: np.ndarray
    table: pd.DataFrame
    modalities: dict[str, Modality]
    preparation: dict[str, Any]
    id_column: str = ""
    session_column: str = ""
    excluded: list[dict[str, str]] = field(default_factory=list)
    """The subject, session, modality and reason of each scan that was left out."""
    unmatched: dict[str, list[str]] = field(default_factory=dict)
    """The `rows` and `files` that the last ingest could not join."""
    index: str = ""
    """The folder, within the cohort, of this version's rows."""

    @classmethod
    def open(cls, path: Location) -> Self:
        """Open a cohort, reading no voxels."""
        _refuse_raw_input(path)
        folder, record = open_result(path, "cohort")
        arrays = (folder / record["index"]).load("rows")
        saved = json.loads(arrays["json"].tobytes())
        modalities = {
            entry["name"]: _open_modality(folder, entry, arrays[f"voxels-{number}"].astype(np.int64))
            for number, entry in enumerate(saved["modalities"])
        }
        return cls(
            folder,
            record["content"],
            np.array(saved["subjects"], object),
            np.array(saved["sessions"], object),
            pd.DataFrame(saved["table"], dtype=object),
            modalities,
            record["preparation"],
            saved["id_column"],
            saved["session_column"],
            saved["excluded"],
            saved["unmatched"],
            record["index"],
        )

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, and the voxels of all modalities."""
        return len(self), sum(len(modality.voxels) for modality in self.modalities.values())

    def __getitem__(self, rows: Any) -> "Cohort":
        """A view of some rows, which lets scikit-learn split a cohort as it does an array."""
        from distmarker.store.cohort_rows import cohort_rows

        return cohort_rows(self, rows)

    def modality(self, name: str) -> Modality:
        """The modality of this name in any letter case, or an error with the near matches."""
        for known, modality in self.modalities.items():
            if known.casefold() == name.casefold():
                return modality
        raise unknown("modality", name, self.modalities, str(self.folder or "The cohort"))

    def with_features(self, name: str, wanted: Features) -> Modality:
        """A modality with exactly the columns that a model learned from, matched by name."""
        modality = self.modality(name)
        if modality.features is None:
            raise UserError(f"The model has features in {name!r}. Ingest them with --features {name}=...")
        values = matched_values(name, modality.values, modality.features, wanted)
        return replace(modality, voxels=np.arange(len(wanted)), values=values, features=wanted)

    def label(self, row: int) -> str:
        """A row's name in messages."""
        return scan_label(self.subjects[row], self.sessions[row])

    def previews(self, name: str) -> Arrays:
        """What quality control keeps of one modality's scans.

        `samples` (rows, k) holds the values in `columns` (k,), and `thumbnails` (rows, 3, size, size)
        the uint8 sagittal, coronal and axial slices through the middle of the grid.
        """
        assert self.folder is not None
        return (self.folder / self.index).load(f"previews-{list(self.modalities).index(name)}")

    def outliers(self) -> list[dict[str, str]]:
        """The subject, session, modality and flags of each scan that quality control picked out."""
        return [
            {"subject": self.subjects[row], "session": self.sessions[row], "modality": name, "flags": flags}
            for name, modality in self.modalities.items()
            if modality.quality is not None
            for row, flags in enumerate(modality.quality["flags"])
            if flags
        ]

    def describe(self) -> dict[str, Any]:
        """A summary in plain values."""
        return {
            "kind": "cohort",
            "path": self.folder and self.folder.url,
            "rows": len(self),
            "subjects": len(set(self.subjects)),
            "columns": list(self.table.columns),
            "preparation": self.preparation,
            "modalities": {name: modality.describe() for name, modality in self.modalities.items()},
            "outliers": self.outliers(),
            "excluded": self.excluded,
            "unmatched": self.unmatched,
        }


def _refuse_raw_input(path: Location) -> None:
    """Say what to run first to someone who passes a table or a scan where a cohort belongs."""
    folder, name = Folder.beside(path)
    kind = re.search(r"\.(?:(csv|tsv|txt|xls[xm])|(npy)|nii|img|hdr|mg[hz]|mnc)(\.gz)?$", name, re.IGNORECASE)
    if not kind or (folder / name).exists(RECORD):
        return
    if kind[1]:
        what, first = "a table", f"`distmarker ingest {path} COHORT` with --image or --features"
    elif kind[2]:
        what, first = "an array", f"`distmarker ingest TABLE COHORT --features NAME={path}`"
    else:
        what, first = "a scan", "`distmarker ingest TABLE COHORT --image COLUMN` on a table of IDs and paths"
    raise UserError(
        f"{path} is {what}, and this command takes a cohort. First run {first}; "
        "add `--like MODEL` for scans that a model is to score. Then pass COHORT here."
    )


def scan_label(subject: str, session: str) -> str:
    """A scan's name in messages."""
    return f"{subject} (session {session})" if session else subject


def in_words(preparation: dict[str, Any]) -> str:
    """How scans were prepared, for messages."""
    smoothed = f"smoothed by {preparation['smooth']:g} mm" if "smooth" in preparation else "not smoothed"
    return f"{smoothed} and {'resampled' if 'resample' in preparation else 'not resampled'}"
