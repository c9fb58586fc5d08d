"""How markers were built, in words, from their settings."""

from collections.abc import Collection, Mapping
from typing import Any

from distmarker.report.part import in_words, sentences
from distmarker.settings.conditions import Condition

_TAU = {"kl": "the Kullback–Leibler divergence between the groups", "t": "their t-scores"}


def _preparation(settings: Mapping[str, Any]) -> str:
    scaling = {
        "auto": "Each scan was divided by its overall level, which was kept as a feature only if it "
        "separated the training groups.",
        "global": "Each scan was divided by its overall level.",
        "none": "Scans were not rescaled.",
    }[settings["scaling"]]
    classes = (Condition.of_label(settings["label"], settings[key]) for key in ("control", "case"))
    control, case = (str(each) if each.is_bound else each.value for each in classes)
    return sentences(
        f"Markers learned to tell {control} (score 1) from {case} (score 0)"
        + (f", in scans with {in_words(settings['where'])}." if settings.get("where") else "."),
        "Each scan was divided by its mean in a reference region." if settings["reference"] else scaling,
        settings["adjust"]
        and f"Voxels were adjusted for {in_words(settings['adjust'])}, on training scans only.",
    )


def _rda(settings: Mapping[str, Any]) -> str:
    weights = "a prior map" if settings["prior"] else _TAU.get(settings["tau"])
    folds, target = settings["holdout_folds"], "their mean" if settings["shrink"] == "mean" else "zero"
    return (
        f"Randomized denoising autoencoders (rDA; Ithapu et al. 2015) used {settings['layout']} blocks of "
        f"voxels, drawn {f'with weights from {weights}' if weights else 'uniformly'}. Each block had "
        f"{settings['learners_per_block']} autoencoders with layers of {in_words(settings['layers'])} "
        f"units, pretrained for {settings['pretraining_epochs']} epochs per layer and fine-tuned for "
        f"{settings['tuning_epochs']}. A ridge regression (λ = {settings['penalty']:g}, shrinking toward "
        f"{target}) pooled their outputs on "
        + (f"subjects that each had not seen ({folds} inner folds)." if folds else "the training subjects.")
    )


def _mkl(settings: Mapping[str, Any]) -> str:
    norm, cost = settings["norm"], settings["svm_c"]
    return (
        "The multi-kernel support vector machine (MKL; Hinrichs et al. 2011) mixed 1 linear, 5 polynomial "
        "and 5 Gaussian kernels per modality "
        + (f"with weights learned under the ℓ{norm:g} norm (Kloft et al. 2011)" if norm else "uniformly")
        + (f", with C = {cost:g}." if cost else ", with C from cross-validation on the training subjects.")
    )


def marker_methods(settings: Mapping[str, Mapping[str, Any]], without: Collection[str] = ()) -> str:
    """The paragraph for the methods in `settings`, less those that the page describes elsewhere."""
    new = {method: own for method, own in settings.items() if method not in without}
    described = [describe(new[name]) for name, describe in (("rda", _rda), ("mkl", _mkl)) if name in new]
    prepared = set(without) - {"demographics"}
    return sentences(not prepared and _preparation(next(iter(settings.values()))), *described)
