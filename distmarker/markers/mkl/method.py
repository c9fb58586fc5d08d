"""MKL from top to bottom: a Gram matrix per modality, then one SVM on a mix of their kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.plan import Stage
from distmarker.markers.gram import Gram, build_gram, gram_stage
from distmarker.markers.method import Description, Fitted, Method, Place, Problem, Stored
from distmarker.markers.mkl import machines, support
from distmarker.markers.mkl.kernels import NAMES
from distmarker.markers.mkl.scoring import MklScorer
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.scans import Scans
from distmarker.markers.split import Split


@dataclass(frozen=True)
class Compared:
    """A modality whose scans have been compared with each other."""

    modality: Prepared
    gram: Gram
    place: Place


class Mkl(Method[Compared]):
    """A support vector machine on eleven kernels per modality."""

    title = "MKL"
    kernels: ClassVar[tuple[str, ...]] = NAMES
    load = staticmethod(MklScorer)

    @property
    def norm(self) -> float | None:
        """The p under whose norm the kernels' weights are learned. None mixes them uniformly."""
        return self.settings.norm if len(self.kernels) > 1 else None

    @property
    def joins_modalities(self) -> bool:
        """Learned kernel weights already weigh the modalities."""
        return bool(self.norm)

    def plan(self, shapes: Mapping[str, Scans], split: Split, memory: int, saving: bool) -> list[Stage]:
        held = machines.machine_bytes(split, len(shapes), bool(self.norm))
        return [
            *(gram_stage(name, scans, memory) for name, scans in shapes.items()),
            Stage("Fitting the SVM", 1, held, 8 * len(shapes) * len(split.rows) ** 2, final=True),
            *(support.saving_stage(name, scans, split) for name, scans in shapes.items() if saving),
        ]

    def learn(self, runner: Runner, modality: Prepared, split: Split, place: Place) -> Compared:
        gram = build_gram(runner, modality.scans, modality.shared, f"Gram matrix of {modality.name}")
        return Compared(modality, gram, place)

    def combine(self, runner: Runner, problems: Sequence[Problem[Compared]]) -> list[Fitted]:
        options = machines.Options(len(self.kernels), self.settings.svm_c, self.norm, self.settings.seed)
        tasks = [machines.Task([part.gram for part in p.parts], p.split, p.place.scratch) for p in problems]
        machines.fit_machines(runner, tasks, options)
        return [self._keep(runner, problem) for problem in problems]

    def _keep(self, runner: Runner, problem: Problem[Compared]) -> Fitted:
        """Read a fitted machine, and store it with its support scans."""
        fitted = problem.place.scratch.load("machine")
        rows = np.flatnonzero(fitted["coefficients"])
        if problem.place.model:
            for part in problem.parts:
                support.save_support(runner, part.modality, problem.split, rows, part.place)
            whole = {key: fitted[key] for key in ("units", "weights", "scaled_weights", "offset", "c")}
            by_row = {key: fitted[key][..., rows] for key in ("coefficients", "norms")}
            problem.place.model.save("machine", whole | by_row)
        return Fitted(
            fitted["raw"],
            fitted["held_out"],
            {"c": float(fitted["c"]), "support": len(rows)},
            [
                {"kernel_weights": dict(zip(self.kernels, row.tolist(), strict=True))}
                for row in fitted["weights"]
            ],
        )

    @staticmethod
    def explain(settings: Mapping[str, Any]) -> str:
        norm = settings["norm"]
        return (
            "The multi-kernel support vector machine (MKL; Hinrichs et al. 2011) mixed 1 linear, "
            "5 polynomial and 5 Gaussian kernels per modality "
            + (f"with weights learned under the ℓ{norm:g} norm (Kloft et al. 2011)" if norm else "uniformly")
            + f", with {_choice_of_c(settings)}."
        )

    @staticmethod
    def describe(stored: Sequence[Stored]) -> Description:
        facts = [
            {key: each.details[key] for key in ("c", "support")}
            | {"kernel_weights": m.details["kernel_weights"]}
            for each in stored
            for m in each.modalities
        ]
        costs = ", ".join(f"{each.details['c']:.3g}" for each in stored)
        vectors = sum(each.details["support"] for each in stored)
        return Description(f"{vectors:,} support vectors (C = {costs})", facts)


class LinearSvm(Mkl):
    """The same machine on the linear kernel alone: a baseline."""

    title = "Linear SVM"
    kernels = NAMES[:1]

    @staticmethod
    def explain(settings: Mapping[str, Any]) -> str:
        return f"A linear support vector machine was fitted with {_choice_of_c(settings)}."


def _choice_of_c(settings: Mapping[str, Any]) -> str:
    cost = settings["svm_c"]
    return f"C = {cost:g}" if cost else "C from cross-validation on the training subjects"
