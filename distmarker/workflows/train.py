"""Trains a marker on a cohort, and stores it."""

from distmarker.cluster import Runner, open_runner, planned_memory
from distmarker.cluster.plan import Plan
from distmarker.cohorts.labels import read_subjects
from distmarker.cohorts.sources import open_source
from distmarker.markers.fitting import fit
from distmarker.markers.method import Place, find_method
from distmarker.markers.models import save_marker
from distmarker.markers.placement import is_small
from distmarker.settings.compute import Compute
from distmarker.settings.markers import TrainSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location
from distmarker.store.model import Model
from distmarker.store.output import open_output


def plan_training(
    cohort: Location | Cohort, settings: TrainSettings, *, compute: Compute | None = None
) -> Plan:
    """Check the inputs, and say what `train` would cost."""
    method, source = find_method(settings.method)(settings), open_source(cohort, settings)
    subjects = read_subjects(source.cohort, source.modalities, settings)
    split, _ = subjects.split(subjects.labelled, subjects.labelled)
    return source.plan([method], split, planned_memory(compute), saving=True)


def train(
    cohort: Location | Cohort,
    model: Location,
    settings: TrainSettings,
    *,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> Model:
    """Train a marker and write it to `model`. An interrupted run with the same inputs resumes."""
    method, source = find_method(settings.method)(settings), open_source(cohort, settings)
    cohort = source.cohort
    subjects = read_subjects(cohort, source.modalities, settings)
    split, design = subjects.split(subjects.labelled, subjects.labelled)
    with (
        open_output(model, "marker", source.fingerprint, overwrite=overwrite, inputs=source.files) as output,
        open_runner(compute, small=is_small(cohort, source.modalities, len(split.rows))) as runner,
    ):
        source.plan([method], split, runner.memory, saving=True).check(runner)
        runner.expect(output.work.url, *([cohort.folder.url] if cohort.folder else []))
        counts = subjects.announce(settings)
        training = source.prepare(
            runner, split, Place(output.scratch, output.stage), output.scratch / "shared"
        )
        [[marker]] = fit(runner, method, [training], [source.all_modalities])
        output.publish(
            {
                "method": settings.method,
                "settings": settings.model_dump(mode="json"),
                "cohort": cohort.fingerprint,
                "preparation": cohort.preparation,
                **counts,
                "left_out": subjects.left_out,
                "design": design.terms,
                "site": subjects.site_column,
                **save_marker(runner, cohort, training, marker, output.folder),
            }
        )
    return Model.open(model)
