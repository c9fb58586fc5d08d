"""Whether a marker told apart the training subjects whom it had not seen, within their sites."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distmarker.markers.fitting import Marker, Training
from distmarker.markers.fusion import EVIDENCE


def measure_skill(training: Training, marker: Marker) -> float | None:
    """By how many standard errors its out-of-fold scores follow the target; None without inner folds."""
    if not (held_out := [each.held_out for each in marker.solved if each.held_out is not None]):
        return None
    split = training.split
    levels = [modality.levels[split.training] for modality in training.modalities]
    logits = marker.calibration.logits(np.column_stack(held_out), levels, split.design[split.training])
    return round(split.rank_test(logits), 2)


def lacks_skill(record: Mapping[str, Any]) -> bool:
    """Whether a model is known to have none. Format 1, and a marker without inner folds, do not say."""
    return record.get("skill") is not None and record["skill"] <= EVIDENCE
