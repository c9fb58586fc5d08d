"""Fits every method on every split. Learners and Gram matrices serve all combinations of modalities."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.progress import progress
from distmarker.markers import demographics
from distmarker.markers.calibration import Calibration
from distmarker.markers.link import logistic
from distmarker.markers.split import Split
from distmarker.settings.markers import ValidateSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Arrays, Folder
from distmarker.store.model import modality_folder
from distmarker.workflows.marker.gram import build_gram
from distmarker.workflows.marker.mkl_training import Problem, fit_machines
from distmarker.workflows.marker.prepare import Images, Prepared, prepare, unlikeness
from distmarker.workflows.marker.rda_blocks import Holdout
from distmarker.workflows.marker.rda_learners import train_learners
from distmarker.workflows.marker.rda_pooling import pool

_MOST_COMBINED = 4
_KERNEL_METHODS = ("mkl", "svm")


@dataclass(frozen=True)
class _Machine:
    name: str
    problem: Problem
    levels: list[np.ndarray]


@dataclass(frozen=True)
class Comparison:
    """The methods to compare, and what they need."""

    cohort: Cohort
    images: dict[str, Images]
    demographics: dict[str, np.ndarray]
    methods: tuple[str, ...]
    settings: ValidateSettings

    @cached_property
    def _combinations(self) -> dict[str, tuple[int, ...]]:
        """The suffix of each set of modalities, all of them first. Past four, only the single ones follow."""
        names = list(self.images)
        sizes = range(1, len(names) if len(names) <= _MOST_COMBINED else 2)
        some = [chosen for size in sizes for chosen in combinations(range(len(names)), size)]
        suffixes = {":" + "+".join(names[m] for m in chosen): chosen for chosen in some}
        return {"": tuple(range(len(names)))} | suffixes

    def _prepare(self, runner: Runner, split: Split, own: Folder, shared: Folder) -> list[Prepared]:
        if self.methods == ("demographics",):
            return []
        return [
            prepare(runner, self.cohort, name, images, split, self.settings, modality_folder(own, m), shared)
            for m, (name, images) in enumerate(self.images.items())
        ]

    def _scores(
        self, raw: np.ndarray, held_out: np.ndarray | None, levels: list[np.ndarray], split: Split
    ) -> np.ndarray:
        calibration = Calibration.learn(held_out, levels, split, self.settings.uses_levels)
        return logistic(calibration.logits(raw, levels, split.design))

    def _rda(self, runner: Runner, prepared: list[Prepared], split: Split, scratch: Folder) -> Arrays:
        if not scratch.exists("rda.npz"):
            holdout, work = Holdout.of(split, self.settings), scratch / "rda"
            learners = [
                train_learners(runner, each, split, holdout, self.settings, modality_folder(work, m))
                for m, each in enumerate(prepared)
            ]
            scores = []
            for number, chosen in enumerate(self._combinations.values()):
                folder = work / f"pooling-{number}"
                pooled = pool(runner, [learners[m] for m in chosen], split, holdout, self.settings, folder)
                scores.append(
                    self._scores(pooled.raw, pooled.held_out, [prepared[m].levels for m in chosen], split)
                )
            scratch.save("rda", {"scores": np.array(scores)})
            work.remove()
        names = [f"rda{suffix}" for suffix in self._combinations]
        return dict(zip(names, scratch.load("rda")["scores"], strict=True))

    def _problems(self, runner: Runner, prepared: list[Prepared], split: Split) -> Iterator[_Machine]:
        methods = [method for method in self.methods if method in _KERNEL_METHODS]
        grams = [build_gram(runner, each.scans, each.shared) for each in prepared if methods]
        for method in methods:
            for suffix, chosen in self._combinations.items():
                problem = Problem([grams[m] for m in chosen], split, self.settings, method == "svm")
                yield _Machine(method + suffix, problem, [prepared[m].levels for m in chosen])

    def run(
        self, runner: Runner, splits: dict[str, Split], scratch: Folder
    ) -> tuple[dict[str, Arrays], np.ndarray]:
        """Each method's scores of each split's rows, and how unlike the first's training scans they are."""
        scores: dict[str, Arrays] = {}
        machines, unlike = {}, [np.zeros(len(next(iter(splits.values())).rows))]
        with progress("Folds", len(splits)) as advance:
            for name, split in splits.items():
                prepared = self._prepare(runner, split, scratch / name, scratch / "shared")
                if not scores:
                    unlike += [unlikeness(runner, each, split) for each in prepared]
                scores[name] = (
                    self._rda(runner, prepared, split, scratch / name) if "rda" in self.methods else {}
                )
                if "demographics" in self.methods:
                    scores[name]["demographics"] = demographics.scores(self.demographics, split)
                for number, machine in enumerate(self._problems(runner, prepared, split)):
                    machines[f"{name}-{number}"] = name, machine
                advance()
        # Each machine is one task, so those of all folds run side by side.
        folder = scratch / "machines"
        fit_machines(runner, {key: machine.problem for key, (_, machine) in machines.items()}, folder)
        for key, (name, machine) in machines.items():
            raw, held_out = folder.load(key, "raw", "held_out").values()
            scores[name][machine.name] = self._scores(raw, held_out, machine.levels, splits[name])
        return scores, np.max(unlike, 0)

    @property
    def names(self) -> list[str]:
        """Every marker's name: the methods on all modalities, then on fewer, as in `rda:t1+fdg`."""
        suffixes = self._combinations
        return [
            m + suffix for suffix in suffixes for m in self.methods if not (suffix and m == "demographics")
        ]
