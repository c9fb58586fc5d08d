"""rDA from top to bottom: weigh the voxels, draw blocks, train autoencoders on each, and pool them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.plan import Stage
from distmarker.markers.method import Fitted, Method, Place, Problem, Shareable
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.rda import costs, words
from distmarker.markers.rda.blend import blend
from distmarker.markers.rda.cover import Cover, train_cover
from distmarker.markers.rda.ensemble import Ensemble
from distmarker.markers.rda.holdout import Holdout
from distmarker.markers.rda.learners import Learners, train_learners
from distmarker.markers.rda.pooling import pool
from distmarker.markers.rda.readout import read_out
from distmarker.markers.rda.regrouping import regroup
from distmarker.markers.rda.scoring import RdaScorer
from distmarker.markers.rda.tessellations import draw_blocks, draw_cover, weigh_voxels
from distmarker.markers.scans import Scans
from distmarker.markers.split import Split


@dataclass(frozen=True)
class Trained:
    """One modality's autoencoders."""

    learners: Learners
    cover: Cover | None


class Rda(Method[Trained]):
    """Randomized denoising autoencoders."""

    title = "rDA"
    shareable = Shareable(
        ("blocks.npz", "pooling.npz", "learners/*.npz", "cover/*.npz"), ("intercept", "ensemble", "cover")
    )
    load = staticmethod(RdaScorer)
    explain = staticmethod(words.explain)
    describe = staticmethod(words.describe)

    @property
    def joins_modalities(self) -> bool:
        """Without inner folds there is nothing to fuse on, so one ridge pools all, as in the paper."""
        return not self.settings.holdout_folds

    def plan(self, shapes: Mapping[str, Scans], split: Split, memory: int, saving: bool) -> list[Stage]:
        return costs.stages(shapes, split, self.settings)

    def learn(self, runner: Runner, modality: Prepared, split: Split, place: Place) -> Trained:
        settings, scratch, shape = self.settings, place.scratch, (len(split.y), modality.scans.width)
        # Each inner fold gets a tessellation, whose τ, blocks and learners never see it.
        holdout = Holdout.of(split, settings)
        ensemble = Ensemble.shape(settings, len(holdout.learns), *shape)
        learners, cover = Learners(ensemble, scratch / "outputs", place.model), None
        if covering := Ensemble.cover(settings, *shape):
            cover = Cover(covering, scratch / "hidden", place.model and place.model / "cover")
        if learners.untrained() or (cover and not cover.is_trained()):
            taus = weigh_voxels(runner, modality, split, holdout, settings, scratch / "tau")
            blocks = draw_blocks(modality, ensemble, taus, settings)
            covered = draw_cover(modality, covering, settings)
            if place.model:
                place.model.save("blocks", {"blocks": blocks, "cover": covered, "tau": np.mean(taus, 0)})
            voxels = regroup(runner, modality, ensemble, blocks, covered, scratch / "regrouped")
            train_learners(runner, modality, learners, voxels, split, holdout, settings)
            if cover:
                train_cover(runner, modality, cover, voxels, split, settings)
        scratch.remove("regrouped")
        return Trained(learners, cover)

    def combine(self, runner: Runner, problems: Sequence[Problem[Trained]]) -> list[Fitted]:
        return [self._pool(runner, problem) for problem in problems]

    def _pool(self, runner: Runner, problem: Problem[Trained]) -> Fitted:
        """Weigh the learners by their outputs on the fold that each did not see, and blend in the cover."""
        split, scratch, ensembles = problem.split, problem.place.scratch, [p.learners for p in problem.parts]
        holdout = Holdout.of(split, self.settings)
        pooled = pool(runner, ensembles, split, holdout, self.settings, scratch)
        by_modality: list[dict[str, Any]] = [
            {"ensemble": asdict(learners.ensemble), "learners": len(weights["weights"])}
            for learners, weights in zip(ensembles, pooled.weights, strict=True)
        ]
        if cover := problem.parts[0].cover:  # It needs inner folds, with which a problem has one modality.
            readout = read_out(runner, cover, split, holdout, scratch / "readout")
            pooled, share = blend(pooled, readout, split)
            by_modality[0] |= {"cover": asdict(cover.shape), "cover_share": share}
        for learners, weights in zip(ensembles, pooled.weights, strict=True):
            if learners.model:
                learners.model.save("pooling", weights)
        return Fitted(pooled.raw, pooled.held_out, {"intercept": pooled.intercept}, by_modality)
