"""Ranks an expression's children before any is fitted.

With kernels on single features, a layer has hundreds of children. One Cholesky factor at the parent's
values costs a hundredth of a fit, and is enough to tell which few of each kind deserve one.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from distmarker.onset.fit import BLOCK_ROWS
from distmarker.onset.kernels.covariance import BaseMatrix, Buffers, Covariance
from distmarker.onset.kernels.expression import Base, Expression, Term
from distmarker.onset.kernels.families import FAMILIES
from distmarker.onset.kernels.periods import strongest_frequency
from distmarker.onset.likelihoods.evidence import CONSTANT, noise_variance
from distmarker.onset.posterior import Posterior
from distmarker.onset.sample import Sample
from distmarker.onset.search import moves
from distmarker.onset.waves import interacting_pairs

QUOTAS = {
    "add": 2,
    "add on all": 1,
    "add on part": 2,
    "add on pair": 1,
    "multiply": 2,
    "replace": 1,
    "replace on shape": 1,
    "replace on all": 1,
    "factor": 1,
    "prune": 2,
    "remove": 1,
    "split": 1,
    "split on shape": 1,
}
"""How many children of each kind are fitted in one layer."""
LEAST_GAIN = {
    "add": -1.0,
    "multiply": -3.0,
    "prune": -10.0,
    "remove": -15.0,
    "add on part": -3.0,
    "add on pair": 2.0,
}
"""The gain in trial score over the parent below which a child is not worth fitting."""
PERIOD_GAIN = 10.0
"""The best of hundreds of frequencies fits noise well, so a new periodic kernel must gain this much more."""
MOST_FACTORS = 3
_APERIODIC = [family for family in FAMILIES if family != "PER"]
_SHARED = ["LIN", "LOGISTIC", "MAT52"]
Build = Callable[[Base], Expression]


def wide_bases(features: int) -> list[Base]:
    """The base kernels on all features: with ARD, and with shared parameters where that saves several."""
    bases = [Base.new(family, range(features)) for family in _APERIODIC]
    return bases + [Base.new(family, range(features), shared=True) for family in _SHARED if features > 3]


def _single(family: str, feature: int, *values: float) -> Base:
    return Base(family, (feature,), np.array(values)[:, None])


class _Screen:
    def __init__(self, parent: Expression, sample: Sample) -> None:
        self.parent, self.sample, self.buffers = parent, sample, Buffers()
        self.known = {base: BaseMatrix(base, sample.x, sample.x, Buffers()) for base in parent.bases()}
        self.posterior = Posterior(parent, sample)
        self.likelihood = sample.likelihood()
        self.errors = self.likelihood.residuals(*self.posterior.left_out())
        self.found: dict[str, dict[tuple, tuple[float, Expression]]] = defaultdict(dict)
        self.bar = 0.0
        self.bar = self.trial("", parent)

    def trial(self, kind: str, child: Expression, charge: float = 0.0) -> float:
        """Record a child's likelihood without fitting it, less a charge for its parameters."""
        self.buffers.release()
        x = self.sample.x
        try:
            covariance = Covariance(child, x, x, CONSTANT, self.buffers, self.known)
            score, scale = self.likelihood.trial(
                covariance.matrix, noise_variance(child), self.posterior.factor
            )
        except FloatingPointError:
            return -math.inf
        score = score - child.size - charge - self.bar
        if child.key == self.parent.key:
            return score
        if score > self.found[kind].get(child.key, (LEAST_GAIN.get(kind, -math.inf),))[0]:
            vector = child.vector()
            vector[: 1 + len(child.terms)] += scale
            self.found[kind][child.key] = score, child.at(vector)
        return score

    def rigid(self, kind: str, build: Build, feature: int) -> None:
        """Try the linear and the logistic kernel on one feature."""
        self.trial(kind, build(_single("LIN", feature, 0, 0)))
        for shift in (-0.8, 0, 0.8):
            self.trial(kind, build(_single("LOGISTIC", feature, 0, shift, 1.2)))

    def shapes(self, kind: str, build: Build, feature: int) -> None:
        """Try every family but the periodic on one feature."""
        self.rigid(kind, build, feature)
        for family, rate in (("SE", -1), ("SE", 0), ("SE", 1.2), ("MAT32", -1.2), ("MAT32", 0.3)):
            self.trial(kind, build(_single(family, feature, rate)))

    def period(self, kind: str, build: Build, feature: int, peak: tuple[float, float] | None) -> None:
        """Try a periodic kernel on one feature, if it has a peak."""
        charge = PERIOD_GAIN if kind in ("add", "multiply") else 0.0
        if peak:
            for rate in (-0.7, 0.2):
                self.trial(kind, build(_single("PER", feature, rate, peak[1])), charge)

    def probe(self, kind: str, builds: list[Build], rate: float) -> None:
        """Try one family on every feature, and the others where that did best."""
        pairs = [(build, feature) for build in builds for feature in range(self.sample.x.shape[1])]
        scores = [self.trial(kind, build(_single("MAT52", feature, rate))) for build, feature in pairs]
        for best in np.argsort(scores)[::-1][:2]:
            self.shapes(kind, *pairs[best])

    def peak(self, feature: int, term: int, others: list[Base]) -> tuple[float, float] | None:
        """The peak in what one term and the noise make up, given the factors that would remain."""
        signal = self.errors + self.posterior.mean(self.sample.x, term)
        x = self.sample.x
        if not others:
            return strongest_frequency(x[:, feature], signal)
        envelope = Covariance(Expression((Term(tuple(others)),)), x, x, known=self.known)
        return strongest_frequency(x[:, feature], signal, envelope.matrix.numpy())

    def grow(self) -> None:
        """Add a term."""
        parent, x = self.parent, self.sample.x
        build = partial(moves.add, parent)
        self.probe("add", [build], 0.0)
        peaks = [(strongest_frequency(column, self.errors), feature) for feature, column in enumerate(x.T)]
        peak, feature = max(peaks, key=lambda pair: pair[0] or (0, 0))
        self.period("add", build, feature, peak)
        for pair in interacting_pairs(x, self.errors, 2):
            for rates in ((0.0, 0.0), (1.0, -0.3), (-0.3, 1.0)):
                self.trial("add on pair", build(Base("SE", pair, np.array([rates]))))
        if parent.terms and x.shape[1] > 1:
            for base in wide_bases(x.shape[1]):
                self.trial("add on all", build(base))

    def part(self) -> None:
        """Add a term on all but one of the features in use: an effect that is the same all along that one."""
        used = self.parent.features
        for feature in used if len(used) > 2 else ():
            base = Base.new("MAT52", set(used) - {feature}, shared=True)
            for closer in (0.0, 2.0):
                self.trial("add on part", moves.add(self.parent, replace(base, values=base.values + closer)))

    def multiply(self) -> None:
        """Multiply a term by a kernel on one feature."""
        terms = {i: term for i, term in enumerate(self.parent.terms) if len(term.factors) < MOST_FACTORS}
        builds: dict[int, Build] = {i: partial(moves.multiply, self.parent, only=i) for i in terms}
        self.probe("multiply", list(builds.values()), -1.2)
        for i, term in terms.items():
            if len(term.features) == 1:
                feature = term.features[0]
                self.period("multiply", builds[i], feature, self.peak(feature, i, list(term.factors)))

    def change(self) -> None:
        """Replace, factor or simplify a base kernel."""
        parent = self.parent
        for (i, j), base in moves.places(parent):
            build = partial(moves.swap, parent, (i, j))
            others = [other for k, other in enumerate(parent.terms[i].factors) if k != j]
            kind, width = "replace" if len(base.features) == 1 else "replace on all", len(base.features)
            for family in _APERIODIC:
                for shared in {False, base.shared and family in _SHARED}:
                    self.trial(kind, build(moves.recast(base, family, shared)))
            if width == 1:
                # Unfitted, a change of shape never looks as good as a change of smoothness.
                (feature,) = base.features
                self.rigid("replace on shape", build, feature)
                peak = self.peak(feature, i, others)
                self.period("replace on shape", build, feature, peak)
                for shift in () if others else (-1.7, 0.0, 1.7):
                    self.period("factor", partial(build, _single("LIN", feature, 0, shift)), feature, peak)
            elif width <= 3 and not base.shared and FAMILIES[base.family].profile != "dot":
                for k, feature in enumerate(base.features):
                    rest = moves.restrict(base, [other for other in range(width) if other != k])
                    self.shapes("factor", partial(build, rest), feature)
                    self.period(
                        "factor", partial(build, rest), feature, self.peak(feature, i, [*others, rest])
                    )
        for kind, child in (*moves.simplifications(parent), *moves.splits(parent)):
            self.trial(kind, child)


PARTS = ("multiply", "grow", "change", "part")


def screen(parent: Expression, sample: Sample, part: str) -> dict[str, list[dict[str, Any]]]:
    """For each kind of move in one of the `PARTS`, the most promising children, best first."""
    try:
        tried = _Screen(parent, sample.blocks(BLOCK_ROWS)[0])
    except FloatingPointError:
        return {}
    getattr(tried, part)()
    return {
        kind: [child.to_json() for _, child in sorted(found.values(), key=lambda pair: -pair[0])[:8]]
        for kind, found in tried.found.items()
    }
