"""Checks a validation's inputs, runs it, and saves its tables."""

from dataclasses import asdict, dataclass, replace
from typing import Self, get_args

import numpy as np
import pandas as pd

from distmarker.cluster import Runner, open_runner, planned_memory
from distmarker.cluster.plan import Plan, Stage
from distmarker.errors import UserError
from distmarker.inputs.column_names import Role, first_named
from distmarker.inputs.conditions import group_names
from distmarker.inputs.covariates import categorical_columns, read_covariates
from distmarker.inputs.tables import csv_bytes, parse_missing
from distmarker.markers.split import Split
from distmarker.report.page import PAGE, page
from distmarker.report.validation import TABLES, validation_part
from distmarker.settings.compute import Compute
from distmarker.settings.markers import Method, ValidateSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Arrays, Location, fingerprint
from distmarker.store.output import open_output
from distmarker.workflows.marker.costs import training_plan
from distmarker.workflows.marker.placement import is_small
from distmarker.workflows.marker.prepare import Images
from distmarker.workflows.marker.scans import open_cohort
from distmarker.workflows.marker.subjects import Subjects, subject_table
from distmarker.workflows.score import identified
from distmarker.workflows.validate import tables
from distmarker.workflows.validate.fitting import Comparison
from distmarker.workflows.validate.folds import Repeat, lay_out


def _splits(repeats: list[Repeat]) -> dict[str, Split]:
    return {name: split for repeat in repeats for name, split in repeat.splits.items()}


@dataclass(frozen=True)
class _Inputs:
    comparison: Comparison
    subjects: Subjects
    labels: np.ndarray
    sites: np.ndarray | None
    repeats: list[Repeat]
    shuffles: list[Repeat]

    @classmethod
    def check(cls, source: Location | Cohort, settings: ValidateSettings) -> Self:
        cohort = open_cohort(source)
        table, subjects = subject_table(cohort), Subjects.read(cohort, settings)
        label, codes = table.find(settings.label), parse_missing(settings.missing)
        columns = settings.demographics or [
            name
            for role in (Role.AGE, Role.SEX)
            if (name := first_named(role, table.columns)) and name != label
        ]
        if "demographics" in settings.method and not columns:
            raise UserError(
                "The table has no age or sex for the baseline. Name its columns with --demographics."
            )
        asked = settings.method or [m for m in get_args(Method) if columns or m != "demographics"]
        methods = tuple(m for m in get_args(Method) if m in asked)
        kinds = categorical_columns(table, columns if "demographics" in methods else ())
        if label in kinds:
            raise UserError(f"The label {label!r} cannot be one of the baseline's columns.")
        images = {name: Images.read(cohort.modalities[name], settings) for name in subjects.modalities}
        comparison = Comparison(cohort, images, read_covariates(table, kinds, codes), methods, settings)
        site = settings.site or first_named(Role.SITE, table.columns)
        if settings.leave_site_out and site and table.find(site) in subjects.covariates:
            raise UserError(
                f"A site that is left out has no known effect: drop --adjust {site} or --leave-site-out."
            )
        sites = table.labels(site) if site else None
        labels = group_names(table, label, settings.control, settings.case, codes)
        return cls(comparison, subjects, labels, sites, *lay_out(subjects, sites, settings))

    @property
    def fits(self) -> int:
        return sum(len(set(repeat.folds)) for repeat in self.repeats + self.shuffles)

    def plan(self, memory: int) -> Plan:
        cohort, settings, stages = self.comparison.cohort, self.comparison.settings, {}
        split = max(self.repeats[0].splits.values(), key=lambda split: len(split.y))
        shared = all(cohort.modalities[name].masked for name in self.subjects.modalities)
        for method in (m for m in self.comparison.methods if m != "demographics"):
            for stage in training_plan(
                cohort, self.subjects.modalities, split, settings, method, memory
            ).stages:
                times = 1 if shared and stage.name.startswith(("Measuring", "Gram")) else self.fits
                stages[stage.name] = replace(stage, tasks=stage.tasks * times, read=stage.read * times)
        return Plan(tuple(stages.values()) or (Stage("Fitting the demographic baseline", 0, 0),))

    def tabulate(self, fitted: dict[str, Arrays], unlikeness: np.ndarray) -> dict[str, pd.DataFrame]:
        names, seed, subjects = self.comparison.names, self.comparison.settings.seed, self.subjects
        tested, first = (
            tables.Tested.collect(repeats, fitted, names) for repeats in (self.repeats, self.repeats[:1])
        )
        result = tables.comparison(
            tested, first, [tables.Tested.collect([s], fitted, names) for s in self.shuffles], seed
        )
        if self.sites is not None and any(self.sites[subjects.labelled]):
            result["sites"] = tables.by_site(tested, self.sites[subjects.labelled], seed)
        scores = tables.out_of_fold(_splits(self.repeats), fitted, subjects.groups, names)
        result["groups"] = tables.by_group(scores, self.labels, set(self.labels[subjects.labelled]))
        rows = identified(self.comparison.cohort)
        unlike = pd.Series(unlikeness, scores.index)
        flags = {"in_training": False, "atypical": unlike.reindex(rows.index) > 1}
        result["scores"] = rows.assign(score=scores[names[0]], **flags).join(scores)
        result["folds"] = pd.concat(
            rows.iloc[subjects.labelled].assign(
                control=tested.y == 1,
                repeat=number,
                fold=repeat.folds,
                **{n: tested.scores[n][number] for n in names},
            )
            for number, repeat in enumerate(self.repeats)
        )
        return result


def plan_validation(
    cohort: Location | Cohort, settings: ValidateSettings, *, compute: Compute | None = None
) -> Plan:
    """Check the inputs, and say what `validate` would cost."""
    return _Inputs.check(cohort, settings).plan(planned_memory(compute))


def validate(
    cohort: Location | Cohort,
    out: Location,
    settings: ValidateSettings,
    *,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> dict[str, pd.DataFrame]:
    """Cross-validate markers, and return the tables that are also saved as `out/<name>.csv`."""
    inputs = _Inputs.check(cohort, settings)
    comparison, subjects = inputs.comparison, inputs.subjects
    cohort = comparison.cohort
    run = fingerprint(cohort.fingerprint, settings, [asdict(images) for images in comparison.images.values()])
    passes = inputs.fits if "rda" in comparison.methods else 1
    small = is_small(cohort, subjects.modalities, len(cohort) * -(-passes // 4))
    files = [cohort, settings.reference, settings.prior]
    with open_output(out, "validation", run, overwrite=overwrite, inputs=files) as output:
        with open_runner(compute, small=small) as runner:
            inputs.plan(runner.memory).check(runner)
            runner.expect(output.work.url, *([cohort.folder.url] if cohort.folder else []))
            counts = subjects.announce(settings)
            splits = _splits(inputs.repeats + inputs.shuffles)
            result = inputs.tabulate(*comparison.run(runner, splits, output.scratch))
        for name, table in result.items():
            output.stage.write(f"{name}.csv", csv_bytes(table))
        details = {
            "settings": settings.model_dump(mode="json"),
            "cohort": cohort.fingerprint,
            "methods": comparison.names,
            "modalities": subjects.modalities,
            "demographics": list(comparison.demographics),
            "folds": len(set(inputs.repeats[0].folds)),
            "repeats": len(inputs.repeats),
            **counts,
            "left_out": subjects.left_out,
        }
        rows = {name: result[name].to_dict("records") for name in TABLES if name in result}
        output.stage.write(PAGE, page("Validation of markers", [validation_part(details, rows)]))
        output.publish(details)
    return result
