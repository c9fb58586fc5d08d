"""An rDA in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from distmarker.markers.method import Description, Stored
from distmarker.markers.rda.ensemble import Ensemble

_TAU = {
    "evidence": "the evidence that their mean or spread follows the target",
    "kl": "the Kullback–Leibler divergence between the groups",
    "t": "their t-scores",
}
_COVER = (
    " One-layer autoencoders, trained without labels on blocks that span the mask evenly, added a ridge "
    "regression on their hidden units. Its penalty and its share were set on the same inner folds."
)


def explain(settings: Mapping[str, Any]) -> str:
    """The sentences for a paper's methods."""
    weights = "a prior map" if settings["prior"] else _TAU.get(settings["tau"])
    folds, target = settings["holdout_folds"], "their mean" if settings["shrink"] == "mean" else "zero"
    layers = " and ".join(map(str, settings["layers"]))
    return (
        f"Randomized denoising autoencoders (rDA; Ithapu et al. 2015) used {settings['layout']} blocks of "
        f"voxels, drawn {f'with weights from {weights}' if weights else 'uniformly'}. Each block had "
        f"{settings['learners_per_block']} autoencoders with layers of {layers} "
        f"units, pretrained for {settings['pretraining_epochs']} epochs per layer and fine-tuned for "
        f"{settings['tuning_epochs']}. A ridge regression (λ = {settings['penalty']:g}, shrinking toward "
        f"{target}) pooled their outputs on "
        + (f"subjects that each had not seen ({folds} inner folds)." if folds else "the training subjects.")
        + (_COVER if folds and settings.get("cover") else "")
    )


def describe(stored: Sequence[Stored]) -> Description:
    """The counts of learners and blocks."""
    facts = []
    for modality in (modality for each in stored for modality in each.modalities):
        ensemble, learners = Ensemble(**modality.details["ensemble"]), modality.details["learners"]
        facts.append({"learners": learners, "blocks": ensemble.blocks, "block_size": ensemble.size})
        if "cover_share" in modality.details:
            facts[-1]["cover_share"] = round(modality.details["cover_share"], 2)
    learners, blocks = (sum(each[key] for each in facts) for key in ("learners", "blocks"))
    return Description(f"{learners:,} autoencoders on {blocks:,} blocks", facts)
