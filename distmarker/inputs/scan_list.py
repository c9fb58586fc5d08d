"""Lists the scans that a subject table names, through its path columns or joined to path patterns."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.inputs.patterns import Key, Pattern, resolve
from distmarker.inputs.tables import Table
from distmarker.store.cohort import scan_label
from distmarker.store.folder import Folder

log = logging.getLogger("distmarker")

MAX_SCANS = 200_000
"""Rows of one cohort."""


@dataclass(frozen=True, eq=False)
class ScanList:
    """One row per subject and session."""

    keys: list[Key]
    table: pd.DataFrame
    id_column: str
    session_column: str
    files: dict[str, list[str]]
    """Each modality's address in each row; "" where there is none."""
    unmatched: dict[str, list[str]] = field(default_factory=dict)


def check_size(rows: int, name: object) -> None:
    """Refuse more rows than a cohort may have."""
    if rows > MAX_SCANS:
        raise UserError(f"{name} has {rows:,} rows; the limit for a cohort is {MAX_SCANS:,}.")


def _keys(table: Table, id_column: str, session_column: str) -> list[Key]:
    subjects = table.text(id_column).tolist()
    sessions = table.text(session_column).tolist() if session_column else [""] * len(subjects)
    keys = list(zip(subjects, sessions, strict=True))
    if repeated := [scan_label(*key) for key, count in Counter(keys).items() if count > 1]:
        remedy = "" if session_column else ", or name the column that tells scans apart with --session"
        raise UserError(
            f"{table.name} repeats {listing(repeated)} in column {id_column!r}. "
            f"Keep one row for each scan{remedy}."
        )
    return keys


def _sources(table: Table, images: Sequence[str], base: Folder) -> dict[str, str | Pattern]:
    """Each modality's column or pattern."""
    sources: dict[str, str | Pattern] = {}
    for text in images:
        name, named, rest = text.partition("=")
        if not named or text in table.columns or set(name) & set("/{*"):
            name, rest = "", text
        is_pattern = rest not in table.columns and bool(set(rest) & set("{*"))
        source = Pattern.parse(rest, base) if is_pattern else table.find(rest)
        name = name or ("image" if is_pattern else rest.strip())
        if name.casefold() in map(str.casefold, sources):
            raise UserError(f"Two --image options are both named {name!r}. Put NAME= in front of each.")
        sources[name] = source
    return sources


def _join(pattern: Pattern, keys: list[Key], by_session: bool) -> tuple[dict[Key, str], list[str]]:
    """The pattern's files under the table's own keys, and the files that no row claims."""
    subjects, rows = {subject for subject, _ in keys}, set(keys)
    before_subject, before_session = pattern.prefix("subject"), pattern.prefix("session")
    joined: dict[Key, str] = {}
    files, strays = pattern.find(subjects)
    for (subject, session), url in files.items():
        spellings = {
            (name, visit)
            for name in (subject, before_subject + subject)
            for visit in ((session, before_session + session) if by_session else (session,))
            if (name, visit if by_session else "") in rows
        }
        if len(spellings) > 1 or spellings & joined.keys():
            names = listing(sorted(scan_label(*key) for key in spellings))
            raise UserError(f"{url} does not match one row alone ({names}). Spell each ID in one way.")
        if spellings:
            joined[spellings.pop()] = url
        else:
            strays.append(url)
    return joined, strays


def list_scans(
    table: Table, base: Folder, images: Sequence[str], id_column: str, session_column: str
) -> ScanList:
    """List a table's scans. Its paths and the patterns in `images` are relative to `base`."""
    check_size(len(table), table.name)
    sources = _sources(table, images, base)
    keys = _keys(table, id_column, session_column)
    # Sessions that only the paths name turn one row of the table into several scans.
    expand = not session_column and any(isinstance(s, Pattern) and s.has_sessions for s in sources.values())
    found: dict[str, dict[Key, str]] = {}
    strays: list[str] = []
    for name, source in sources.items():
        if isinstance(source, str) and not expand:
            paths = zip(keys, table.labels(source), strict=True)
            found[name] = {key: resolve(path, base) for key, path in paths if path}
        elif isinstance(source, Pattern) and source.has_sessions == bool(session_column or expand):
            found[name], unclaimed = _join(source, keys, bool(session_column))
            strays += unclaimed
            log.info("%s: %d files match %s and a row of %s.", name, len(found[name]), source, table.name)
            if not found[name]:
                raise UserError(
                    f"No file of {source} matches a row of {table.name}. The files are "
                    f"{listing(unclaimed, 3)}; the rows are {listing((scan_label(*k) for k in keys), 3)}. "
                    "Check --id, and any prefix or leading zeros."
                )
        else:
            raise UserError(
                f"The scans have sessions, but --image {source} does not say which. "
                "Put {session} in every pattern, and give --session with a column of paths."
            )

    origin = {key: row for row, key in enumerate(keys)}
    lonely: list[str] = []
    if any(isinstance(source, Pattern) for source in sources.values()):
        scanned = {key for files in found.values() for key in files}
        origin = {key: origin[(key[0], "") if expand else key] for key in scanned}
        used = set(origin.values())
        lonely = [scan_label(*key) for row, key in enumerate(keys) if row not in used]
        keys = sorted(scanned, key=lambda key: (origin[key], key))
    if lonely:
        log.warning(
            "Rows of %s that match no file are left out (%d): %s.", table.name, len(lonely), listing(lonely)
        )
    if strays:
        log.warning(
            "Files that match no row of %s are left out (%d): %s.", table.name, len(strays), listing(strays)
        )
    frame = table.frame.iloc[[origin[key] for key in keys]].reset_index(drop=True)
    if expand:
        session_column = "session"
        while session_column in map(str.casefold, frame.columns):
            session_column = f"scan_{session_column}"
        frame.insert(1, session_column, [session for _, session in keys])
    files = {name: [urls.get(key, "") for key in keys] for name, urls in found.items()}
    return ScanList(keys, frame, id_column, session_column, files, {"rows": lonely, "files": strays})
