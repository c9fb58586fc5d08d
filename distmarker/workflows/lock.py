"""Freezes an enrichment's rule, with its models, as one result that may be sent to trial sites."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from distmarker.cluster import open_runner
from distmarker.cohorts.labels import open_cohort
from distmarker.cohorts.site_reference import SiteReference
from distmarker.markers.sharing import share_model
from distmarker.screening.choice import choose, for_candidates
from distmarker.screening.models import open_model, paired, site_references
from distmarker.settings.trials import Sizing
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Folder, Location, fingerprint
from distmarker.store.model import Model
from distmarker.store.output import open_output
from distmarker.store.record import Record
from distmarker.store.rule import KIND, LockedRule, model_folder, new_sites_folder
from distmarker.trials.advice import Advice
from distmarker.workflows.rules import read_advice

log = logging.getLogger("distmarker")

_DESIGN = {
    *("design", "horizon", "window", "visit_every", "event", "worse", "composite", "adjust_marker"),
    *Sizing.model_fields,
}
"""The settings that describe the trial. Others name files or subjects."""


def _design(advice: Advice) -> dict[str, Any]:
    """The trial that the rule was sized for."""
    sizer, advised = advice.sizer, advice.advised
    settings = sizer.analysis.model_dump(mode="json") | sizer.sizing.model_dump(mode="json")
    used = settings.keys() & _DESIGN - sizer.sizing.ignored().keys()
    sizes = {name: advised.sizes[name] for name in ("n_per_arm", "n_total", "screened")}
    sizes |= {name: getattr(advised, name) for name in ("reduction", "reduction_low", "reduction_high")}
    return (
        {"outcome": advice.head["outcome"]}
        | {name: value for name, value in settings.items() if name in used and value not in (None, [])}
        | (sizes if advice.options else {})  # Without any, too few subjects were inside it, or all were.
        | {"demonstrated": bool(advice.demonstrated), "fixed_in_advance": advice.is_fixed}
    )


def _share(model: Model, reference: SiteReference | None, folder: Folder) -> Record:
    names: Sequence[str] = ()
    if reference:
        with open_runner(small=reference.matched.small) as runner:
            learned = reference.learn(runner)
        learned.save(new_sites_folder(folder))
        names = learned.names
    return share_model(model, folder) | {"new_sites": list(names)}


def lock(
    result: Location,
    rule: Location,
    models: Mapping[str, Location] | None = None,
    *,
    marker: str | None = None,
    outcome: str | None = None,
    drop: Sequence[str] = (),
    site_reference: Location | Cohort | None = None,
    overwrite: bool = False,
) -> LockedRule:
    """Write the rule that the enrichment `result` advises to the folder `rule`.

    `models` has the model of each marker that is a model's score. `marker` and `outcome` pick one row of
    the summary, and `drop` names columns of `--where` that candidates are not to be asked.
    Models that harmonise sites learn new ones from the cohort `site_reference`.
    """
    given = {name: open_model(path) for name, path in (models or {}).items()}
    advice = choose(read_advice(result), marker, outcome, given)
    analysis, columns, found = advice.sizer.analysis, advice.sizer.effects.columns, advice.rule()
    assert found
    found = for_candidates(found, columns, drop, analysis.id)
    used = paired(found, given, columns)
    if not advice.demonstrated:
        log.warning("This rule was fixed in advance, and %s demonstrates no gain from it.", result)
    details = {
        "rule": found.to_json(),
        "columns": {name: columns.get(name, {}) for name in found.columns},
        "missing": analysis.missing,
        "design": _design(advice),
    }
    cohort = None if site_reference is None else open_cohort(site_reference)
    references = {} if cohort is None else site_references(used, cohort)
    run = fingerprint(
        details, {name: model.record for name, model in used.items()}, cohort and cohort.fingerprint
    )
    with open_output(rule, KIND, run, overwrite=overwrite, inputs=[result, cohort, *used.values()]) as output:
        shared = {
            name: _share(model, references.get(name), model_folder(output.stage, number))
            for number, (name, model) in enumerate(used.items())
        }
        output.publish(details | {"models": shared})
    return LockedRule.open(rule)
