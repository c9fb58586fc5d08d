"""`run`: checks a study file, runs the stages that are not finished, and writes the report."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from distmarker.cluster import Runner
from distmarker.report.page import PAGE, page
from distmarker.settings.compute import Compute
from distmarker.settings.study import Study
from distmarker.store.folder import Folder, Location, fingerprint
from distmarker.store.origin import declared_simulated
from distmarker.store.output import Output, open_output
from distmarker.store.record import read_record
from distmarker.store.result import open_result
from distmarker.workflows.study.decline import directed
from distmarker.workflows.study.file import input_paths, read_study
from distmarker.workflows.study.inputs import Inputs, is_simulated, read_inputs
from distmarker.workflows.study.ledger import Ledger, entry_name
from distmarker.workflows.study.markers import enrich_settings, imaging_markers
from distmarker.workflows.study.onset_marker import with_onset_marker
from distmarker.workflows.study.stages import Stages, Workers, stage_names

KIND = "study"


@dataclass(frozen=True)
class StudyResult:
    """What a run did, and what the study found."""

    out: str
    report: str
    simulated: bool
    stages: dict[str, str]
    """For each stage and the report: 'computed', 'reused' or, for the enrichment, 'sizes only'."""
    findings: list[str]
    """The report's opening, in plain words. The trial sizes come last, before any rule and its answers."""
    summary: list[dict[str, Any]]
    """The rows of the enrichment's summary.csv, if there is one."""

    def to_json(self) -> dict[str, Any]:
        """The result as plain values."""
        return asdict(self)


def _write_report(study: Study, ledger: Ledger, output: Output) -> None:
    folder, stages = output.folder, ledger.stages
    results = {
        stage: folder / entry_name(stage) for stage in stages if not entry_name(stage).endswith(".csv")
    }
    if study.top.cohort:
        results["cohort"] = Folder.at(study.top.cohort)
    opened = {stage: open_result(each.url) for stage, each in results.items()}
    settings = study.report.model_copy(update={"simulated": is_simulated(study)})
    source = study.scores_from if study.enrich and imaging_markers(study) else None
    shown = fingerprint(stages, settings, source, [record for _, record in opened.values()])
    if ledger.report_stands(shown):
        ledger.states["report"] = "reused"
        return
    from distmarker.report.study import study_parts

    parts = study_parts({stage: each for stage, (each, _) in opened.items()}, settings.identify, source)
    output.stage.write(PAGE, page(settings.title, parts, simulated=settings.simulated, stages=stages))
    sections = {
        part.name: getattr(study, part.name)
        for part in fields(study)
        if part.name not in ("compute", "default_markers")
    }
    output.publish(
        {
            "settings": {name: each.model_dump(mode="json") for name, each in sections.items() if each},
            "seed": study.top.seed,
            "simulated": settings.simulated,
            "stages": stages,
            "findings": [part.finding for part in parts if part.finding],
            "report_fingerprint": shown,
        }
    )
    ledger.states["report"] = "computed"


def _summary(study: Study, folder: Folder) -> list[dict[str, Any]]:
    if not study.enrich:
        return []
    from distmarker.workflows.enrich import Enrichment, read_effects, size_tables

    effects = read_effects(folder.address("enrichment"))
    return Enrichment(effects, size_tables(effects, enrich_settings(study)), False).to_json()["summary"]


def _screened(study: Study, ledger: Ledger) -> list[str]:
    if not study.lock:
        return []
    from distmarker.workflows.study.screening import lock_and_screen

    return [lock_and_screen(study, ledger)]


def _settled(study: Study, inputs: Inputs) -> Study:
    """The study, with what only its inputs could decide."""
    if not (subjects := inputs.subjects) or not study.marker:
        return study
    used = {name.casefold() for name in study.marker.modality or subjects.modalities}
    if study.train and used.isdisjoint(name.casefold() for name in subjects.imaged):
        study = replace(study, train=study.train.model_copy(update={"maps": False}))
    if study.enrich and imaging_markers(study):
        visits = subjects.visits(study.enrich)
        if study.marker and study.marker.target:
            study = directed(study, subjects, inputs.declines)
        if study.default_markers and study.onset:
            study = with_onset_marker(study, visits, inputs.tables["onset"])
    return study


def run_study(
    path: Location,
    *,
    out: Location | None = None,
    seed: int | None = None,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> StudyResult:
    """Run the study file at `path`. `out`, `seed` and `compute` replace the file's own.

    Finished stages are reused unless their settings or inputs changed, or `overwrite` is set.
    """
    study = read_study(path, seed)
    folder = Folder.at(out or study.top.out or Folder.beside(path)[0].url)
    # The ledger knows which files are the study's own, so others, and the inputs, may lie beside them.
    with open_output(folder.url, KIND, KIND, overwrite=True, inputs=()) as output:
        ledger = Ledger(folder, overwrite)
        ledger.refuse_inputs(stage_names(study), [path, *input_paths(study)])
        ledger.refuse_others_files(stage_names(study))
        inputs = read_inputs(study, str(path), ledger)
        ledger.refuse_inputs(stage_names(study), inputs.ingested)
        study = _settled(study, inputs)
        with declared_simulated(is_simulated(study)), ExitStack() as stack:
            Stages(study, inputs, ledger, Workers(compute or study.compute, stack)).run()
        screened = _screened(study, ledger)
        _write_report(study, ledger, output)
        record, summary = read_record(folder.url), _summary(study, folder)
    findings = record["findings"] + [row["statement"] for row in summary] + screened
    return StudyResult(
        folder.url, folder.address(PAGE), record["simulated"], ledger.states, findings, summary
    )
