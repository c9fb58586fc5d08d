"""`onset fit`: search for a kernel, assess the search on held-out subjects, and save the model."""

import logging

from distmarker.cluster import Runner, open_runner
from distmarker.cluster.plan import Plan
from distmarker.inputs.tables import TableSource, csv_bytes, read_table
from distmarker.onset.comparison import verdict
from distmarker.onset.learn import held_out_folds, learn_and_assess
from distmarker.onset.tasks import drive
from distmarker.report.figures import png_bytes
from distmarker.report.onset import onset_part
from distmarker.report.page import PAGE, page
from distmarker.settings.compute import Compute
from distmarker.settings.onset import OnsetSettings
from distmarker.store.folder import Location, fingerprint
from distmarker.store.onset import KIND, StoredOnset, write_model
from distmarker.store.output import open_output
from distmarker.workflows.onset.results import held_out_tables, model_tables
from distmarker.workflows.onset.tasks import is_small, plan, saving_mapper, useful_threads
from distmarker.workflows.onset.training_table import Training, read_training

log = logging.getLogger("distmarker")


def _plan(training: Training, settings: OnsetSettings) -> Plan:
    split = settings.resolved().selection == "split"
    return plan(training.data, settings, 1 if split else settings.folds + 1)


def plan_onset(table: TableSource, settings: OnsetSettings) -> Plan:
    """What `fit_onset` would cost. The table is checked, and nothing is fitted."""
    return _plan(read_training(read_table(table), settings), settings)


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
    run = fingerprint(table.fingerprint, settings)
    with open_output(out, KIND, run, overwrite=overwrite, inputs=[source]) as output:
        with open_runner(compute, small=is_small(data), threads=useful_threads(data)) as runner:
            _plan(training, settings).check(runner)
            runner.expect(output.work.url)
            job = learn_and_assess(data, settings, fold_of)
            learned, folds = drive(job, saving_mapper(runner, output.scratch))
        tables = model_tables(learned) | held_out_tables(training, fold_of, folds, settings.seed)
        write_model(output.stage, learned.model, training.ids)
        for name, frame in tables.items():
            output.stage.write(f"{name}.csv", csv_bytes(frame))
        from distmarker.report.onset_figures import onset_figures  # `onset predict` draws nothing.

        for name, figure in onset_figures(tables, training.facts["target"]).items():
            output.stage.write(f"{name}.png", png_bytes(figure))
        comparison = tables["comparison"].to_dict("records")
        details = {
            "settings": settings.model_dump(mode="json"),
            "inputs": {"table": table.fingerprint},
            **training.facts,
            **learned.summary(),
            "held_out_rows": len(tables["held_out"]),
            "comparison": comparison,
            "verdict": verdict(comparison),
        }
        output.stage.write(PAGE, page("Years to onset", [onset_part(details, output.stage)]))
        output.publish(details)
    if learned.tree.stopped == "time budget":
        log.warning("The time budget ended the search early.")
    return StoredOnset.open(out)
