"""Merges newly listed scans into the rows and the table of an existing cohort."""

import logging

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.scan_list import ScanList, check_size
from distmarker.store.cohort import Cohort, scan_label

log = logging.getLogger("distmarker")


def _spelled_as(name: str, known: list[str]) -> str:
    return name if name in known else next((k for k in known if k.casefold() == name.casefold()), name)


def merge(base: Cohort, new: ScanList, *, has_features: bool) -> ScanList:
    """The cohort's rows, then the new ones. The new table's cells replace the old, blank or not.

    Without scans or features, the table only updates rows: all of a subject's, if it has no sessions.
    """
    per_subject = not new.files and not new.session_column
    if bool(base.session_column) != bool(new.session_column) and not per_subject:
        has = "has sessions" if base.session_column else "has no sessions"
        raise UserError(f"{base.folder} {has}, so the new scans must be keyed alike. Check --session.")
    keys = list(zip(base.subjects.tolist(), base.sessions.tolist(), strict=True))
    stored = {(subject, "" if per_subject else session) for subject, session in keys}
    fresh = [key for key in new.keys if key not in stored]
    unmatched = new.unmatched
    if new.files or (has_features and not (per_subject and base.session_column)):
        keys += fresh
        check_size(len(keys), base.folder)
    elif fresh:
        unmatched = {"rows": [scan_label(*key) for key in fresh], "files": []}
        if len(fresh) == len(new.keys):
            raise UserError(
                f"No row of the table ({listing(unmatched['rows'], 3)}) is in {base.folder} "
                f"({listing(base.subjects, 3)}). Check --id; to add rows, give --image or --features."
            )
        log.warning(
            "Rows that are not in the cohort are left out (%d): %s.", len(fresh), listing(unmatched["rows"])
        )

    place = {key: row for row, key in enumerate(new.keys)}
    source = np.array([place.get((subject, "" if per_subject else session), -1) for subject, session in keys])
    listed = source >= 0
    if not new.files and not has_features and not listed.all():
        others = [scan_label(*keys[row]) for row in np.flatnonzero(~listed)]
        log.warning(
            "Stored rows that are not in the table keep their cells (%d): %s.",
            len(others),
            listing(others),
        )
    table = base.table.reindex(range(len(keys)), fill_value="")
    renamed = {new.id_column: base.id_column, new.session_column: base.session_column}
    changed = {}
    for column in new.table.columns:
        name = renamed.get(column) or _spelled_as(column, list(base.table.columns))
        if column not in renamed and name in (base.id_column, base.session_column):
            continue
        old = table[name].to_numpy(object) if name in table else np.full(len(keys), "", object)
        table[name] = cells = np.where(listed, new.table[column].to_numpy(object)[source], old)
        changed[name] = np.count_nonzero((cells != old)[: len(base)])
    if any(changed.values()):
        log.info(
            "Cells updated: %s.", listing(f"{count} in {name}" for name, count in changed.items() if count)
        )

    files = {name: [""] * len(keys) for name, modality in base.modalities.items() if not modality.features}
    for name, urls in new.files.items():
        files[_spelled_as(name, list(base.modalities))] = [urls[row] if row >= 0 else "" for row in source]
    return ScanList(keys, table, base.id_column, base.session_column, files, unmatched)
