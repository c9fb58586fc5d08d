"""Compares markers with baselines by cross-validation, and saves the tables and a page."""

import pandas as pd

from distmarker.cluster import Runner, open_runner, planned_memory
from distmarker.cluster.plan import Plan
from distmarker.cohorts.comparisons import read_validation
from distmarker.cohorts.labels import identified
from distmarker.inputs.tables import csv_bytes
from distmarker.report.page import PAGE, page
from distmarker.report.validation import TABLES, validation_part
from distmarker.settings.compute import Compute
from distmarker.settings.markers import ValidateSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location
from distmarker.store.output import open_output


def plan_validation(
    cohort: Location | Cohort, settings: ValidateSettings, *, compute: Compute | None = None
) -> Plan:
    """Check the inputs, and say what `validate` would cost."""
    validation = read_validation(cohort, settings)
    return validation.comparison.plan(validation.splits, planned_memory(compute))


def validate(
    cohort: Location | Cohort,
    out: Location,
    settings: ValidateSettings,
    *,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> dict[str, pd.DataFrame]:
    """Cross-validate markers, and return the tables that are also saved as `out/<name>.csv`."""
    validation = read_validation(cohort, settings)
    comparison, subjects, splits = validation.comparison, validation.subjects, validation.splits
    source, cohort = comparison.source, comparison.source.cohort
    with open_output(
        out, "validation", source.fingerprint, overwrite=overwrite, inputs=source.files
    ) as output:
        with open_runner(compute, small=comparison.is_small(splits)) as runner:
            comparison.plan(splits, runner.memory).check(runner)
            runner.expect(output.work.url, *([cohort.folder.url] if cohort.folder else []))
            counts = subjects.announce(settings)
            fits = comparison.run(runner, splits, output.scratch)
        tables = validation.tabulate(fits, identified(cohort))
        for name, table in tables.items():
            output.stage.write(f"{name}.csv", csv_bytes(table))
        details = {
            "settings": settings.model_dump(mode="json"),
            "cohort": cohort.fingerprint,
            **validation.record(fits),
            **counts,
            "left_out": subjects.left_out,
        }
        rows = {name: tables[name].to_dict("records") for name in TABLES if name in tables}
        part = validation_part(details, rows)
        output.stage.write(PAGE, page("Validation of markers", [part], simulated=output.simulated))
        output.publish(details | {"verdict": part.finding})
    return tables
