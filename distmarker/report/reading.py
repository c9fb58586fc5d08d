"""Helps a reader who is new, or on a phone: terms are explained once, and wide tables can fold."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle

_TAG = re.compile(r"<script.*?</script>|<[^>]+>", re.DOTALL)
_WIDE_TABLE = re.compile(r'<div class="scroll"><table>.*?</table>', re.DOTALL)


class Glossary:
    """One page's terms that are still to be explained: a name and a meaning, by regular expression."""

    def __init__(self, terms: Mapping[str, Sequence[str]]) -> None:
        self._unexplained = dict(terms)

    def first_used_in(self, markup: str) -> list[Sequence[str]]:
        """The terms of this markup that no earlier markup had."""
        text = _TAG.sub(" ", str(markup))
        used = [pattern for pattern in self._unexplained if re.search(rf"\b{pattern}\b", text)]
        return [self._unexplained.pop(pattern) for pattern in used]


def _labelled(table: re.Match[str]) -> str:
    headings = cycle(re.findall(r"<th(?: [^>]*)?>([^<]*)</th>", table[0]))
    return re.sub(r"<td\b", lambda _: f'<td data-th="{next(headings)}"', table[0])


def with_cell_labels(markup: str) -> str:
    """Give each cell of a wide table its heading, already escaped, which a narrow screen shows above it."""
    return _WIDE_TABLE.sub(_labelled, markup)
