"""Fits a method on splits. `train` is one split and a save; `validate` is many splits of the same code."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.plan import Plan
from distmarker.markers.calibration import Calibration
from distmarker.markers.costs import harmonising_stage, preparation_stages
from distmarker.markers.method import Fitted, Method, Place, Problem
from distmarker.markers.preparation.prepare import Prepared, VoxelMaps, prepare
from distmarker.markers.scans import Scans
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Folder, fingerprint
from distmarker.store.model import modality_folder

log = logging.getLogger("distmarker")

Chosen = tuple[int, ...]
"""The numbers of a set of modalities."""


@dataclass(frozen=True)
class Training:
    """One split, with its modalities prepared."""

    split: Split
    modalities: list[Prepared]
    place: Place

    def place_of(self, number: int) -> Place:
        """Where one modality's work goes."""
        model = self.place.model
        return Place(modality_folder(self.place.scratch, number), model and modality_folder(model, number))


@dataclass(frozen=True)
class Marker:
    """A method fitted to a set of modalities, fused and calibrated."""

    solved: list[Fitted]
    """One for each modality, or one for them all."""
    calibration: Calibration
    scores: np.ndarray
    """Of every row of the split."""


@dataclass(frozen=True)
class Source:
    """The scans that markers learn from: a cohort, and the modalities to use with the user's maps of each."""

    cohort: Cohort
    modalities: Mapping[str, VoxelMaps]
    settings: MarkerSettings
    _unharmonised: set[str] = field(default_factory=set)
    """The modalities that have been reported so, which a validation would otherwise do in every fold."""

    @property
    def all_modalities(self) -> Chosen:
        """The set of every modality."""
        return tuple(range(len(self.modalities)))

    @property
    def files(self) -> list[Cohort | str | None]:
        """What is read, and so must not be written over."""
        return [self.cohort, self.settings.reference, self.settings.prior]

    @property
    def fingerprint(self) -> str:
        """A digest of all that shapes a result."""
        return fingerprint(
            self.cohort.fingerprint, self.settings, list(map(asdict, self.modalities.values()))
        )

    def plan(self, methods: Iterable[Method], split: Split, memory: int, *, saving: bool) -> Plan:
        """The stages of one split, for tasks that may hold `memory` bytes."""
        shapes = {name: Scans.whole(self.cohort.modalities[name], split.rows) for name in self.modalities}
        stages = [
            stage
            for name, scans in shapes.items()
            for stage in preparation_stages(self.cohort, name, scans, self.settings)
        ]
        if self.settings.harmonise:
            sites = split.training_sites.max() + 1
            stages += [harmonising_stage(name, scans, int(sites)) for name, scans in shapes.items()]
        for method in methods:
            for chosen in _problem_sets(method, self.all_modalities):
                own = method.plan(dict(list(shapes.items())[m] for m in chosen), split, memory, saving)
                stages += [stage for stage in own if not (stage.shared and stage in stages)]
        alike = all(each.masked and each.grid for each in map(self.cohort.modality, self.modalities))
        if self.settings.harmonise or not alike:
            stages = [replace(stage, shared=False) for stage in stages]  # Each has its own mask or scaling.
        return Plan(tuple(stages))

    def prepare(self, runner: Runner, split: Split, place: Place, shared: Folder) -> Training:
        """Prepare each modality. `shared` is scratch that serves every split of the same rows."""
        own = place.scratch / "preparation"
        prepared = [
            prepare(runner, self.cohort, name, maps, split, self.settings, modality_folder(own, m), shared)
            for m, (name, maps) in enumerate(self.modalities.items())
        ]
        for name in {each.name for each in prepared if not each.recipe.harmonise} - self._unharmonised:
            if self.settings.harmonise:
                log.warning("%s is not harmonised: it holds sparse maps, or its sites are too small.", name)
            self._unharmonised.add(name)
        return Training(split, prepared, place)


def _problem_sets(method: Method, chosen: Chosen) -> list[Chosen]:
    """The sets that the method solves, for a marker of the `chosen` modalities."""
    return [chosen] if method.joins_modalities else [(m,) for m in chosen]


def _problem(training: Training, parts: list, chosen: Chosen) -> Problem:
    """A model keeps a problem of all its modalities at its root, and any other in its modality's folder."""
    home = training.place if len(chosen) == len(parts) else training.place_of(chosen[0])
    scratch = training.place.scratch / f"problem-{'-'.join(map(str, chosen))}"
    return Problem([parts[m] for m in chosen], training.split, Place(scratch, home.model))


def _marker(solved: list[Fitted], modalities: list[Prepared], split: Split) -> Marker:
    held_out = [each.held_out for each in solved if each.held_out is not None]
    features, levels = [m.level_feature for m in modalities], [m.levels for m in modalities]
    calibration = Calibration.learn(np.column_stack(held_out) if held_out else None, features, levels, split)
    logits = calibration.logits(np.column_stack([each.raw for each in solved]), levels, split.design)
    return Marker(solved, calibration, calibration.scores(logits))


def fit(
    runner: Runner, method: Method, trainings: Sequence[Training], sets: Sequence[Chosen]
) -> list[list[Marker]]:
    """For each training, the marker of each set of its modalities."""
    problems: dict[tuple[int, Chosen], Problem] = {}
    for number, training in enumerate(trainings):
        parts = [
            method.learn(runner, modality, training.split, training.place_of(m))
            for m, modality in enumerate(training.modalities)
        ]
        for chosen in sets:
            problems |= {
                (number, own): _problem(training, parts, own) for own in _problem_sets(method, chosen)
            }
    solved = dict(zip(problems, method.combine(runner, list(problems.values())), strict=True))
    return [
        [
            _marker(
                [solved[number, own] for own in _problem_sets(method, chosen)],
                [training.modalities[m] for m in chosen],
                training.split,
            )
            for chosen in sets
        ]
        for number, training in enumerate(trainings)
    ]
