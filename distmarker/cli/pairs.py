"""Options that are repeated as NAME=VALUE."""

from collections.abc import Iterable

from distmarker.errors import UserError


def by_name(flag: str, form: str, entries: Iterable[str]) -> dict[str, str]:
    """The values of `flag` by their names. `form` shows a user how an entry is written."""
    found: dict[str, str] = {}
    for entry in entries:
        name, equals, value = (part.strip() for part in entry.partition("="))
        if not (name and equals):
            raise UserError(f"{flag} takes {form}; found {entry!r}.")
        if name.casefold() in map(str.casefold, found):
            raise UserError(f"{flag} gives {name} twice. Give it once.")
        found[name] = value
    return found
