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


@dataclass(frozen=True)
class Plan:
    """A job's stages, in order."""

    stages: tuple[Stage, ...]

    @property
    def largest(self) -> Stage:
        """The stage whose tasks need the most memory."""
        return max(self.stages, key=lambda stage: stage.memory)

    def check(self, runner: Runner) -> None:
        """Refuse a job that does not fit the workers."""
        runner.require(self.largest.name, self.largest.memory)

    def to_json(self) -> dict[str, Any]:
        """The stages and their totals."""
        return {
            "stages": [asdict(stage) for stage in self.stages],
            "tasks": sum(stage.tasks for stage in self.stages),
            "peak_task_bytes": self.largest.memory,
            "worker_memory": worker_memory(self.largest.memory),
            "scratch_bytes": sum(stage.scratch for stage in self.stages),
            "read_bytes": sum(stage.read for stage in self.stages),
        }
