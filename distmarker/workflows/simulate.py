"""Writes a simulated study: scans, a mask, an atlas, the planted truth and the tables."""

from functools import partial
from itertools import count

import pandas as pd

from distmarker.cluster import Runner, open_runner
from distmarker.inputs.images import nifti_bytes
from distmarker.inputs.tables import csv_bytes
from distmarker.settings.compute import Compute
from distmarker.settings.simulate import SimulateSettings
from distmarker.simulate.brain import REGIONS, build_brain
from distmarker.simulate.scans import MODALITIES, draw_scan, planted
from distmarker.simulate.subjects import Subject, draw_subject
from distmarker.simulate.tables import clinical_rows
from distmarker.store.folder import Folder, Location, fingerprint
from distmarker.store.grid import Grid
from distmarker.store.output import open_output
from distmarker.store.record import Record
from distmarker.workflows.study.text import simulated_study

_SUBJECTS_PER_TASK = 10
_BYTES_PER_VOXEL = 150
_VOXELS_PER_THREAD = 2**14


def _modalities(settings: SimulateSettings) -> list[str]:
    return list(MODALITIES)[: settings.modalities]


def _scan_path(subject: Subject, modality: str) -> str:
    return f"scans/{subject.name}_{modality}.nii.gz"


def _write_scans(folder: Folder, settings: SimulateSettings, subjects: list[Subject]) -> None:
    brain = build_brain(settings.voxels)
    grid = Grid(brain.mask.shape, brain.affine)
    for subject in subjects:
        for name in _modalities(settings):
            folder.write(
                _scan_path(subject, name), nifti_bytes(brain.volume(draw_scan(subject, name, settings)), grid)
            )


def _write_maps(folder: Folder, settings: SimulateSettings) -> None:
    brain = build_brain(settings.voxels)
    grid = Grid(brain.mask.shape, brain.affine)
    folder.write("mask.nii.gz", nifti_bytes(brain.mask, grid))
    folder.write("atlas.nii.gz", nifti_bytes(brain.volume(brain.atlas()), grid))
    for name in _modalities(settings):
        folder.write(f"truth_{name}.nii.gz", nifti_bytes(brain.volume(planted(brain, name)), grid))


def _subject_row(one: Subject, settings: SimulateSettings) -> dict[str, object]:
    return {
        "subject": one.name,
        "diagnosis": one.diagnosis,
        "age": one.age,
        "sex": one.sex,
        "site": f"site{one.site + 1}",
    } | {name: _scan_path(one, name) for name in _modalities(settings)}


def _write_tables(folder: Folder, settings: SimulateSettings, subjects: list[Subject]) -> None:
    clinical = [clinical_rows(one, settings) for one in subjects]
    tables = {
        "subjects": [_subject_row(one, settings) for one in subjects],
        "visits": [visit for visits, _ in clinical for visit in visits],
        "regions": [volumes for _, volumes in clinical],
        "truth": [
            {"subject": one.name, "severity": round(one.severity, 4), "years_to_onset": one.years_to_onset}
            for one in subjects
        ],
        "atlas": [{"index": label, "name": name} for label, name in enumerate(REGIONS, 1)],
    }
    for name, rows in tables.items():
        folder.write(f"{name}.csv", csv_bytes(pd.DataFrame(rows)))


def simulate_candidate(folder: Folder, settings: SimulateSettings, table: str) -> None:
    """Write the scans of the first person with MCI whom the study did not include, and a `table` of them."""
    later = (draw_subject(number, settings) for number in count(settings.subjects))
    person = next(one for one in later if one.diagnosis == "MCI")
    _write_scans(folder, settings, [person])
    folder.write(table, csv_bytes(pd.DataFrame([_subject_row(person, settings)])))


def simulate(
    out: Location,
    settings: SimulateSettings | None = None,
    *,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> Record:
    """Write a study to the folder `out`, and return its record."""
    settings = settings or SimulateSettings()
    subjects = [draw_subject(number, settings) for number in range(settings.subjects)]
    tasks = {
        f"scans-{first}": subjects[first : first + _SUBJECTS_PER_TASK]
        for first in range(0, len(subjects), _SUBJECTS_PER_TASK)
    }
    # Threads serve at any size: drawing and compressing both release the interpreter's lock.
    run = fingerprint("simulate", settings)
    with (
        open_output(out, "simulation", run, overwrite=overwrite, inputs=()) as output,
        open_runner(compute, small=True, threads=1 + settings.voxels // _VOXELS_PER_THREAD) as runner,
    ):
        runner.require("Simulating", _BYTES_PER_VOXEL * settings.voxels)
        runner.expect(output.work.url)
        _write_maps(output.stage, settings)
        runner.save(
            partial(_write_scans, output.stage, settings), tasks, output.scratch, label="Writing scans"
        )
        _write_tables(output.stage, settings, subjects)
        study = simulated_study(_modalities(settings), settings.seed, untidy=settings.untidy)
        output.stage.write("study.toml", study)
        return output.publish(
            {"settings": settings.model_dump(mode="json"), "modalities": _modalities(settings)}
        )
