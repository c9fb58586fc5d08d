"""The grammar: how an expression's children are made from its fitted parts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from distmarker.onset.kernels.expression import Base, Expression, Term
from distmarker.onset.kernels.families import FAMILIES, RATE

Child = tuple[str, Expression]
"""The name of a move, and what it gives."""
Place = tuple[int, int]
"""A base kernel's term, and its position in that term."""


def places(parent: Expression) -> list[tuple[Place, Base]]:
    """Every base kernel, with its place."""
    return [((i, j), base) for i, term in enumerate(parent.terms) for j, base in enumerate(term.factors)]


def add(parent: Expression, *factors: Base) -> Expression:
    """The parent plus a term, which starts with a part of the variance that was noise."""
    if not parent.terms:
        return Expression.of([Term.of(factors, -0.5)], -1.0)
    return Expression.of([*parent.terms, Term.of(factors, parent.noise - 1)], parent.noise)


def multiply(parent: Expression, base: Base, only: int | None = None) -> Expression:
    """The parent, or `only` one of its terms, times a base kernel."""
    terms = [
        Term.of([*term.factors, base], term.level) if only in (None, i) else term
        for i, term in enumerate(parent.terms)
    ]
    return Expression.of(terms, parent.noise)


def substitute(parent: Expression, i: int, *terms: Term) -> Expression:
    """The parent with other terms, or none, in place of term `i`."""
    return Expression.of([*parent.terms[:i], *terms, *parent.terms[i + 1 :]], parent.noise)


def swap(parent: Expression, place: Place, *bases: Base) -> Expression:
    """The parent with other base kernels, or none, in place of one."""
    i, j = place
    term = parent.terms[i]
    factors = [*term.factors[:j], *bases, *term.factors[j + 1 :]]
    return substitute(parent, i, *([Term.of(factors, term.level)] if factors else []))


def recast(base: Base, family: str, shared: bool) -> Base:
    """Another family on the same features, which inherits how much each feature matters."""
    new = Base.new(family, base.features, shared)
    relevance = base.values[0].mean(keepdims=True) if shared else base.values[0]
    if FAMILIES[family].priors[0] is RATE and FAMILIES[base.family].priors[0] is RATE:
        new.values[0] = relevance
    else:
        new.values[0] += relevance - relevance.mean()
    return new


def restrict(base: Base, kept: Sequence[int] | np.ndarray) -> Base:
    """An ARD kernel on the features at positions `kept`."""
    return replace(
        base, features=tuple(base.features[k] for k in sorted(kept)), values=base.values[:, sorted(kept)]
    )


def simplifications(parent: Expression) -> Iterator[Child]:
    """Children with a base kernel or the least relevant features left out."""
    for place, base in places(parent):
        yield "remove", swap(parent, place)
        if base.values.shape[1] > 1:
            relevance = base.values[0] - base.values[0].max()
            counts = {int((relevance > -np.log(ratio)).sum()) for ratio in (3, 6, 12, 25)} | {
                len(relevance) - 1
            }
            for count in sorted(counts - {len(relevance)}):
                yield "prune", swap(parent, place, restrict(base, np.argsort(-relevance)[:count]))


def splits(parent: Expression) -> Iterator[Child]:
    """Children in which a product, or an ARD kernel on a few features, becomes a sum of its parts."""
    for i, term in enumerate(parent.terms):
        parts, first = list(term.factors), term.factors[0]
        if len(parts) == 1 and first.values.shape[1] <= 4 and FAMILIES[first.family].profile != "dot":
            parts = [restrict(first, [k]) for k in range(first.values.shape[1])]
        if len(parts) > 1:
            terms = [Term.of([part], term.level - 0.5) for part in parts]
            yield "split", substitute(parent, i, *terms)
            # A sum pays for its extra variance only once a part that is a straight line is written as one.
            for k, part in enumerate(parts):
                if len(part.features) == 1 and part.family not in ("LIN", "PER"):
                    line = Term.of([Base.new("LIN", part.features)])
                    yield "split on shape", substitute(parent, i, *terms[:k], line, *terms[k + 1 :])


def ard_children(parent: Expression, features: int) -> Iterator[Child]:
    """The paper's children: every family with ARD on all features, by every move."""
    for family in FAMILIES:
        base = Base.new(family, range(features))
        yield "add", add(parent, base)
        if parent.terms:
            yield "multiply", multiply(parent, base)
        for place, old in places(parent):
            yield "replace", swap(parent, place, recast(old, family, shared=False))


def graft(winner: Expression, parent: Expression, rival: Expression) -> Iterator[Child]:
    """Replace the branch chosen earlier: make the move from `parent` to `winner` on the parent's `rival`."""
    gained = Counter(base.key for base in winner.bases()) - Counter(base.key for base in parent.bases())
    if len(gained) == 1 and rival.terms:
        term, base = next((t, b) for t in winner.terms for b in t.factors if b.key in gained)
        if len(winner.terms) > len(parent.terms):
            yield "replace branch", Expression.of([*rival.terms, term], winner.noise)
        elif len(term.factors) > 1:
            yield "replace branch", multiply(rival, base)
