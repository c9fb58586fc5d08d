"""Counts and shows the IDs that do not join, from both sides."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from distmarker.errors import listing


def _loose(identifier: str) -> str:
    """An ID less what tables often disagree on: a prefix, letter case, leading zeros and a final .0."""
    text = identifier.casefold().removesuffix(".0")
    numbers = re.findall(r"\d+", text)
    return numbers[-1].lstrip("0") if numbers else text.removeprefix("sub-")


@dataclass(frozen=True)
class Unmatched:
    """The distinct IDs found only on the `left`, only on the `right`, and how many rows they have.

    True if any ID failed to join. `shared` counts the distinct IDs that did.
    """

    left: tuple[str, ...]
    right: tuple[str, ...]
    left_rows: int
    right_rows: int
    shared: int

    def __bool__(self) -> bool:
        return bool(self.left or self.right)

    def describe(self, left_name: str, right_name: str) -> str:
        """A notice, or the body of an error, that names the two sides."""
        shared = "1 ID is" if self.shared == 1 else f"{self.shared} IDs are"
        lines = [f"{shared} in both {left_name} and {right_name}."]
        for name, ids, rows in (
            (left_name, self.left, self.left_rows),
            (right_name, self.right, self.right_rows),
        ):
            if ids:
                spread = f" ({rows} rows)" if rows > 1 else ""
                lines.append(f"Only in {name}: {len(ids)}{spread}: {listing(map(repr, ids), 5)}.")
        loose = {_loose(identifier): identifier for identifier in self.right}
        if twin := next((identifier for identifier in self.left if _loose(identifier) in loose), None):
            lines.append(
                f"IDs are compared as text: if {twin!r} and {loose[_loose(twin)]!r} are one subject, "
                "spell them alike."
            )
        return " ".join(lines)


def unmatched(left_ids: Iterable[str], right_ids: Iterable[str]) -> Unmatched:
    """Compare two columns of IDs exactly, as text. Repeats are allowed."""
    left, right = list(map(str, left_ids)), list(map(str, right_ids))
    shared = set(left) & set(right)
    left, right = ([identifier for identifier in ids if identifier not in shared] for ids in (left, right))
    return Unmatched(
        tuple(dict.fromkeys(left)), tuple(dict.fromkeys(right)), len(left), len(right), len(shared)
    )
