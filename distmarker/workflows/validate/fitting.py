"""Fits every method on every split. Learners and Gram matrices serve all combinations of modalities."""

from dataclasses import dataclass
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


def _combinations(names: list[str]) -> dict[str, tuple[int, ...]]:
    """The suffix of each set of modalities, all of them first. Past four, only the single ones follow."""
    sizes = range(1, len(names) if len(names) <= _MOST_COMBINED else 2)
    some = [chosen for size in sizes for chosen in combinations(range(len(names)), size)]
    return {"": tuple(range(len(names)))} | {
        ":" + "+".join(names[m] for m in chosen): chosen for chosen in some
    }


@dataclass(frozen=True)
class Comparison:
    """The methods to compare, and what they need."""

    cohort: Cohort
    images: dict[str, Images]
    demographics: dict[str, np.ndarray]
    methods: tuple[str, ...]
    settings: ValidateSettings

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
            for number, chosen in enumerate(_combinations(list(self.images)).values()):
                folder = work / f"pooling-{number}"
                pooled = pool(runner, [learners[m] for m in chosen], split, holdout, self.settings, folder)
                scores.append(
                    self._scores(pooled.raw, pooled.held_out, [prepared[m].levels for m in chosen], split)
                )
            scratch.save("rda", {"scores": np.array(scores)})
            work.remove()
        names = [f"rda{suffix}" for suffix in _combinations(list(self.images))]
        return dict(zip(names, scratch.load("rda")["scores"], strict=True))

    def run(self, runner: Runner, splits: dict[str, Split], scratch: Folder) -> dict[str, Arrays]:
        """For each split, each method's scores of all its rows; for the first, also their `unlikeness`."""
        scores: dict[str, Arrays] = {name: {} for name in splits}
        kernel_methods = [method for method in self.methods if method in ("mkl", "svm")]
        problems, owners = {}, {}
        with progress("Folds", len(splits)) as advance:
            for name, split in splits.items():
                own, prepared = scratch / name, []
                for m, (modality, images) in enumerate(
                    self.images.items() if self.methods != ("demographics",) else ()
                ):
                    folders = modality_folder(own, m), scratch / "shared"
                    prepared.append(
                        prepare(runner, self.cohort, modality, images, split, self.settings, *folders)
                    )
                if prepared and name == next(iter(splits)):
                    scores[name]["unlikeness"] = np.max(
                        [unlikeness(runner, each, split) for each in prepared], 0
                    )
                if "rda" in self.methods:
                    scores[name] |= self._rda(runner, prepared, split, own)
                if "demographics" in self.methods:
                    scores[name]["demographics"] = demographics.scores(self.demographics, split)
                grams = [build_gram(runner, each.scans, each.shared) for each in prepared if kernel_methods]
                for method in kernel_methods:
                    for number, (suffix, chosen) in enumerate(_combinations(list(self.images)).items()):
                        key = f"{name}-{method}-{number}"
                        problems[key] = Problem(
                            [grams[m] for m in chosen], split, self.settings, method == "svm"
                        )
                        owners[key] = name, method + suffix, [prepared[m].levels for m in chosen]
                advance()
        fit_machines(runner, problems, scratch / "machines")
        for key, (name, method, levels) in owners.items():
            fitted = (scratch / "machines").load(key, "raw", "held_out")
            scores[name][method] = self._scores(fitted["raw"], fitted["held_out"], levels, splits[name])
        return scores

    @property
    def names(self) -> list[str]:
        """Every marker's name: the methods on all modalities, then on fewer, as in `rda:t1+fdg`."""
        suffixes = _combinations(list(self.images))
        return [
            m + suffix for suffix in suffixes for m in self.methods if not (suffix and m == "demographics")
        ]
