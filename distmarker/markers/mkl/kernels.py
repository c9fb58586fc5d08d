"""The eleven kernels of a modality, all computed from inner products of centred scans."""

from collections.abc import Iterator

import numpy as np

from distmarker.markers.products import Products

DEGREES = (2, 3, 4, 5, 6)
GAMMAS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)
"""In units of one over the training scans' mean squared norm."""
NAMES = ("linear", *(f"polynomial {p}" for p in DEGREES), *(f"gaussian 1/{round(1 / g)}" for g in GAMMAS))


def kernels(products: Products, unit: float) -> Iterator[np.ndarray]:
    """Yield each kernel in the order of `NAMES`, with products measured in `unit`."""
    inner = products.inner / unit
    yield inner
    for degree in DEGREES:
        base = 1 + inner / degree
        power = base * base
        for _ in range(degree - 2):
            power *= base
        yield power
    distances = np.maximum((products.row_norms[:, None] + products.column_norms) / unit - 2 * inner, 0)
    for gamma in GAMMAS:
        yield np.exp(-gamma * distances)


def spread(kernel: np.ndarray) -> float:
    """The training scans' variance in a kernel's feature space. Kernels are divided by it before mixing."""
    return max(float(np.diag(kernel).mean() - kernel.mean()), 1e-12)


def mix(products: Products, unit: float, weights: np.ndarray) -> np.ndarray:
    """The weighted sum of the first `len(weights)` kernels."""
    total = np.zeros_like(products.inner)
    for weight, kernel in zip(weights, kernels(products, unit), strict=False):
        total += weight * kernel
    return total
