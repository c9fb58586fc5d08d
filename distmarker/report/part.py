"""What one saved result adds to a page."""

import base64
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from distmarker.markers.method import METHODS, find_method
from distmarker.settings.markers import DEMOGRAPHICS, SITE

Rows = list[dict[str, Any]]
_BASELINES = {DEMOGRAPHICS: "Demographics", SITE: "Site alone"}


class LeftOut(NamedTuple):
    """A count of those that one step did not use."""

    step: str
    number: int
    unit: str
    reason: str


class Picture(NamedTuple):
    """A PNG file, as a page embeds it."""

    address: str
    width: int
    height: int

    @classmethod
    def of(cls, png: bytes) -> Self:
        """Embed a file's content."""
        return cls(
            f"data:image/png;base64,{base64.b64encode(png).decode()}", *struct.unpack(">II", png[16:24])
        )


@dataclass(frozen=True)
class Part:
    """One result's share of each section of a page. All text is plain, and is escaped on writing."""

    name: str
    """Its template, and its anchor."""
    heading: str
    methods: str
    """Its paragraph of the methods. Works named as in `references.toml` are listed below them."""
    content: dict[str, Any]
    """What its template draws."""
    settings: dict[str, Mapping[str, Any]]
    """The settings of each job behind it."""
    finding: str = ""
    """Its result in a few sentences, for the top of the page."""
    left_out: list[LeftOut] = field(default_factory=list)


def method_name(method: str) -> str:
    """A method as prose spells it: `rda:t1+fdg` is "rDA (t1+fdg)"."""
    name, _, modalities = method.partition(":")
    title = find_method(name).title if name in METHODS else _BASELINES.get(name, name)
    return title + (f" ({modalities})" if modalities else "")


def in_words(items: Iterable[object]) -> str:
    """A list as "a, b and c"."""
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def sentences(*texts: object) -> str:
    """The texts that are not empty, as one paragraph."""
    return " ".join(text for text in texts if text and isinstance(text, str))
