"""Scans: a template, times what disease, age, site and chance do to it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from distmarker.settings.simulate import SimulateSettings
from distmarker.simulate.brain import Brain, build_brain
from distmarker.simulate.subjects import MEAN_AGE, Stream, Subject, stream


@dataclass(frozen=True)
class Modality:
    """How one kind of scan behaves. Changes are in log units per unit of severity."""

    regions: tuple[str, ...]
    regional_change: float
    white: float
    grey: float
    level_change: float
    level_sd: float


MODALITIES = {
    "t1": Modality(("hippocampus", "temporal"), -0.115, white=0.2, grey=0.6, level_change=0, level_sd=0.02),
    "fdg": Modality(("precuneus", "parietal"), -0.115, white=4000, grey=9000, level_change=0, level_sd=0.8),
    "av45": Modality(("precuneus", "frontal"), 0.02, white=1.35, grey=1.05, level_change=0.22, level_sd=0.06),
}

_EXPRESSION_SD = 0.25
"""How far one modality's view of a subject strays from the hidden severity."""
_SMOOTH_SD, _WHITE_SD, _SITE_SD = 0.08, 0.03, 0.03
_LOSS_PER_YEAR = 0.005


@lru_cache(maxsize=len(MODALITIES))
def _maps(voxels: int, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The template, the planted weights and the pattern of ageing, each (voxels,)."""
    brain, modality = build_brain(voxels), MODALITIES[name]
    cortex = np.exp(-(((brain.depth - 0.85) / 0.2) ** 2))
    grey = np.maximum(cortex, brain.planted(("hippocampus", "striatum", "precuneus")))
    template = modality.white + (modality.grey - modality.white) * grey
    # Ageing reaches the hippocampus too, so a marker can mistake it for disease.
    ageing = 0.3 * cortex + brain.planted(("frontal", "motor")) + 0.5 * brain.planted(("hippocampus",))
    return template, brain.planted(modality.regions), ageing


def planted(brain: Brain, name: str) -> np.ndarray:
    """Where the disease acts in a modality: weights (voxels,) of 0.5 to 1, and 0 elsewhere."""
    return _maps(len(brain.depth), name)[1]


def draw_scan(subject: Subject, name: str, settings: SimulateSettings) -> np.ndarray:
    """A subject's in-mask values, (voxels,) float32, all positive."""
    brain, modality, index = build_brain(settings.voxels), MODALITIES[name], list(MODALITIES).index(name)
    template, weights, ageing = _maps(settings.voxels, name)
    random = stream(settings.seed, Stream.SCAN, subject.number, index)
    disease = settings.effect * (subject.severity + random.normal(0, _EXPRESSION_SD))
    level = modality.level_change * disease + random.normal(0, modality.level_sd)
    change = _SMOOTH_SD * brain.smooth_noise(random)
    change += _WHITE_SD * random.standard_normal(settings.voxels, np.float32)
    change += _SITE_SD * brain.smooth_noise(stream(settings.seed, Stream.SITE, subject.site, index))
    change += (modality.regional_change * disease) * weights
    change -= (_LOSS_PER_YEAR * (subject.age - MEAN_AGE)) * ageing
    return template * np.exp(change + level)
