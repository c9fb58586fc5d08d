"""rDA from top to bottom: weigh the voxels, draw blocks, train autoencoders on each, and pool them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.plan import Stage
from distmarker.markers.method import Fitted, Method, Place, Problem
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.rda import costs, words
from distmarker.markers.rda.ensemble import Ensemble
from distmarker.markers.rda.holdout import Holdout
from distmarker.markers.rda.learners import Learners, train_learners
from distmarker.markers.rda.pooling import pool
from distmarker.markers.rda.regrouping import regroup
from distmarker.markers.rda.scoring import RdaScorer
from distmarker.markers.rda.tessellations import draw_blocks, weigh_voxels
from distmarker.markers.scans import Scans
from distmarker.markers.split import Split


class Rda(Method[Learners]):
    """Randomized denoising autoencoders."""

    title = "rDA"
    load = staticmethod(RdaScorer)
    explain = staticmethod(words.explain)
    describe = staticmethod(words.describe)

    @property
    def joins_modalities(self) -> bool:
        """Without inner folds there is nothing to fuse on, so one ridge pools all, as in the paper."""
        return not self.settings.holdout_folds

    def plan(self, shapes: Mapping[str, Scans], split: Split, memory: int, saving: bool) -> list[Stage]:
        return costs.stages(shapes, split, self.settings)

    def learn(self, runner: Runner, modality: Prepared, split: Split, place: Place) -> Learners:
        settings, scratch = self.settings, place.scratch
        # Each inner fold gets a tessellation, whose τ, blocks and learners never see it.
        holdout = Holdout.of(split, settings)
        ensemble = Ensemble.shape(settings, len(holdout.learns), len(split.y), modality.scans.width)
        learners = Learners(ensemble, scratch / "outputs", place.model)
        if learners.untrained():
            taus = weigh_voxels(runner, modality, split, holdout, settings, scratch / "tau")
            blocks = draw_blocks(modality, ensemble, taus, settings)
            if place.model:
                place.model.save("blocks", {"blocks": blocks, "tau": np.mean(taus, 0)})
            voxels = regroup(runner, modality, ensemble, blocks, scratch / "regrouped")
            train_learners(runner, modality.name, learners, voxels, split, holdout, settings)
        scratch.remove("regrouped")
        return learners

    def combine(self, runner: Runner, problems: Sequence[Problem[Learners]]) -> list[Fitted]:
        return [self._pool(runner, problem) for problem in problems]

    def _pool(self, runner: Runner, problem: Problem[Learners]) -> Fitted:
        """Weigh the learners by their outputs on the fold that each did not see."""
        holdout = Holdout.of(problem.split, self.settings)
        pooled = pool(runner, problem.parts, problem.split, holdout, self.settings, problem.place.scratch)
        by_modality = []
        for learners, weights in zip(problem.parts, pooled.weights, strict=True):
            if learners.model:
                learners.model.save("pooling", {"weights": weights})
            by_modality.append({"ensemble": asdict(learners.ensemble), "learners": len(weights)})
        return Fitted(pooled.raw, pooled.held_out, {"intercept": pooled.intercept}, by_modality)
