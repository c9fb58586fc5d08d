"""A kernel as a small tree with one canonical form: a sorted sum of sorted products of base kernels.

The tree carries its parameter values, so a child built from a parent's parts starts from the parent's fit.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from distmarker.onset.kernels.families import FAMILIES

_ORDER = {name: place for place, name in enumerate(FAMILIES)}


@dataclass(frozen=True, eq=False)
class Base:
    """A base kernel on some features, in ascending order.

    `values` is (kinds, features) with ARD, and (kinds, 1) where the features share their parameters.
    """

    family: str
    features: tuple[int, ...]
    values: np.ndarray

    @classmethod
    def new(cls, family: str, features: Iterable[int], shared: bool = False) -> Self:
        """A base kernel at the centre of its priors."""
        features = tuple(sorted(set(features)))
        centres = FAMILIES[family].centres(len(features))
        return cls(family, features, np.repeat(centres[:, None], 1 if shared else len(features), 1))

    @property
    def shared(self) -> bool:
        """Whether several features have one set of parameters."""
        return self.values.shape[1] < len(self.features)

    @property
    def key(self) -> tuple:
        """The structure, without values."""
        return _ORDER[self.family], self.features, self.shared


def _merge_squared_exponentials(factors: list[Base]) -> list[Base]:
    """A product of SE kernels is one SE kernel, whose inverse squared length scales are their sums."""
    alike = [base for base in factors if base.family == "SE" and not base.shared]
    if len(alike) < 2:
        return factors
    features = np.concatenate([base.features for base in alike])
    squares = np.bincount(features, np.exp(2 * np.concatenate([base.values[0] for base in alike])))
    used = np.unique(features)
    merged = Base("SE", tuple(used.tolist()), np.log(squares[used])[None] / 2)
    return [base for base in factors if base not in alike] + [merged]


@dataclass(frozen=True, eq=False)
class Term:
    """A product of base kernels, times a variance whose logarithm is `level`."""

    factors: tuple[Base, ...]
    level: float = -1.0

    @classmethod
    def of(cls, factors: Iterable[Base], level: float = -1.0) -> Self:
        """The canonical product."""
        ordered = sorted(_merge_squared_exponentials(list(factors)), key=lambda base: base.key)
        if cls(tuple(ordered)).is_line and ordered[0].values[1].any():
            ordered = [replace(ordered[0], values=ordered[0].values * [[1], [0]])]
        return cls(tuple(ordered), float(level))

    @property
    def key(self) -> tuple:
        """The structure, without values."""
        return tuple(base.key for base in self.factors)

    @property
    def is_line(self) -> bool:
        """Whether the term is a linear kernel alone. Its shifts stay at 0: the constant does their work."""
        return [base.family for base in self.factors] == ["LIN"]

    @property
    def features(self) -> list[int]:
        """The features that the term depends on."""
        return sorted({feature for base in self.factors for feature in base.features})


@dataclass(frozen=True, eq=False)
class Expression:
    """A sum of terms, with the logarithm of the noise variance. With no terms, it predicts the mean."""

    terms: tuple[Term, ...] = ()
    noise: float = -1.0

    @classmethod
    def of(cls, terms: Iterable[Term], noise: float = -1.0) -> Self:
        """The canonical sum. Two linear kernels on the same features add up to one."""
        kept: list[Term] = []
        for term in sorted(terms, key=lambda term: term.key):
            if not (term.is_line and kept and kept[-1].key == term.key):
                kept.append(term)
        return cls(tuple(kept), float(noise))

    @cached_property
    def key(self) -> tuple:
        """The structure, which is equal for A + B and B + A whatever their values."""
        return tuple(term.key for term in self.terms)

    @property
    def features(self) -> list[int]:
        """The features that the kernel depends on."""
        return sorted({feature for term in self.terms for feature in term.features})

    def bases(self) -> Iterator[Base]:
        """Every base kernel, in order."""
        return (base for term in self.terms for base in term.factors)

    @property
    def size(self) -> int:
        """The number of free parameters, the noise included, as BIC counts them."""
        count = 1 + len(self.terms)
        for term in self.terms:
            for base in term.factors:
                count += base.values.size - (FAMILIES[base.family].profile == "dot")
                count -= base.values.shape[1] * term.is_line
        return count

    def vector(self) -> np.ndarray:
        """The parameters: the noise, each term's level, then each base kernel's values."""
        levels = [self.noise, *(term.level for term in self.terms)]
        return np.concatenate([levels, *(base.values.ravel() for base in self.bases())])

    def at(self, vector: np.ndarray) -> "Expression":
        """The same structure with other parameters."""
        terms, start = [], 1 + len(self.terms)
        for term, level in zip(self.terms, vector[1:], strict=False):
            factors = []
            for base in term.factors:
                values = vector[start : start + base.values.size].reshape(base.values.shape)
                factors.append(Base(base.family, base.features, values))
                start += values.size
            terms.append(Term(tuple(factors), float(level)))
        return Expression(tuple(terms), float(vector[0]))

    def to_json(self) -> dict[str, Any]:
        """The structure and its values, as stored."""
        terms = [
            {
                "log_variance": term.level,
                "factors": [
                    {"family": base.family, "features": list(base.features), "values": base.values.tolist()}
                    for base in term.factors
                ],
            }
            for term in self.terms
        ]
        return {"log_noise": self.noise, "terms": terms}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        terms = [
            Term(
                tuple(
                    Base(b["family"], tuple(b["features"]), np.array(b["values"])) for b in term["factors"]
                ),
                term["log_variance"],
            )
            for term in stored["terms"]
        ]
        return cls(tuple(terms), stored["log_noise"])
