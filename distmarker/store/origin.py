"""Whether a result comes from simulated data. Each record says so, and passes it on to the next."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import islice

from distmarker.errors import UserError
from distmarker.store.clashes import Inputs, addresses
from distmarker.store.record import read_record

_MOST_CHECKED = 8
"""Of a command's inputs, which may be thousands of scans. Its tables and results come first."""
_declared = ContextVar("simulated", default=False)


@contextmanager
def declared_simulated(simulated: bool) -> Iterator[None]:
    """Mark all that is written within, as a study does for its stages, which are given tables in memory."""
    token = _declared.set(simulated)
    try:
        yield
    finally:
        _declared.reset(token)


def _is_simulated(address: str) -> bool:
    """Whether it is a marked result or a file of one, or lies beside the tables of a simulation."""
    parent = os.path.dirname(address)
    for holder in (address, parent, os.path.dirname(parent)):
        with suppress(UserError, OSError):
            record, name = read_record(holder), address[len(holder) + 1 :]
            if record["kind"] == "simulation":
                return holder in (address, parent) or name in record["files"]
            return bool(record.get("simulated")) and (not name or name in record["files"])
    return False


def from_simulation(inputs: Inputs) -> bool:
    """Whether what is made of these inputs must be marked as simulated."""
    return _declared.get() or any(map(_is_simulated, islice(addresses(inputs), _MOST_CHECKED)))
