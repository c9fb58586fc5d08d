"""`onset fit`: search for a kernel, assess the search on held-out subjects, and save the model."""

import logging

from distmarker.cluster import Runner
from distmarker.cluster.plan import Plan
from distmarker.inputs.onset.training_table import read_training
from distmarker.inputs.tables import TableSource, read_table
from distmarker.onset.assessment.held_out import assess
from distmarker.onset.assessment.survival import assessed_horizons
from distmarker.onset.learn import held_out_folds, learn_and_assess
from distmarker.onset.prediction import Predictor
from distmarker.settings.compute import Compute
from distmarker.settings.onset import OnsetSettings
from distmarker.store.folder import Location, fingerprint
from distmarker.store.onset import KIND, StoredOnset, write_model
from distmarker.store.output import open_output
from distmarker.workflows.onset.results import held_out_table, write_results
from distmarker.workflows.onset.tasks import plan, run_job

log = logging.getLogger("distmarker")


def plan_onset(table: TableSource, settings: OnsetSettings) -> Plan:
    """What `fit_onset` would cost. The table is checked, and nothing is fitted."""
    return plan(read_training(read_table(table), settings).data, settings, settings.searches)


def fit_onset(
    table: TableSource,
    out: Location,
    settings: OnsetSettings,
    *,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> StoredOnset:
    """Fit a model to `table` and write it to the folder `out`. An interrupted call resumes."""
    source, table, settings = table, read_table(table), settings.resolved()
    training = read_training(table, settings)
    data, fold_of = training.data, held_out_folds(training.data, settings, settings.folds)
    horizons = assessed_horizons(data.y, settings.risk_at) if settings.event else []
    run = fingerprint(table.fingerprint, settings)
    with open_output(out, KIND, run, overwrite=overwrite, inputs=[source]) as output:
        learned, folds = run_job(
            lambda device: learn_and_assess(data, settings, fold_of, horizons, device),
            data,
            plan(data, settings, settings.searches),
            compute,
            output,
        )
        fold_models = [fold.model for fold in folds if settings.selection == "cv"]
        predictor = Predictor(learned.model, fold_models, fold_of, training.ids(training.places))
        write_model(output.stage, predictor, data)
        assessment = assess(data, fold_of, folds, horizons, settings.seed)
        details = {
            "settings": settings.model_dump(mode="json"),
            "inputs": {"table": table.fingerprint},
            **training.facts,
            **learned.summary(),
            "simulated": output.simulated,
            "horizons": horizons,
            "held_out_rows": len(assessment.predictions),
            "comparison": assessment.tables["comparison"].to_dict("records"),
            "verdict": assessment.verdict,
        }
        held_out = held_out_table(training, predictor, assessment.predictions, horizons)
        write_results(output.stage, learned.tables() | assessment.tables | {"held_out": held_out}, details)
        output.publish(details)
    if learned.tree.stopped == "time budget":
        log.warning("The time budget ended the search early.")
    return StoredOnset.open(out)
