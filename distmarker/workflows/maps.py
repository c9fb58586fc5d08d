"""Maps of τ, and of where a marker draws its evidence: activation patterns (Haufe et al. 2014)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from distmarker.cluster import Runner, open_runner
from distmarker.errors import UserError, listing, unknown
from distmarker.inputs.images import nifti_bytes
from distmarker.markers import patterns
from distmarker.report.brain_figures import brain_figure
from distmarker.report.figures import png_bytes
from distmarker.settings.compute import Compute
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Arrays, Location, fingerprint
from distmarker.store.matrix import SLAB
from distmarker.store.model import Model
from distmarker.store.output import open_output
from distmarker.store.record import Record
from distmarker.workflows.marker.scans import Scans, slabs
from distmarker.workflows.score import Matched

_LEAST_SCANS = 10


def _place(matched: Matched, subject: str, session: str | None) -> int:
    """A subject's place among the scored rows."""
    subjects, sessions = matched.cohort.subjects[matched.rows], matched.cohort.sessions[matched.rows]
    if subject not in matched.cohort.subjects:
        raise unknown("subject", subject, matched.cohort.subjects, "The cohort")
    if subject not in subjects:
        raise UserError(
            f"{subject} has no map: it is outside --where, or lacks a scan or covariate that the model needs."
        )
    places = np.flatnonzero((subjects == subject) & (session is None or sessions == session))
    if len(places) != 1:
        known = listing(map(repr, sessions[subjects == subject]))
        raise UserError(f"Name one session of {subject} with --session: {known}.")
    return int(places[0])


def _maps(design: np.ndarray, evidence: np.ndarray, place: int | None, scans: Scans) -> Arrays:
    scan = None if place is None else (scans.take(slice(place, place + 1)).read(), design[place : place + 1])
    return patterns.activation(scans.batches, design, evidence, scan)


def maps(
    model: Location | Model,
    cohort: Location | Cohort,
    out: Location,
    *,
    subject: str | None = None,
    session: str | None = None,
    where: Sequence[str] = (),
    missing: Sequence[str] = (),
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> Record:
    """Write `<modality>_<map>.nii.gz` and `.png` to `out`, and return its record.

    The maps are `pattern`, `mean`, `tau` for an rDA, and `subject` if one is named. They are measured across
    the scans that meet `where`. `missing` adds to the model's codes for missing values.
    """
    if session is not None and subject is None:
        raise UserError("--session picks one scan of a subject; name the subject with --subject.")
    matched = Matched.of(model, cohort, where=where, missing=missing)
    model, place = matched.model, None if subject is None else _place(matched, subject, session)
    if not all(model.grids.values()):
        raise UserError(f"{model.folder} was trained on plain arrays, which have no place in a brain.")
    if len(matched.rows) < (least := max(_LEAST_SCANS, 2 * matched.design.shape[1])):
        raise UserError(
            f"A pattern is measured across scans, and needs {least}; the cohort has {len(matched.rows)}."
        )
    run = fingerprint(
        model.record["fingerprint"], matched.cohort.fingerprint, place, matched.rows, matched.design
    )
    written: dict[str, dict[str, str]] = {}
    with (
        open_output(out, "maps", run, overwrite=overwrite, inputs=[model, matched.cohort]) as output,
        open_runner(compute, small=matched.small) as runner,
    ):
        scored = matched.score(runner)
        for number, (name, grid) in enumerate(model.grids.items()):
            assert grid is not None
            scans, voxels = matched.scans[number], model.voxels(name)
            if model.record["settings"]["scaling"] != "none":
                divisors = scored.levels[number]
                # Where the marker uses the level, the level is part of what it sees.
                used = model.record["calibration"]["levels"][number]
                scans = scans if used else replace(scans, divisors=divisors)
            tasks = [scans.slab(slab) for slab in slabs(scans.width, 2 * SLAB)]
            parts = list(
                runner.map(
                    partial(_maps, matched.design, -scored.logits, place), tasks, label=f"Mapping {name}"
                )
            )
            found = {kind: np.concatenate([part[kind] for part in parts]) for kind in parts[0]}
            if model.record["method"] == "rda":
                found["tau"] = model.modality(name).load("blocks", "tau")["tau"]
            volumes = {kind: np.zeros(grid.shape, np.float32) for kind in found}
            for kind, values in found.items():
                volumes[kind].flat[voxels] = values
            stem = re.sub(r"[^\w-]", "_", name) + ("" if re.fullmatch(r"[\w-]+", name) else f"-{number}")
            written[name] = {kind: f"{stem}_{kind}" for kind in volumes}
            for kind, volume in volumes.items():
                output.stage.write(f"{stem}_{kind}.nii.gz", nifti_bytes(volume, grid))
                if kind != "mean":
                    figure = brain_figure(
                        volume, volumes["mean"], grid, kind, f"{model.record['method']}, {name}"
                    )
                    output.stage.write(f"{stem}_{kind}.png", png_bytes(figure))
        sources = {"model": model.record["fingerprint"], "cohort": matched.cohort.fingerprint}
        return output.publish(
            {
                "method": model.record["method"],
                **sources,
                "where": list(where),
                "scans": len(matched.rows),
                "maps": written,
            }
        )
