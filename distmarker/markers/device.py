"""How much work to give a device at once."""


def how_many_fit(device: str, each: int) -> int:
    """How many pieces of work of `each` bytes to do together: one on a CPU, and half a GPU's memory."""
    if device == "cpu":
        return 1
    import torch

    free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return max(1, free // (2 * each))
