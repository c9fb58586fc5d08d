"""The errors that users see as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake that the user can mend. Its text says what was found and what to do."""


class ResumableError(UserError):
    """A run had to stop, and the same command will resume it. Any other `UserError` removes its work."""


class DamagedStoreError(UserError):
    """A stored file is missing, truncated or altered."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, and count those past the first `most`."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def unknown(what: str, name: str, known: Iterable[str], where: str) -> UserError:
    """Build the error for a misspelt name, such as a column, with its near matches."""
    by_case = {option.casefold(): option for option in known}
    near = [repr(by_case[match]) for match in get_close_matches(name.casefold(), by_case)]
    choices = listing(map(repr, by_case.values()), 20) or "none"
    hint = f"Did you mean {' or '.join(near)}?" if near else f"It has: {choices}."
    return UserError(f"{where} has no {what} {name!r}. {hint}")
