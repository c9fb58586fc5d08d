"""Which of the workers that declare a GPU can compute on it."""

import logging
import uuid
from collections.abc import Hashable

from distributed import Client, Future

from distmarker.cluster.runner import Gpu
from distmarker.errors import UserError

log = logging.getLogger("distmarker")


def prove() -> Gpu:
    """Run a small product on this worker's GPU.

    Counting devices is no proof: torch counts one that its build or the driver cannot use.
    """
    import torch

    ones = torch.ones(64, 64, device="cuda")
    if (ones @ ones).sum().item() != 64**3:
        raise RuntimeError("a small product came out wrong")
    torch.cuda.empty_cache()
    return Gpu("cuda", torch.cuda.mem_get_info()[0])


def _run_proof() -> Gpu:
    return prove()  # Looked up on the worker.


class GpuWorkers:
    """Proves each GPU worker once, in the background, while the other workers get on with the job."""

    def __init__(self, client: Client, required: bool) -> None:
        self._client = client
        self._required = required
        self._proofs: dict[Hashable, Future] = {}
        self.passed: dict[Hashable, Gpu] = {}
        """The GPU of each worker that passed, by the worker's name."""
        self.failed: set[Hashable] = set()

    def check(self, names: list[Hashable]) -> bool:
        """Start the proofs that these workers lack, and take in the results. True once all have one."""
        for name in names:
            if name not in self._proofs:
                key = f"distmarker-proof-{uuid.uuid4().hex}"
                self._proofs[name] = self._client.submit(_run_proof, key=key, workers=[name], priority=1)
            if name not in self.passed and name not in self.failed and self._proofs[name].done():
                self._take_result(name)
        return all(name in self.passed or name in self.failed for name in names)

    def _take_result(self, name: Hashable) -> None:
        fault = self._proofs[name].exception()
        if fault is None:
            self.passed[name] = self._proofs[name].result()
            return
        cause = str(fault).strip().partition("\n")[0].rstrip(".")
        message = f"Worker {name} cannot compute on its GPU: {cause}."
        advice = "Install a CUDA build of torch that suits its driver and card"
        if self._required:
            raise UserError(f"{message} {advice}, or use --device cpu.")
        self.failed.add(name)
        log.warning("%s It will serve as a CPU worker. %s to use the GPU.", message, advice)
