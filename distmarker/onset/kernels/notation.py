"""Kernels as text, such as `LIN + SE(age) * PER(month)`.

A bare family acts on every selected feature with ARD. With `_ISO`, the features share one set of parameters.
"""

import json
import re
from collections.abc import Sequence
from itertools import product

from distmarker.errors import UserError, unknown
from distmarker.onset.kernels.expression import Base, Expression, Term
from distmarker.onset.kernels.families import FAMILIES

MEAN = "MEAN"
MOST_BASES = 32
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_BASE = re.compile(rf'(\w+)\s*(?:\(((?:{_QUOTED}|[^()"])*)\))?\s*')
_NAME = re.compile(rf'\s*(?:({_QUOTED})|([^,"]+?))\s*(?:,|$)')

Written = list[list[tuple[str, tuple[str, ...]]]]
"""A sum of products of (family as written, names of features)."""


def write(expression: Expression, names: Sequence[str]) -> str:
    """The text of an expression whose features are `names`."""

    def base_text(base: Base) -> str:
        family = base.family + "_ISO" * base.shared
        if len(base.features) == len(names) > 3:
            return family
        used = [names[feature] for feature in base.features]
        quoted = [
            json.dumps(name, ensure_ascii=False) if re.search(r'[(),"]', name) else name for name in used
        ]
        return f"{family}({', '.join(quoted)})"

    return " + ".join(" * ".join(map(base_text, term.factors)) for term in expression.terms) or MEAN


class _Reader:
    """Recursive descent, which multiplies brackets out as it goes."""

    def __init__(self, text: str) -> None:
        self.text, self.rest = text, text.strip()

    def error(self, expected: str) -> UserError:
        found = repr(self.rest[:20]) if self.rest else "the end"
        return UserError(
            f"Cannot read the kernel {self.text!r}: expected {expected} at {found}. Write it like "
            "'LIN + SE(age) * PER(month)', with double quotes around a name that has brackets or commas."
        )

    def skip(self, symbols: str) -> bool:
        found = bool(self.rest) and self.rest[0] in symbols
        self.rest = self.rest[found:].lstrip()
        return found

    def sum(self) -> Written:
        terms = self.product()
        while self.skip("+"):
            terms += self.product()
        return self.bounded(terms)

    def product(self) -> Written:
        terms = self.factor()
        while self.skip("*×"):
            terms = self.bounded([left + right for left, right in product(terms, self.factor())])
        return terms

    def bounded(self, terms: Written) -> Written:
        if sum(map(len, terms)) > MOST_BASES:
            raise UserError(
                f"The kernel {self.text!r} multiplies out to more than {MOST_BASES} base kernels."
            )
        return terms

    def factor(self) -> Written:
        if self.skip("("):
            terms = self.sum()
            if not self.skip(")"):
                raise self.error("a closing bracket")
            return terms
        if not (match := _BASE.match(self.rest)):
            raise self.error("a base kernel")
        if match[1].upper().removesuffix("_ISO") not in FAMILIES:
            raise unknown("base kernel", match[1], FAMILIES, "distmarker")
        self.rest = self.rest[match.end() :]
        found = _NAME.findall(match[2] or "")
        return [
            [(match[1].upper(), tuple(json.loads(quoted) if quoted else plain for quoted, plain in found))]
        ]


def read(text: str) -> Written:
    """Parse a kernel, before its features are known."""
    if text.strip().upper() == MEAN:
        return []
    reader = _Reader(text)
    terms = reader.sum()
    if reader.rest:
        raise reader.error("+ or *")
    return terms


def _place(name: str, names: Sequence[str]) -> int:
    for options, wanted in ((list(names), name), ([option.casefold() for option in names], name.casefold())):
        if wanted in options:
            return options.index(wanted)
    raise unknown("feature", name, names, "The model")


def named_features(text: str, names: Sequence[str]) -> list[int]:
    """The places in `names` of the features that a kernel names."""
    return sorted({_place(name, names) for term in read(text) for _, used in term for name in used})


def parse(text: str, names: Sequence[str]) -> Expression:
    """The expression of a text, at the centre of its priors. With no features, it predicts the mean."""

    def base(family: str, used: Sequence[str]) -> Base:
        features = [_place(name, names) for name in used] or range(len(names))
        return Base.new(family.removesuffix("_ISO"), features, family.endswith("_ISO"))

    return Expression.of(Term.of(base(*factor) for factor in term) for term in read(text) if names)
