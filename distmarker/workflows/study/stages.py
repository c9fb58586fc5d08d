"""The stages of a study, each with exactly the inputs and settings that it depends on.

Jobs are imported only when they run, so that a study with nothing to do does not load torch.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from distmarker.cluster import Runner, open_runner
from distmarker.errors import UserError
from distmarker.inputs.tables import read_table
from distmarker.settings.compute import Compute
from distmarker.settings.ingest import IngestSettings
from distmarker.settings.onset import OnsetSettings
from distmarker.settings.study import ONSET, Study, only, with_keys
from distmarker.store.cohort import Cohort
from distmarker.store.study import RULE, SCREENING
from distmarker.workflows.rules import fixed_rules
from distmarker.workflows.study.decline import learns_decline, with_decline
from distmarker.workflows.study.inputs import Inputs
from distmarker.workflows.study.ledger import Ledger, entry_name
from distmarker.workflows.study.markers import enrich_settings, marker_table, onset_markers
from distmarker.workflows.study.onset_marker import onset_scores


def stage_names(study: Study) -> list[str]:
    """The stages that a study asks for, in order."""
    names = ["cohort"] * bool(study.ingest) + ["validation"] * bool(study.validate)
    if study.train:
        for method in study.train.method:
            names += [method, f"{method}-scores"] + [f"{method}-maps"] * study.train.maps
    last = {"onset": study.onset, "enrichment": study.enrich, RULE: study.lock, SCREENING: study.screen}
    return names + [name for name, section in last.items() if section]


class Workers:
    """Keeps one cluster for the scans' stages, from the first that needs it. Until then each job chooses."""

    def __init__(self, compute: Compute | Runner, stack: ExitStack) -> None:
        self._given, self._compute, self._stack = compute, compute, stack

    def get(self, large: bool = False) -> Compute | Runner:
        """What a job takes as `compute`."""
        given = self._compute
        if isinstance(given, Compute) and (large or given.asks_for_workers):
            self._compute = self._stack.enter_context(open_runner(given))
        return self._compute

    def fresh(self) -> Compute | Runner:
        """`compute` for new local workers, since one has room for Numba or torch but not both."""
        self._stack.close()
        self._compute = self._given
        return self._given


@dataclass(frozen=True)
class Stages:
    """One run of a study."""

    study: Study
    inputs: Inputs
    ledger: Ledger
    workers: Workers

    def _run(
        self,
        stage: str,
        inputs: dict[str, str],
        settings: object,
        work: Callable[[str], object],
        *sections: str,
    ) -> str:
        try:
            return self.ledger.run(stage, inputs, settings, work)
        except UserError as error:
            raise UserError(with_keys(str(error), *sections)) from None

    def _address(self, stage: str) -> str:
        return self.ledger.folder.address(entry_name(stage))

    def cohort(self) -> Cohort | None:
        """Ingest the scans, or open the cohort that the study names."""
        section = self.study.ingest
        if not section:
            return Cohort.open(self.study.top.cohort) if self.study.top.cohort else None

        def work(out: str) -> None:
            from distmarker.workflows.ingest import ingest

            ingest(
                section.table, out, only(IngestSettings, section), compute=self.workers.get(), overwrite=True
            )

        settings = section.model_dump(exclude={"table", "image", "features", "mask", "resample", "like"})
        self._run("cohort", {"scans": self.inputs.scans}, settings, work, "ingest")
        return Cohort.open(self._address("cohort"))

    def _learn(self, stage: str, cohort: Cohort, settings: dict, work: Callable[[str], object]) -> str:
        """Run a stage that learns from scans. Its images count by their content, wherever they lie."""
        images = {key: digest for key, digest in self.inputs.images.items() if key in settings}
        rest = {key: value for key, value in settings.items() if key not in images}
        return self._run(stage, {"cohort": cohort.fingerprint, **images}, rest, work, "marker", "validate")

    def _compute(self, cohort: Cohort) -> Compute | Runner:
        from distmarker.markers.placement import is_small

        assert self.study.marker
        wanted = {name.casefold() for name in self.study.marker.modality}
        modalities = [name for name in cohort.modalities if not wanted or name.casefold() in wanted]
        return self.workers.get(large=not is_small(cohort, modalities, len(cohort)))

    def validation(self, cohort: Cohort) -> None:
        """Compare the markers with the baselines."""
        settings = self.study.validate
        assert settings

        def work(out: str) -> None:
            from distmarker.workflows.validate import validate

            validate(cohort, out, settings, compute=self._compute(cohort), overwrite=True)

        self._learn("validation", cohort, settings.in_use(), work)

    def marker(self, cohort: Cohort, method: str) -> None:
        """Train one marker, score the cohort with it, and map it."""
        assert self.study.marker and self.study.train
        settings, model = self.study.training(method), self._address(method)
        atlas, names = self.study.train.atlas, self.study.train.names

        def fit(out: str) -> None:
            from distmarker.workflows.train import train

            train(cohort, out, settings, compute=self._compute(cohort), overwrite=True)

        def apply(job: str, out: str) -> None:
            from distmarker.workflows.maps import maps
            from distmarker.workflows.score import score

            run = (
                partial(maps, where=settings.where, atlas=atlas, names=names)
                if job == "maps"
                else partial(score)
            )
            run(model, cohort, out, compute=self.workers.get(), overwrite=True)

        sources = {"cohort": cohort.fingerprint, "model": self._learn(method, cohort, settings.in_use(), fit)}
        for job in ["scores", *["maps"] * self.study.train.maps]:
            read = sources | (self.inputs.atlas if job == "maps" else {})
            self._run(f"{method}-{job}", read, None, partial(apply, job))

    def enrichment(self) -> None:
        """Size the trial. Where only its design changed, `enrich` keeps the resampling."""
        from distmarker.workflows.enrich import enrich

        study, visits, settings = self.study, self.inputs.tables["visits"], enrich_settings(self.study)
        files = {
            method: f"{self._address('validation')}/scores.csv"
            if study.scores_from == "validation"
            else self._address(f"{method}-scores")
            for method in study.methods
        }
        scores = self.inputs.tables.get("scores")
        if scores is None:
            scored = {method: read_table(path) for method, path in files.items()}
            if onset_markers(study):
                held_out = read_table(f"{self._address('onset')}/held_out.csv")
                scored[ONSET] = onset_scores(study, self.inputs.tables["onset"], held_out)
            scores = marker_table(study, self.inputs.subjects, visits, scored)
        resampled = []

        def work(out: str) -> None:
            resampled.append(enrich(scores, visits, out, settings, overwrite=True).resampled)

        sources = {"scores": scores.fingerprint, "visits": visits.fingerprint}
        sources |= {"rule": fixed_rules(settings).fingerprint} if settings.rule_from else {}
        self._run("enrichment", sources, settings, work, "enrich")
        if resampled == [False]:
            self.ledger.states["enrichment"] = "sizes only"

    def onset(self) -> None:
        """Fit and assess the years-to-onset model."""
        assert self.study.onset
        table, settings = self.inputs.tables["onset"], only(OnsetSettings, self.study.onset)

        def work(out: str) -> None:
            from distmarker.workflows.onset import fit_onset

            fit_onset(table, out, settings, compute=self.workers.fresh(), overwrite=True)

        self._run("onset", {"table": table.fingerprint}, settings, work, "onset")

    def run(self) -> None:
        """Run or reuse every stage."""
        study = self.study
        if cohort := self.cohort():
            if learns_decline(study, self.inputs.subjects):
                cohort = with_decline(cohort, self.inputs.declines)
            if study.validate:
                self.validation(cohort)
            for method in dict.fromkeys(study.train.method if study.train else ()):
                self.marker(cohort, method)
        if study.onset:
            self.onset()
        if study.enrich:
            self.enrichment()
