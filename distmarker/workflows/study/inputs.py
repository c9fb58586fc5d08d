"""Reads and checks every input of a study before any stage runs, and fingerprints each."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from distmarker.cohorts.labels import read_target, subject_table
from distmarker.errors import UserError
from distmarker.inputs.conditions import rows_where
from distmarker.inputs.covariates import categorical_columns, read_covariates
from distmarker.inputs.subject_ids import find_id
from distmarker.inputs.tables import Table, parse_missing, read_table
from distmarker.markers.method import find_method
from distmarker.settings.ingest import IngestSettings
from distmarker.settings.markers import DEMOGRAPHICS
from distmarker.settings.onset import OnsetSettings
from distmarker.settings.study import ONSET, IngestSection, Study, only, with_keys
from distmarker.store.cohort import Cohort
from distmarker.store.folder import fingerprint
from distmarker.store.origin import from_simulation
from distmarker.workflows.study.decline import Declines, check_decline, learns_decline
from distmarker.workflows.study.ledger import Ledger
from distmarker.workflows.study.markers import Subjects, check_enrichment, onset_markers
from distmarker.workflows.study.onset_marker import onset_scores


@dataclass
class Inputs:
    """A study's tables, and the digests of its other files."""

    subjects: Subjects | None = None
    scans: str = ""
    """A digest of the rows, the masks, and each scan's address, size and times."""
    ingested: list[object] = field(default_factory=list)
    """The files that the ingest reads."""
    images: dict[str, str] = field(default_factory=dict)
    """The digests of the reference region and the prior map."""
    atlas: dict[str, str] = field(default_factory=dict)
    """The digest of the maps' atlas and its names, if they have one."""
    tables: dict[str, Table] = field(default_factory=dict)
    """`visits`, `scores` and `onset`, where the study has them."""
    declines: Declines = field(default_factory=dict)
    """Of the trial's population, if the enrichment uses the study's own markers."""


def _read_scans(inputs: Inputs, section: IngestSection) -> None:
    from distmarker.cohorts.ingest.job import prepare

    job = prepare(section.table, "", only(IngestSettings, section))
    stamps = [[(row, scan.stamp) for row, scan in part.scans.items()] for part in job.parts]
    table, inputs.ingested = Table(job.rows.table, section.table), job.inputs
    inputs.subjects = Subjects(table, job.rows.keys, job.modalities, list(job.rows.files))
    inputs.scans = fingerprint(
        job.fingerprint, table.fingerprint, stamps, sorted(job.problems), job.rows.unmatched
    )


def _read_cohort(inputs: Inputs, path: str) -> None:
    cohort = Cohort.open(path)
    keys = list(zip(cohort.subjects, cohort.sessions, strict=True))
    imaged = [name for name, modality in cohort.modalities.items() if modality.grid]
    inputs.subjects = Subjects(subject_table(cohort), keys, list(cohort.modalities), imaged)


def _image_digest(path: str) -> str:
    from distmarker.inputs.images import read_image

    image = read_image(path)
    return fingerprint(image.values, image.grid.to_json())


def _check_marker(inputs: Inputs, study: Study) -> None:
    assert study.marker and inputs.subjects
    marker, table = study.marker, inputs.subjects.table
    compared = set(study.validate.method if study.validate else ()) - {DEMOGRAPHICS}
    for method in [*sorted(compared), *(study.train.method if study.train else ())]:
        find_method(method)
    codes = parse_missing(marker.missing)
    if learns_decline(study, inputs.subjects):
        check_decline(study)
    else:
        read_target(table, marker)
    rows_where(table, marker.where, codes)
    for name in marker.modality:
        inputs.subjects.check_modality(name)
    covariates = marker.adjust + (study.validate.demographics if study.validate else ())
    read_covariates(table, categorical_columns(table, covariates), codes)
    for column in filter(None, [marker.group, marker.site]):
        table.find(column)
    for key in ("reference", "prior"):
        if path := getattr(marker, key):
            inputs.images[key] = _image_digest(path)
    if study.train and study.train.atlas:
        names = study.train.names and read_table(study.train.names).fingerprint
        inputs.atlas["atlas"] = fingerprint(_image_digest(study.train.atlas), names)


def _check_enrich(inputs: Inputs, study: Study) -> None:
    assert study.enrich
    for name in ("visits", "scores"):
        if path := getattr(study.enrich, name):
            inputs.tables[name] = read_table(path)
    onset = {}
    if study.onset and onset_markers(study):
        onset[ONSET] = onset_scores(study, read_table(study.onset.table))
    inputs.declines = check_enrichment(
        study, inputs.subjects, inputs.tables["visits"], inputs.tables.get("scores"), onset
    )


def _check_onset(inputs: Inputs, study: Study, ledger: Ledger) -> None:
    assert study.onset
    table = inputs.tables["onset"] = read_table(study.onset.table)
    settings = only(OnsetSettings, study.onset)
    # The check loads torch, which would double the wait for a run that only changes the power.
    if not ledger.stands("onset", {"table": table.fingerprint}, settings):
        from distmarker.workflows.onset import plan_onset

        plan_onset(table, settings)


@contextmanager
def _quiet() -> Iterator[None]:
    """Each stage gives its own notices when it runs, so its checks need not."""
    log = logging.getLogger("distmarker")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def read_inputs(study: Study, name: str, ledger: Ledger) -> Inputs:
    """Refuse the study `name` with the first fault of each section, or return its inputs."""
    inputs, problems = Inputs(), []

    @contextmanager
    def checking(*sections: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            problems.append(f"[{sections[0] or 'cohort'}] {with_keys(str(error), *sections)}")

    with _quiet():
        if study.ingest:
            with checking("ingest"):
                _read_scans(inputs, study.ingest)
        elif study.top.cohort:
            with checking(""):
                _read_cohort(inputs, study.top.cohort)
        scans_are_known = not problems
        if study.marker and scans_are_known:
            with checking("marker", "validate"):
                _check_marker(inputs, study)
        # Stand-in scores read the target, so a fault in it is not reported twice.
        if study.enrich and scans_are_known and not (problems and study.marker and study.marker.target):
            with checking("enrich"):
                _check_enrich(inputs, study)
        if study.onset:
            with checking("onset"):
                _check_onset(inputs, study, ledger)
        if study.lock:
            from distmarker.workflows.study.screening import check_lock

            with checking("lock"):
                check_lock(study)
        if study.screen:
            with checking("screen"):
                find_id(read_table(study.screen.table), study.screen.id)
    if problems:
        raise UserError("\n  ".join([f"{name} cannot be run:", *problems]))
    return inputs


def is_simulated(study: Study) -> bool:
    """Whether the file says so, or its cohort or one of its tables comes from `simulate`."""
    sections = (
        (study.top, "cohort"),
        (study.ingest, "table"),
        (study.enrich, "visits"),
        (study.onset, "table"),
    )
    sources = [getattr(section, key) for section, key in sections if section]
    return study.report.simulated or from_simulation(sources)
