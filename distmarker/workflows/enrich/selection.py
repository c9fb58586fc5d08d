"""Checks what `--event` counts as converted."""

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.scales import find_scale


def refuse_middle_stage(name: str, values: np.ndarray, converted: np.ndarray) -> None:
    """On a clinical scale, whoever is past the stage that counts as converted must count too."""
    if not find_scale(name) or not converted.any():
        return
    counted, others = np.unique(values[converted]), values[~converted]
    if (others < counted[0]).any() and (others > counted[-1]).any():
        raise UserError(
            f"--event counts only a {name} of {listing(f'{value:g}' for value in counted)}, so subjects past "
            f"that stage would count as not converted. Give --event '{name}>={counted[0]:g}', or "
            f"'{name}<={counted[-1]:g}' if low is worse."
        )
