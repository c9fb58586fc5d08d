"""What a job will cost, worked out before it starts."""

from dataclasses import asdict, dataclass
from typing import Any

from distmarker.cluster.runner import Runner, worker_memory


@dataclass(frozen=True)
class Stage:
    """One stage of a job. Sizes are in bytes; `memory` is the peak of one task."""

    name: str
    tasks: int
    memory: int
    read: int = 0
    scratch: int = 0
    final: bool = False
    """Whether it is a final solve, which needs one large worker rather than many."""
    gpu: bool = False
    """Whether its tasks go to GPU workers, if there are any."""
    shared: bool = False
    """Whether it is done once for all the folds of a validation."""


@dataclass(frozen=True)
class Plan:
    """A job's stages, in order."""

    stages: tuple[Stage, ...]

    @property
    def largest(self) -> Stage:
        """The stage whose tasks need the most memory."""
        return max(self.stages, key=lambda stage: stage.memory)

    def check(self, runner: Runner) -> None:
        """Refuse a job that does not fit the workers, and have them ready their GPUs if it uses any."""
        for stage in sorted(self.stages, key=lambda stage: -stage.memory):
            runner.require(stage.name, stage.memory, stage.final)
        if any(stage.gpu for stage in self.stages):
            runner.prove_gpus()

    def to_json(self) -> dict[str, Any]:
        """The stages and their totals."""
        return {
            "stages": [asdict(stage) for stage in self.stages],
            "tasks": sum(stage.tasks for stage in self.stages),
            "peak_task_bytes": self.largest.memory,
            "worker_memory": worker_memory(max((s.memory for s in self.stages if not s.final), default=0)),
            "largest_worker_memory": worker_memory(self.largest.memory),
            "scratch_bytes": sum(stage.scratch for stage in self.stages),
            "read_bytes": sum(stage.read for stage in self.stages),
        }
