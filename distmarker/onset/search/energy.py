"""The energy that ranks candidates, and the rules that end a search."""

import math
from collections.abc import Sequence

CHANCE_GAIN = 10


def energy(explained: float, bic: float, mean_bic: float, units: int, bic_weight: float) -> float:
    """Explained variance and BIC on one scale: 0 for predicting the mean, and 1 for a perfect model.

    The second term is a generalised R² less BIC's penalty. It takes BIC relative to the mean's, so the
    target's units cancel, and per subject, so that it does not saturate as the cohort grows.
    """
    return (1 - bic_weight) * explained + bic_weight * -math.expm1(min((bic - mean_bic) / units, 50))


def improves(new: float, old: float, units: int, added: float = 1) -> bool:
    """Whether an energy cuts the distance to a perfect model by enough for `added` more base kernels.

    The best of a layer's hundreds of children cuts it by several parts in n by chance alone.
    """
    return 1 - new < (1 - max(0.01, CHANCE_GAIN / max(units, 40))) ** added * (1 - old)


def converged(energies: Sequence[float], rule: str, units: int) -> bool:
    """Whether to stop, given the best energy of each layer so far. Layer 0 is the mean."""
    if rule == "paper":
        return energies[-1] >= 0.9 or (len(energies) > 2 and energies[-1] - energies[-2] <= 0.01)
    # One layer's grace lets a change pay off after the simplification that it allows. Looking further
    # risks only time, so it takes half the gain that adopting a kernel does.
    return len(energies) > 2 and not improves(max(energies), max(energies[:-2]), 2 * units)
