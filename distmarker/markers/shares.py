"""Cuts work into pieces."""


def divide_up(total: int, by: int) -> int:
    """The quotient, rounded up."""
    return -(-total // by)


def even_share(total: int, *, at_most: int) -> int:
    """The size of the largest piece, when `total` is cut evenly into the fewest that `at_most` allows."""
    return divide_up(total, divide_up(total, at_most))


def slabs(width: int, step: int) -> list[slice]:
    """Consecutive stretches of `step` that cover `width`."""
    return [slice(start, min(start + step, width)) for start in range(0, width, step)]
