"""Recognises the subjects of an earlier result, without its holding their IDs as text."""

import hashlib
from collections.abc import Iterable

from distmarker.inputs.people import people


def digests(ids: Iterable[object]) -> list[str]:
    """One per ID, the same at any visit of a person. They are private, since a guess can be checked."""
    return [hashlib.sha256(person.encode()).hexdigest()[:20] for person in people(ids)]
