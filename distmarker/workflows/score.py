"""Scores a cohort with a stored marker."""

import logging
from collections.abc import Sequence

import pandas as pd

from distmarker.cluster import Runner, open_runner
from distmarker.cohorts.labels import identified
from distmarker.cohorts.matching import Matched
from distmarker.cohorts.site_reference import SiteReference
from distmarker.errors import listing
from distmarker.settings.compute import Compute
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location
from distmarker.store.model import Model
from distmarker.workflows.csv_output import check_csv, write_csv

log = logging.getLogger("distmarker")


def score(
    model: Location | Model,
    cohort: Location | Cohort,
    out: Location | None = None,
    *,
    site_reference: Location | Cohort | None = None,
    missing: Sequence[str] = (),
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Score every row of a cohort, and write the table to `out` if given.

    `score` runs from 0 to 1, control-like, or is the prediction of a numeric target, in its units. It is
    empty for a row that lacks a modality or a covariate.
    `atypical` marks scans unlike the training set, whose `unlikeness` is above 1.
    A harmonised model learns new sites from the cohort `site_reference`; `harmonised` says whose it knew.
    `missing` adds to the codes for missing values that the model was trained with.
    """
    check_csv(out, overwrite, inputs=[model, cohort, site_reference])
    matched = Matched.of(model, cohort, missing=missing)
    reference = None if site_reference is None else SiteReference.of(matched.model, site_reference, missing)
    with open_runner(compute, small=matched.small) as runner:
        matched = matched.knowing(reference.learn(runner)) if reference else matched
        scored = matched.score(runner)
    table = identified(matched.cohort)
    table["score"] = pd.Series(scored.scores, matched.rows)
    table["in_training"] = matched.in_training()
    unlikeness = pd.Series(scored.unlikeness, matched.rows).reindex(table.index)
    table["atypical"], table["unlikeness"] = unlikeness > 1, unlikeness.round(3)
    if matched.sites is not None:
        table["harmonised"] = table.index.isin(matched.rows[~matched.unharmonised])
    if table["atypical"].any():
        log.warning(
            "Unlike the training scans, so check their orientation, registration, smoothing, tracer and "
            "covariates before trusting their scores: %s.",
            listing(table["subject"][table["atypical"]]),
        )
    return write_csv(out, table)
