"""Remembers what each stage of a study was made from, so that only what changed is made again."""

import logging
import platform
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.metadata import version

import distmarker
from distmarker.errors import DamagedStoreError, UserError, listing
from distmarker.report.page import PAGE
from distmarker.store.checksums import SEAL
from distmarker.store.clashes import Inputs, refuse_inputs
from distmarker.store.folder import Folder, fingerprint
from distmarker.store.record import FORMAT, RECORD, Record, mark_damaged, read_record
from distmarker.store.study import LEDGER, Stages, read_ledger, stage_digest, stage_files, write_ledger
from distmarker.store.study import entry_name as entry_name
from distmarker.store.verify import damaged_files, listed_files

log = logging.getLogger("distmarker")

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "torch", "numba", "nibabel", "zarr", "dask")


def _key(inputs: Mapping[str, str], settings: object) -> str:
    return fingerprint(distmarker.__version__, FORMAT, inputs, settings)


class Ledger:
    """The stages in one folder of results. With `overwrite`, none is reused."""

    def __init__(self, folder: Folder, overwrite: bool) -> None:
        self.folder, self._overwrite = folder, overwrite
        self._saved = self._read()
        self.states: dict[str, str] = {}
        """What this run did with each stage."""

    def _not_ours(self, name: str) -> UserError:
        return UserError(f"{self.folder} has a {name} that no study wrote. Move it, or choose another out.")

    def _record(self) -> Record | None:
        with suppress(DamagedStoreError):
            return read_record(self.folder.url) if self.folder.exists(RECORD) else None
        return None

    def _read(self) -> Stages:
        """The ledger's stages, mended from the finished study's record, which repeats them."""
        saved, record = read_ledger(self.folder), self._record()
        if record:
            if (mended := (saved or {}) | record["stages"]) != saved:
                write_ledger(self.folder, mended)
            return mended
        if saved is None and self.folder.exists(LEDGER):
            if SEAL.encode() not in self.folder.read(LEDGER)[:16]:
                raise self._not_ours(LEDGER)
            if not self._overwrite:
                raise UserError(f"{self.folder.address(LEDGER)} is damaged. Pass --overwrite to start again.")
        elif saved is None and self.folder.exists(RECORD):
            raise self._not_ours(RECORD)
        return saved or {}

    @property
    def stages(self) -> Stages:
        """What each of this run's stages was made from."""
        return {stage: self._saved[stage] for stage in self.states}

    def refuse_others_files(self, stages: Iterable[str]) -> None:
        """Refuse to replace what no study wrote here."""
        if self.folder.exists(PAGE) and not self.folder.exists(RECORD):
            raise self._not_ours(PAGE)
        for stage in stages:
            name = entry_name(stage)
            if stage not in self._saved and self.folder.exists(name) and not self._overwrite:
                raise UserError(
                    f"{self.folder} has {name}, which no study wrote. "
                    "Choose another out, or pass --overwrite."
                )

    def refuse_inputs(self, stages: Iterable[str], inputs: Inputs) -> None:
        """Refuse to replace any of the study's inputs. They may lie in its folder, beside the stages."""
        inputs = list(inputs)
        for name in (PAGE, LEDGER, RECORD, *map(entry_name, stages)):
            refuse_inputs(self.folder.address(name), inputs)

    def stands(self, stage: str, inputs: Mapping[str, str], settings: object) -> bool:
        """Whether a stage's result was made from these inputs and settings, and every byte is as it was."""
        saved = self._saved.get(stage, {})
        if self._overwrite or saved.get("key") != _key(inputs, settings):
            return False
        if saved["result"] != stage_digest(self.folder, stage):
            return False
        if damaged := damaged_files(self.folder, stage_files(self.folder, stage)):
            log.warning("Missing, truncated or altered, and so made again: %s.", listing(damaged))
        return not damaged

    def report_stands(self, shown: str) -> bool:
        """Whether the report is whole, and shows what has this fingerprint."""
        record = self._record()
        if not record or record.get("report_fingerprint") != shown:
            return False
        return not damaged_files(self.folder, listed_files(self.folder, record))

    def discard(self, *stages: str) -> None:
        """Remove what earlier runs made of stages that now have no result."""
        for stage in self._saved.keys() & stages:
            self.folder.remove(entry_name(stage))

    def run(
        self, stage: str, inputs: Mapping[str, str], settings: object, work: Callable[[str], object]
    ) -> str:
        """Call `work(address)` unless its result stands, and return the result's digest."""
        saved, name = self._saved.setdefault(stage, {}), entry_name(stage)
        if self.stands(stage, inputs, settings):
            self.states[stage] = "reused"
            return saved["result"]
        log.info("Stage: %s", stage)
        if saved and not name.endswith(".csv"):
            mark_damaged(self.folder / name)
        write_ledger(self.folder, self._saved)  # Claims the stage's folder, for an interrupted run to resume.
        work(self.folder.address(name))
        # The old report no longer describes the results beside it.
        self.folder.remove(PAGE)
        self.folder.remove(RECORD)
        versions = {"distmarker": distmarker.__version__, "python": platform.python_version()}
        versions |= {library: version(library) for library in _LIBRARIES}
        saved |= {
            "key": _key(inputs, settings),
            "result": stage_digest(self.folder, stage),
            "inputs": dict(inputs),
            "versions": versions,
        }
        write_ledger(self.folder, self._saved)
        self.states[stage] = "computed"
        return saved["result"]
