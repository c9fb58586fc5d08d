"""The torch device of a task, settled on the worker that runs it."""

from distmarker.errors import UserError


def resolve(device: str) -> str:
    """Turn auto, cpu or cuda into cpu or cuda."""
    if device == "cpu":
        return device
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise UserError(
            "A worker declares a GPU, but its torch sees none. Install a CUDA build of torch there."
        )
    return "cuda" if torch.cuda.is_available() else "cpu"


def how_many_fit(device: str, each: int) -> int:
    """How many pieces of work of `each` bytes to do together: one on a CPU, and half a GPU's memory."""
    if device == "cpu":
        return 1
    import torch

    free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return max(1, free // (2 * each))
