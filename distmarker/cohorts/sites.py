"""Reads the column of sites, to train with and to score with."""

from collections.abc import Collection

import numpy as np

from distmarker.errors import UserError
from distmarker.inputs.column_names import Role, first_named
from distmarker.inputs.table_text import label_key
from distmarker.inputs.tables import Table
from distmarker.settings.markers import MarkerSettings


def site_column(table: Table, settings: MarkerSettings, covariates: Collection[str]) -> str | None:
    """The column that is named, or else one that is named like a site and is not the target itself."""
    predicted = table.find(settings.predicted)
    if settings.site:
        if (column := table.find(settings.site)) == predicted:
            raise UserError(f"{column!r} is what is predicted, so it cannot be the column of sites.")
    else:
        column = first_named(Role.SITE, [name for name in table.columns if name != predicted]) or ""
    found = column if column and table.has(column) else None
    if settings.harmonise and not found:
        raise UserError("--harmonise needs a column of sites, and the table has none. Name it with --site.")
    if settings.harmonise and found in covariates:
        raise UserError(f"--harmonise already removes the effect of {found!r}: drop --adjust {found}.")
    return found


def sites_to_score(table: Table, column: str, known: Collection[str]) -> np.ndarray:
    """Each row's site, from a model's `column` or one named like it. The `known` keep their spelling."""
    found = column if table.has(column) else first_named(Role.SITE, table.columns)
    if not found:
        raise UserError(
            f"The model harmonises sites, and {table.name[0].lower()}{table.name[1:]} has no column "
            f"{column!r} with each scan's site. Add one, and ingest again."
        )
    spellings = {label_key(site): site for site in known}
    return np.array([spellings.get(label_key(site), site) for site in table.labels(found)], object)
