"""The ridge from top to bottom: a Gram matrix, one decomposition for every penalty, and a weight map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from distmarker.cluster import Runner
from distmarker.cluster.plan import Stage
from distmarker.markers.gram import Gram, build_gram, gram_stage
from distmarker.markers.method import Description, Fitted, Method, Place, Problem, Shareable, Stored
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.ridge import solving
from distmarker.markers.ridge.weight_map import RidgeScorer, mapping_stage, weight_map
from distmarker.markers.scans import Scans
from distmarker.markers.split import Split


@dataclass(frozen=True)
class Solvable:
    """A modality, and what its ridge is solved from."""

    modality: Prepared
    source: Gram | Scans
    place: Place


class Ridge(Method[Solvable]):
    """Least squares on every voxel, with the penalty that best predicts subjects who were left out."""

    title = "Ridge"
    shareable = Shareable(("ridge.npz",), ("penalty",))
    load = staticmethod(RidgeScorer)

    def plan(self, shapes: Mapping[str, Scans], split: Split, memory: int, saving: bool) -> list[Stage]:
        stages = []
        for name, scans in shapes.items():
            narrow, held = solving.is_narrow(scans, split), solving.solving_bytes(split, scans.width)
            stages += [] if narrow else [gram_stage(name, scans, memory)]
            stages.append(
                Stage(solving.STAGE, 1, held, scans.bytes if narrow else 8 * len(split.rows) ** 2, final=True)
            )
            stages += [mapping_stage(name, scans, split)] if saving else []
        return stages

    def learn(self, runner: Runner, modality: Prepared, split: Split, place: Place) -> Solvable:
        if solving.is_narrow(modality.scans, split):
            return Solvable(modality, modality.scans, place)
        gram = build_gram(runner, modality.scans, modality.shared, f"Gram matrix of {modality.name}")
        return Solvable(modality, gram, place)

    def combine(self, runner: Runner, problems: Sequence[Problem[Solvable]]) -> list[Fitted]:
        solving.solve_ridges(
            runner, [solving.Task(p.parts[0].source, p.split, p.place.scratch) for p in problems]
        )
        return [self._keep(runner, problem) for problem in problems]

    def _keep(self, runner: Runner, problem: Problem[Solvable]) -> Fitted:
        """Read a solution, and store it as a weight map."""
        (part,), scratch = problem.parts, problem.place.scratch
        solved = scratch.load("ridge")
        if part.place.model:
            found = weight_map(runner, part.modality, problem.split, solved["coefficients"], scratch / "map")
            part.place.model.save("ridge", found)
        return Fitted(solved["raw"], solved["held_out"], {"penalty": float(solved["penalty"])})

    @staticmethod
    def explain(settings: Mapping[str, Any]) -> str:
        return (
            "A ridge regression was fitted to each modality, with the penalty that gave the least squared "
            "error when each training subject was left out in turn."
        )

    @staticmethod
    def describe(stored: Sequence[Stored]) -> Description:
        weights = sum(each.modalities[0].details["voxels"] for each in stored)
        return Description(f"{weights:,} weights", [{"penalty": each.details["penalty"]} for each in stored])
