"""Pairs each of a rule's markers with the model that gives it, or refuses."""

import logging
from collections.abc import Mapping
from typing import Any

from distmarker.cohorts.site_reference import SiteReference
from distmarker.errors import UserError
from distmarker.markers.method import METHODS
from distmarker.markers.models import harmonised_sites
from distmarker.markers.sharing import cannot_share, shareable
from distmarker.screening.choice import spelt_as
from distmarker.settings.study import ONSET
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location
from distmarker.store.model import Model
from distmarker.store.record import read_record
from distmarker.trials.rules.rule import Rule

log = logging.getLogger("distmarker")
_FAR = 3
"""How many SDs of a numeric target the mean of its predictions may lie from its own."""


def open_model(path: Location) -> Model:
    """A model that can be shared."""
    if read_record(path)["kind"] == "onset":
        raise cannot_share(f"{path} is an onset model, a Gaussian process, which")
    model = Model.open(path)
    shareable(model.record["method"], f"The model {path}")
    return model


def _method_named(marker: str) -> str | None:
    """The method in a marker's name, as `validate` and studies write them: `rda`, or `rda:t1`."""
    method = marker.partition(":")[0].casefold()
    return method if method in METHODS else None


def _refuse_if_modelled(marker: str, known: Mapping[str, Any]) -> None:
    """Refuse a marker that has no model, and that no site could measure without one."""
    method, scored = _method_named(marker), known.get("scored", True)
    if method:
        shareable(method, f"The marker {marker!r}")
    if marker == ONSET and scored:
        raise cannot_share(f"The marker {marker!r} is from an onset model, a Gaussian process, which")
    if method or (scored and marker.casefold() == "score"):
        raise UserError(
            f"The rule uses {marker!r}, which is a model's score. Give the model that made it, as "
            f"--model {marker}=MODEL, or lock another rule with --marker."
        )


def _refuse_another(marker: str, model: Model, known: Mapping[str, Any]) -> None:
    """Refuse a model that cannot have given this marker's values."""
    method, _, modalities = marker.casefold().partition(":")
    wrong = f"The model {model.folder} did not give the marker {marker!r}:"
    remedy = "Give the model whose scores the enrichment used."
    if _method_named(marker):
        others = modalities and set(modalities.split("+")) != set(map(str.casefold, model.grids))
        if method != model.record["method"] or others:
            raise UserError(f"{wrong} it is {model.record['method']} on {'+'.join(model.grids)}. {remedy}")
    units = model.record["calibration"].get("units")
    low, high = (units[0] - _FAR * units[1], units[0] + _FAR * units[1]) if units else (0, 1)
    if not low <= known.get("mean", low) <= high:
        raise UserError(
            f"{wrong} its scores run from {low:.3g} to {high:.3g}, and {marker} averages {known['mean']:g}. "
            f"{remedy}"
        )
    if known.get("scored") == "validate":
        log.warning(
            "The rule was found on out-of-fold scores of %s, whose scale is only roughly the model's. "
            "Confirm it on the model's own scores, with enrich --rule-from.",
            marker,
        )


def paired(
    rule: Rule, given: Mapping[str, Model], columns: Mapping[str, Mapping[str, Any]]
) -> dict[str, Model]:
    """The models by marker, in the rule's spelling. Candidates give the other columns as values."""
    where = f"the rule that is to be locked, on {rule.marker},"
    models = {
        spelt_as(name, rule.columns, "marker", f"--model {name}: {where}"): given[name] for name in given
    }
    for marker in rule.columns:
        if marker in models:
            _refuse_another(marker, models[marker], columns.get(marker, {}))
        else:
            _refuse_if_modelled(marker, columns.get(marker, {}))
    return models


def site_references(models: Mapping[str, Model], cohort: Cohort) -> dict[str, SiteReference]:
    """What a reference cohort can teach each of the models that harmonise sites."""
    if not (harmonised := {marker: model for marker, model in models.items() if harmonised_sites(model)}):
        raise UserError(
            "--site-reference is for a model that harmonises sites, and this rule has none. "
            "Leave it out, or train with --harmonise."
        )
    return {marker: SiteReference.of(model, cohort) for marker, model in harmonised.items()}
