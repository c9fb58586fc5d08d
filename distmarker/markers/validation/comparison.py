"""Fits every method on every split, a few splits at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.plan import Plan, Stage
from distmarker.cluster.progress import progress
from distmarker.markers.fitting import Chosen, Source, Training, fit
from distmarker.markers.method import Method, Place
from distmarker.markers.placement import is_small, suits_threads
from distmarker.markers.preparation.covariates import Covariates
from distmarker.markers.preparation.prepare import unlikeness
from distmarker.markers.shares import slabs
from distmarker.markers.split import Split
from distmarker.markers.validation.baselines import baseline_scores
from distmarker.store.folder import Arrays, Folder

_MOST_COMBINED = 4
_MOST_SPLITS_AT_ONCE = 32
"""The client holds the masks of this many splits."""
_AMPLE_MEMORY = 2**30
_BYTES_PER_VALUE = 32
"""Eight passes over a cohort's float32 values count as one job of its size."""


@dataclass(frozen=True)
class Fits:
    """What the fits gave."""

    scores: dict[str, Arrays]
    """Of each split's rows, by split and marker."""
    unlikeness: np.ndarray
    """How unlike the first split's training scans each row is, as a multiple of the limit."""
    kinds: dict[str, str]
    """How the first split prepared each modality."""


@dataclass(frozen=True)
class Comparison:
    """The methods to compare, and the baselines that see only columns of the table. Both are by name."""

    source: Source
    methods: Mapping[str, Method]
    baselines: Mapping[str, Covariates]

    @cached_property
    def _sets(self) -> dict[str, Chosen]:
        """Each set of modalities by its suffix, all of them first. Past four, only the single ones follow."""
        names = list(self.source.modalities)
        sizes = range(1, len(names) if len(names) <= _MOST_COMBINED else 2)
        some = [chosen for size in sizes for chosen in combinations(range(len(names)), size)]
        suffixes = {":" + "+".join(names[m] for m in chosen): chosen for chosen in some}
        return {"": self.source.all_modalities} | suffixes

    @property
    def names(self) -> list[str]:
        """Every marker's name: the methods on all modalities, the baselines, then such as `rda:t1+fdg`."""
        on_fewer = [method + suffix for suffix in self._sets if suffix for method in self.methods]
        return [*self.methods, *self.baselines, *on_fewer]

    def plan(self, splits: Mapping[str, Split], memory: int) -> Plan:
        """The stages of all the splits, each taken to be as large as the largest."""
        if not self.methods:
            return Plan((Stage("Fitting the baselines", 0, 0),))
        largest, count = max(splits.values(), key=lambda split: len(split.y)), len(splits)
        stages = self.source.plan(self.methods.values(), largest, memory, saving=False).stages
        return Plan(
            tuple(s if s.shared else replace(s, tasks=s.tasks * count, read=s.read * count) for s in stages)
        )

    def is_small(self, splits: Mapping[str, Split]) -> bool:
        """Whether it is quicker on threads than on new workers, by how much it reads."""
        cohort, read = (
            self.source.cohort,
            sum(stage.read for stage in self.plan(splits, _AMPLE_MEMORY).stages),
        )
        return is_small(cohort, self.source.modalities, len(cohort)) and suits_threads(
            read // _BYTES_PER_VALUE
        )

    def _fit(self, runner: Runner, name: str, trainings: list[Training]) -> list[Arrays]:
        """One method's scores of each split, by marker. Once they are saved, its work is removed."""
        waiting = [each for each in trainings if not each.place.scratch.exists(f"{name}.npz")]
        own = [replace(each, place=each.place / name) for each in waiting]
        for training, markers in zip(
            waiting, fit(runner, self.methods[name], own, list(self._sets.values())), strict=True
        ):
            training.place.scratch.save(name, {"scores": [marker.scores for marker in markers]})
            training.place.scratch.remove(name)
        names = [name + suffix for suffix in self._sets]
        return [dict(zip(names, each.place.scratch.load(name)["scores"], strict=True)) for each in trainings]

    def run(self, runner: Runner, splits: Mapping[str, Split], scratch: Folder) -> Fits:
        """Fit everything on every split."""
        scores = {
            key: {name: baseline_scores(columns, split) for name, columns in self.baselines.items()}
            for key, split in splits.items()
        }
        keys = list(splits)
        unlike, kinds = [np.zeros(len(splits[keys[0]].rows))], {}
        batches = slabs(len(keys), min(_MOST_SPLITS_AT_ONCE, 2 * runner.slots)) if self.methods else []
        with progress("Cross-validating", len(batches) * len(self.methods)) as advance:
            for batch in batches:
                trainings = [
                    self.source.prepare(runner, splits[key], Place(scratch / key), scratch / "shared")
                    for key in keys[batch]
                ]
                if batch.start == 0:
                    kinds = {each.name: each.recipe.kind.value for each in trainings[0].modalities}
                    unlike += [
                        unlikeness(runner, each, trainings[0].split) for each in trainings[0].modalities
                    ]
                for name in self.methods:
                    for key, found in zip(keys[batch], self._fit(runner, name, trainings), strict=True):
                        scores[key] |= found
                    advance()
        return Fits(scores, np.max(unlike, 0), kinds)
