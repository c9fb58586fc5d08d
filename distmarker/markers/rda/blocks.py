"""Draws blocks of voxels from τ. A block is a row of column numbers, padded with -1."""

import numpy as np

from distmarker.markers.shares import divide_up

_ROUNDS = 16
_REWEIGH = 0.5
"""What a voxel's weight is multiplied by each time it is drawn into an overlapping block."""


def _weighted_order(tau: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The first `count` draws without replacement: the order in which exponential clocks ring."""
    times = rng.standard_exponential(len(tau), np.float32)
    times /= np.maximum(tau, np.float32(1e-30))
    times[tau == 0] = np.inf
    first = np.flatnonzero(times <= np.partition(times, count - 1)[count - 1])
    return first[np.argsort(times[first], kind="stable")[:count]]


def disjoint(tau: np.ndarray, count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Blocks that share no voxel. If the mask cannot fill them, they share it evenly."""
    order = _weighted_order(tau, min(int(np.count_nonzero(tau)), count * size), rng)
    lengths = len(order) // count + (np.arange(count) < len(order) % count)
    blocks = np.full((count, size), -1)
    blocks[np.arange(size) < lengths[:, None]] = order
    return blocks


def covering(weights: np.ndarray, count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Full blocks, in which no voxel is drawn again until all that have a weight have been."""
    each = min(int(np.count_nonzero(weights)), count * size)
    passes = [_weighted_order(weights, each, rng) for _ in range(divide_up(count * size, each))]
    return np.concatenate(passes)[: count * size].reshape(count, size)


def overlapping(tau: np.ndarray, count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Blocks drawn in rounds; a round's blocks are disjoint, and their voxels then lose weight."""
    weights, rounds = tau.astype(np.float32), []
    support = int(np.count_nonzero(tau))
    filled = min(size, support)
    # A round takes a small part of τ's effective support, or τ would have no say.
    effective = int(weights.sum() ** 2 / (weights @ weights))
    per_round = max(1, min(divide_up(count, _ROUNDS), effective // (4 * filled)))
    for start in range(0, count, per_round):
        drawn = _weighted_order(weights, min(per_round, count - start) * filled, rng)
        weights[drawn] *= _REWEIGH
        weights /= weights.max()
        rounds.append(rng.permutation(drawn).reshape(-1, filled))
    return np.pad(np.concatenate(rounds), ((0, 0), (0, size - filled)), constant_values=-1)


def local(
    tau: np.ndarray, count: int, size: int, rng: np.random.Generator, columns: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """Blocks drawn inside cubes whose centres are drawn from τ.

    `columns` is the image grid, holding each voxel's column or -1, and `reach` is half a cube's side
    along each axis, in voxels. A cube grows until it holds a block.
    """
    places = np.empty((len(tau), columns.ndim), int)
    places[columns[columns >= 0]] = np.argwhere(columns >= 0)
    filled, blocks = min(size, int(np.count_nonzero(tau))), np.full((count, size), -1)
    for block, centre in zip(
        blocks, rng.choice(places, count, p=tau.astype(float) / tau.sum(dtype=float)), strict=True
    ):
        inside, half = np.empty(0, int), reach
        while len(inside) < filled:
            cube = columns[tuple(map(slice, np.maximum(centre - half, 0), centre + half + 1))]
            inside = cube[cube >= 0]
            inside, half = inside[tau[inside] > 0], half + half // 4 + 1
        block[:filled] = inside[_weighted_order(tau[inside], filled, rng)]
    return blocks
