"""Remembers what each stage of a study was made from, so that only what changed is made again."""

import logging
import platform
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import distmarker
from distmarker.errors import UserError
from distmarker.report.page import PAGE
from distmarker.store.folder import Folder, fingerprint
from distmarker.store.output import RECORD, read_record

log = logging.getLogger("distmarker")

LEDGER = "stages.json"
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "torch", "numba", "nibabel", "zarr", "dask")


def entry_name(stage: str) -> str:
    """A stage's file or folder."""
    return "cohort.zarr" if stage == "cohort" else f"{stage}.csv" if stage.endswith("-scores") else stage


def _key(inputs: Mapping[str, str], settings: object) -> str:
    return fingerprint(distmarker.__version__, inputs, settings)


class Ledger:
    """The stages in one folder of results. With `overwrite`, none is reused."""

    def __init__(self, folder: Folder, overwrite: bool) -> None:
        self.folder, self._overwrite = folder, overwrite
        self._saved: dict[str, Any] = folder.read_json(LEDGER)["stages"] if folder.exists(LEDGER) else {}
        self.states: dict[str, str] = {}
        """What this run did with each stage."""

    @property
    def stages(self) -> dict[str, Any]:
        """What each of this run's stages was made from."""
        return {stage: self._saved[stage] for stage in self.states}

    def refuse_others_files(self, stages: Iterable[str]) -> None:
        """Refuse to replace what no study wrote here."""
        if self.folder.exists(PAGE) and not self.folder.exists(RECORD):
            raise UserError(
                f"{self.folder} has a {PAGE} that no study wrote. Move it, or choose another out."
            )
        for stage in stages:
            name = entry_name(stage)
            if stage not in self._saved and self.folder.exists(name) and not self._overwrite:
                raise UserError(
                    f"{self.folder} has {name}, which no study wrote. "
                    "Choose another out, or pass --overwrite."
                )

    def _digest(self, stage: str) -> str | None:
        """A digest of a stage's result as it stands; None if any of it is gone."""
        name = entry_name(stage)
        with suppress(UserError):
            if name.endswith(".csv"):
                return fingerprint(self.folder.read(name).hex())
            record = read_record(self.folder.address(name))
            if set(record["files"]) <= set((self.folder / name).files()):
                return fingerprint(record)
        return None

    def stands(self, stage: str, inputs: Mapping[str, str], settings: object) -> bool:
        """Whether a stage's result is whole, and was made from these inputs and settings."""
        saved = self._saved.get(stage, {})
        same = not self._overwrite and saved.get("key") == _key(inputs, settings)
        return same and saved["result"] == self._digest(stage)

    def _save(self) -> None:
        self.folder.write_json(LEDGER, {"format": 1, "stages": self._saved})

    def run(
        self, stage: str, inputs: Mapping[str, str], settings: object, work: Callable[[str], object]
    ) -> str:
        """Call `work(address)` unless its result stands, and return the result's digest."""
        saved = self._saved.setdefault(stage, {})
        if self.stands(stage, inputs, settings):
            self.states[stage] = "reused"
            return saved["result"]
        log.info("Stage: %s", stage)
        self._save()  # Claims the stage's folder, so that an interrupted run may resume in it.
        work(self.folder.address(entry_name(stage)))
        # The old report no longer describes the results beside it.
        self.folder.remove(PAGE)
        self.folder.remove(RECORD)
        versions = {"distmarker": distmarker.__version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in _LIBRARIES}
        saved |= {
            "key": _key(inputs, settings),
            "result": self._digest(stage),
            "inputs": dict(inputs),
            "versions": versions,
        }
        self._save()
        self.states[stage] = "computed"
        return saved["result"]
