"""Trains a marker on a cohort's controls and cases, and stores it."""

import logging
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from distmarker.cluster import Runner, open_runner, planned_memory
from distmarker.cluster.plan import Plan
from distmarker.markers.calibration import Calibration
from distmarker.markers.covariates import Design
from distmarker.markers.split import Split
from distmarker.mkl.kernels import NAMES
from distmarker.settings.compute import Compute
from distmarker.settings.markers import TrainSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location, fingerprint
from distmarker.store.model import Model, modality_folder
from distmarker.store.output import Output, open_output
from distmarker.workflows.marker.costs import training_plan
from distmarker.workflows.marker.gram import build_gram
from distmarker.workflows.marker.mkl_training import Problem, export_support, fit_machines
from distmarker.workflows.marker.placement import is_small
from distmarker.workflows.marker.prepare import Images, Prepared, prepare, save_preparation
from distmarker.workflows.marker.rda_blocks import Holdout
from distmarker.workflows.marker.rda_learners import train_learners
from distmarker.workflows.marker.rda_pooling import pool
from distmarker.workflows.marker.scans import open_cohort
from distmarker.workflows.marker.subjects import Subjects

log = logging.getLogger("distmarker")

Fitted = tuple[np.ndarray | None, dict[str, Any], list[dict[str, Any]]]
"""Out-of-fold outputs, and what the record says of the marker and of each modality."""


@dataclass(frozen=True)
class _Inputs:
    cohort: Cohort
    subjects: Subjects
    split: Split
    design: Design
    images: dict[str, Images]

    @classmethod
    def check(cls, source: Location | Cohort, settings: TrainSettings) -> Self:
        cohort = open_cohort(source)
        subjects = Subjects.read(cohort, settings)
        images = {name: Images.read(cohort.modalities[name], settings) for name in subjects.modalities}
        return cls(cohort, subjects, *subjects.split(subjects.labelled, subjects.labelled), images)

    def plan(self, settings: TrainSettings, memory: int) -> Plan:
        return training_plan(
            self.cohort, self.subjects.modalities, self.split, settings, settings.method, memory
        )


def _fit_rda(
    runner: Runner, prepared: list[Prepared], split: Split, settings: TrainSettings, output: Output
) -> Fitted:
    holdout = Holdout.of(split, settings)
    learners = [
        train_learners(
            runner,
            each,
            split,
            holdout,
            settings,
            modality_folder(output.scratch, m),
            modality_folder(output.stage, m),
        )
        for m, each in enumerate(prepared)
    ]
    pooled = pool(runner, learners, split, holdout, settings, output.scratch / "pooling")
    for m, weights in enumerate(pooled.weights):
        modality_folder(output.stage, m).save("pooling", {"weights": weights})
    about = [
        {"ensemble": asdict(each.ensemble), "learners": len(u)}
        for each, u in zip(learners, pooled.weights, strict=True)
    ]
    return pooled.held_out, {"intercept": pooled.intercept}, about


def _fit_mkl(
    runner: Runner, prepared: list[Prepared], split: Split, settings: TrainSettings, output: Output
) -> Fitted:
    grams = [build_gram(runner, each.scans, each.shared, f"Gram matrix of {each.name}") for each in prepared]
    fit_machines(runner, {"machine": Problem(grams, split, settings)}, output.scratch)
    fitted = output.scratch.load("machine")
    support = np.flatnonzero(fitted["coefficients"])
    for m, each in enumerate(prepared):
        folders = modality_folder(output.stage, m), modality_folder(output.scratch, m) / "saved"
        export_support(runner, each.name, each.scans, split.design, support, *folders)
    kept = {key: fitted[key] for key in ("units", "weights", "scaled_weights", "offset", "c")}
    output.stage.save("machine", kept | {key: fitted[key][..., support] for key in ("coefficients", "norms")})
    about = [{"kernel_weights": dict(zip(NAMES, row.tolist(), strict=True))} for row in fitted["weights"]]
    return fitted["held_out"], {"c": float(fitted["c"]), "support": len(support)}, about


def plan_training(
    cohort: Location | Cohort, settings: TrainSettings, *, compute: Compute | None = None
) -> Plan:
    """Check the inputs, and say what `train` would cost."""
    return _Inputs.check(cohort, settings).plan(settings, planned_memory(compute))


def train(
    cohort: Location | Cohort,
    model: Location,
    settings: TrainSettings,
    *,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> Model:
    """Train a marker and write it to `model`. An interrupted run with the same inputs resumes."""
    inputs = _Inputs.check(cohort, settings)
    cohort, subjects, split = inputs.cohort, inputs.subjects, inputs.split
    run = fingerprint(cohort.fingerprint, settings, [asdict(images) for images in inputs.images.values()])
    files = [cohort, settings.reference, settings.prior]
    with (
        open_output(model, "marker", run, overwrite=overwrite, inputs=files) as output,
        open_runner(compute, small=is_small(cohort, subjects.modalities, len(split.rows))) as runner,
    ):
        inputs.plan(settings, runner.memory).check(runner)
        runner.expect(output.work.url, *([cohort.folder.url] if cohort.folder else []))
        counts = subjects.announce(settings)
        prepared = []
        for m, (name, images) in enumerate(inputs.images.items()):
            scratch = modality_folder(output.scratch, m)
            prepared.append(prepare(runner, cohort, name, images, split, settings, scratch, scratch))
            save_preparation(runner, prepared[-1], split, modality_folder(output.stage, m))
        fit = _fit_rda if settings.method == "rda" else _fit_mkl
        held_out, details, about = fit(runner, prepared, split, settings, output)
        calibration = Calibration.learn(
            held_out, [each.levels for each in prepared], split, settings.uses_levels
        )
        for each, feature in zip(prepared, calibration.levels, strict=True):
            if feature:
                log.info("The overall level of %s separates the groups, so the marker uses it.", each.name)
        trained_on = {
            "subjects": cohort.subjects[split.rows].tolist(),
            "sessions": cohort.sessions[split.rows].tolist(),
        }
        digests = {name: cohort.modalities[name].digests[split.rows].tolist() for name in subjects.modalities}
        output.stage.write_json("training.json", trained_on | {"digests": digests})
        modalities = [
            {"name": each.name, "grid": each.grid and each.grid.to_json(), "voxels": len(each.voxels), **more}
            for each, more in zip(prepared, about, strict=True)
        ]
        output.publish(
            {
                "method": settings.method,
                "settings": settings.model_dump(mode="json"),
                "cohort": cohort.fingerprint,
                "preparation": cohort.preparation,
                **counts,
                "left_out": subjects.left_out,
                "design": inputs.design.terms,
                "calibration": calibration.to_json(),
                "modalities": modalities,
                **details,
            }
        )
    return Model.open(model)
