"""Simulates a small study, and runs all of it."""

import logging
from contextlib import nullcontext, suppress

from distmarker.cluster import Runner
from distmarker.errors import DamagedStoreError, UserError
from distmarker.report.page import PAGE
from distmarker.settings.compute import Compute
from distmarker.settings.simulate import SimulateSettings
from distmarker.store.clashes import refuse_existing
from distmarker.store.folder import Folder, Location
from distmarker.store.record import RECORD, read_record
from distmarker.workflows.simulate import simulate, simulate_candidate
from distmarker.workflows.study import StudyResult, run_study
from distmarker.workflows.study.text import simulated_study

log = logging.getLogger("distmarker")

SIZE = {"subjects": 450, "voxels": 20_000, "modalities": 2}
"""Only the size differs from the simulator's defaults."""
_DATA, _STUDY = "data", "study.toml"
_NEW, _CANDIDATES = "new", "candidates.csv"


def demo(
    out: Location = "distmarker-demo",
    *,
    seed: int = 0,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> StudyResult:
    """Write simulated data to `out/data`, and a study file, its results and its report to `out`."""
    settings, folder = SimulateSettings(**SIZE, seed=seed), Folder.at(out)
    data = folder / _DATA
    earlier = None
    with suppress(DamagedStoreError) if overwrite else nullcontext():
        earlier = read_record(data.url, "simulation") if data.exists(RECORD) else None
        if folder.exists(RECORD):
            read_record(folder.url, "study")
    if not data.exists(RECORD) and (folder.exists(_STUDY) or folder.exists(PAGE)):
        raise UserError(f"{folder} holds a study that is no demo. Choose another folder.")
    refuse_existing(folder.address(PAGE), overwrite, inputs=())
    log.info(
        "The data are simulated: %d subjects, whose results say nothing about real patients.",
        settings.subjects,
    )
    if overwrite or not earlier or earlier["settings"] != settings.model_dump(mode="json"):
        earlier = simulate(data.url, settings, compute=compute, overwrite=overwrite)
    simulate_candidate(data / _NEW, settings, _CANDIDATES)
    if overwrite or not folder.exists(_STUDY):
        table = f"{_DATA}/{_NEW}/{_CANDIDATES}"
        folder.write(
            _STUDY, simulated_study(earlier["modalities"], seed, f"{_DATA}/", candidates=table, out=".")
        )
    return run_study(folder.address(_STUDY), compute=compute, overwrite=overwrite)
