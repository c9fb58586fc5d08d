"""Tells the person from an ID that also names a visit, as FreeSurfer's `X_tp1.long.X` does."""

import logging
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

log = logging.getLogger("distmarker")

_LONGITUDINAL = re.compile(r"(?P<visit>.+)\.long\.(?P<person>[^/]+)/?")
_BIDS = re.compile(r"(?P<person>.+?)[_/.-](?P<visit>(ses|run)-.+)")
_NUMBERED = "tp|time(point)?|visit|session|ses|wave|scan|mri?|fu|follow-?up|v|m|months?|y|years?|w|weeks?"
_NAMED = "bl|base(line)?|sc(reening)?|fu|follow-?up|pre|post"
_SUFFIXED = re.compile(
    rf"(?P<person>.+?)([_.-]|(?<=\d)(?=v|tp))(?P<visit>({_NUMBERED})[_-]?\d{{1,4}}|{_NAMED})", re.IGNORECASE
)
_DATE = r"(19|20)\d\d[_.-]?(0[1-9]|1[0-2])[_.-]?(0[1-9]|[12]\d|3[01])"
_DATED = re.compile(rf"(?P<person>.*?\d)[_.-](?P<visit>([a-z][a-z\d]*_)?(d\d{{4}}|{_DATE}))", re.IGNORECASE)
"""A date, or days since entry as in OASIS-3's OAS30001_MR_d0129. Each person has their own."""
_COUNTED = re.compile(r"(?P<stem>.+?)(?P<ending>[_.-]\d{1,2}|(?<=\d)[_.-]?[a-f])", re.IGNORECASE)


def _split_by_convention(identifier: str) -> tuple[str, str] | None:
    if found := _LONGITUDINAL.fullmatch(identifier):
        return found["person"], found["visit"].removeprefix(found["person"]).lstrip("_.-")
    if found := _BIDS.fullmatch(identifier):
        return found["person"], found["visit"]
    return None


def people_and_visits(ids: Iterable[object]) -> tuple[np.ndarray, np.ndarray]:
    """Each ID's person and visit. An ID that names no visit is its own person, and its visit is ""."""
    places, distinct = pd.factorize(np.array([str(identifier) for identifier in ids], object))
    split = {text: parts for text in distinct if (parts := _split_by_convention(text))}
    suffixed, dated = (
        {
            text: (found["person"], found["visit"])
            for text in distinct
            if text not in split and (found := pattern.fullmatch(text))
        }
        for pattern in (_SUFFIXED, _DATED)
    )
    # A cohort has more people than visits. Otherwise the suffix counts people, as in AD_M01 to AD_M40.
    if len({person for person, _ in suffixed.values()}) > len({visit for _, visit in suffixed.values()}):
        split |= suffixed
    dates_each = Counter(person for person, _ in dated.values())
    if len(dates_each) > max(dates_each.values(), default=0):
        split |= dated
    pairs = np.array([split.get(text, (text, "")) for text in distinct], object).reshape(-1, 2)
    return pairs[places, 0], pairs[places, 1]


def people(ids: Iterable[object]) -> np.ndarray:
    """Each ID's person."""
    return people_and_visits(ids)[0]


def kept_together(ids: Iterable[object]) -> np.ndarray:
    """A key for IDs that no split may part: those of one person, and those that may be, as P7_1 and P7_2.

    A bare ending may count visits, relatives or a site's people. It is safe to keep any of these together.
    """
    persons = people(ids)
    found = {text: parts for text in set(persons) if (parts := _COUNTED.fullmatch(text))}
    stems, endings = ({parts[name] for parts in found.values()} for name in ("stem", "ending"))
    counted = found if len(stems) > 2 * len(endings) else {}
    spelling: dict[str, str] = {}
    shortened = (counted[text]["stem"] if text in counted else text for text in persons)
    keys = np.array([spelling.setdefault(text.casefold(), text) for text in shortened], object)
    if len(spelling) < len(set(persons)):
        log.info("IDs that differ only in ending or letter case stay together, as %d groups.", len(spelling))
    return keys


def hides_visits(ids: np.ndarray) -> bool:
    """Whether some of the IDs differ only in their visit."""
    return len(set(people(ids))) < len(set(ids))


def seen_among(ids: Iterable[object], known: Iterable[object]) -> np.ndarray:
    """Which IDs are of a person who is among the `known` IDs, at any visit."""
    earlier = list(known)
    everyone = people([*earlier, *ids])
    return pd.Index(everyone[len(earlier) :]).isin(everyone[: len(earlier)])
