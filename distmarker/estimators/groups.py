"""Which rows of an estimator's X are one person."""

from typing import Any

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.inputs.column_names import Role, is_named, spelt_like
from distmarker.inputs.people import kept_together


def _refuse_id_columns(frame: pd.DataFrame) -> None:
    names = [column for column in frame.columns if isinstance(column, str)]
    roles = Role.PERSON, Role.ID, Role.ROW_NUMBER
    suspects = frame[spelt_like([spelling for role in roles for spelling in role.value], names)]
    ids = [
        repr(name)
        for name, values in suspects.items()
        if values.nunique() > 2 and not (pd.to_numeric(values, errors="coerce") % 1 > 0).any()
    ]
    if ids:
        raise UserError(
            f"X has {listing(ids)}, which names subjects or numbers rows and would be learned as a "
            "measurement. Drop it from X, and pass the subjects' IDs as `groups`."
        )


def row_groups(X: Any, groups: Any) -> np.ndarray | None:
    """A number that rows of one person share: by `groups`, or by a frame's index of IDs, if any."""
    if isinstance(X, pd.DataFrame):
        _refuse_id_columns(X)
        holds_ids = X.index.inferred_type == "string" or is_named(str(X.index.name), Role.PERSON, Role.ID)
        groups = X.index if groups is None and holds_ids else groups
    if groups is None:
        return None
    given = np.asarray(groups, object).ravel()
    if pd.isna(given).any():
        raise UserError("`groups` has missing values. Give every row its subject or family.")
    return pd.factorize(kept_together(given))[0]
