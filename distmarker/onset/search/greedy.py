"""The greedy search over kernels, layer by layer."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from distmarker.onset.kernels.expression import Expression
from distmarker.onset.search import moves
from distmarker.onset.search.candidate import Bench
from distmarker.onset.search.energy import converged, energy, improves
from distmarker.onset.search.screen import PARTS, QUOTAS, screen, wide_bases
from distmarker.onset.tasks import Job, Task
from distmarker.settings.onset import KernelSearchSettings

_SUBJECTS_PER_PARAMETER = 10


@dataclass(frozen=True, eq=False)
class Node:
    """A candidate in the search tree. `scores` is what `Bench.assess` returned."""

    expression: Expression
    layer: int
    parent: "Node | None"
    move: str
    energy: float
    scores: dict[str, Any]


@dataclass(frozen=True)
class Tree:
    """Every candidate of a search in the order tried, the best of them, and why the search ended."""

    nodes: list[Node]
    best: Node
    stopped: str

    def runners_up(self, count: int) -> list[Expression]:
        """The other candidates with the highest energy. Larger ones have failed to earn their place."""
        others = [
            node
            for node in self.nodes
            if node is not self.best and node.energy > -math.inf and _bases(node) <= _bases(self.best)
        ]
        return [node.expression for node in sorted(others, key=_rank)[:count]]


class Searcher:
    """Searches one bench. Its searches share their fits, so that no candidate is fitted twice.

    `deadline` is a reading of `time.monotonic`.
    """

    def __init__(
        self, name: str, bench: Bench, settings: KernelSearchSettings, deadline: float = math.inf
    ) -> None:
        self._name, self._bench, self._settings, self._deadline = name, bench, settings.resolved(), deadline
        self._done: dict[str, Any] = {}

    def _once(self, calls: dict[str, Any]) -> Job[list[Any]]:
        if new := [name for name in calls if name not in self._done]:
            results = yield [Task(f"{self._name}/{name}", calls[name]) for name in new]
            self._done.update(zip(new, results, strict=True))
        return [self._done[name] for name in calls]

    def _fit(self, starts: Iterable[Expression]) -> Job[list[dict[str, Any]]]:
        return self._once({f"fit {start.key}": partial(self._bench.assess, start) for start in starts})

    def polish(self, scores: dict[str, Any]) -> Job[Expression]:
        """The highest of a fit and its restarts."""
        fitted, seed = Expression.from_json(scores["kernel"]), self._settings.seed
        calls = {
            f"restart {number} {fitted.key}": partial(self._bench.assess, fitted, (seed, number))
            for number in range(self._settings.restarts if fitted.terms else 0)
        }
        tries = [scores, *(yield from self._once(calls))]
        return Expression.from_json(max(tries, key=lambda one: one.get("log_posterior", -math.inf))["kernel"])

    def named(self, start: Expression) -> Job[Tree]:
        """The tree of a kernel that was named in advance."""
        scores = yield from self._fit({one.key: one for one in (Expression(), start)}.values())
        node = self._node(scores[-1], scores[0], self._settings.bic_weight, 1, None, "named")
        return Tree([node], node, "no search")

    def _node(
        self, scores: dict, mean: dict, weight: float, layer: int, parent: Node | None, move: str
    ) -> Node:
        value = -math.inf
        if "failure" not in scores:
            units = self._bench.fitting.units
            value = energy(scores["explained_variance"], scores["bic"], mean["bic"], units, weight)
        return Node(Expression.from_json(scores["kernel"]), layer, parent, move, value, scores)

    def _children(self, parent: Expression, seen: set[tuple]) -> Job[list[moves.Child]]:
        rows = self._bench.fitting
        if self._settings.bases == "ard":
            return list(moves.ard_children(parent, rows.x.shape[1]))
        children = (
            [] if parent.terms else [("add", moves.add(parent, b)) for b in wide_bases(rows.x.shape[1])]
        )
        parts = PARTS if parent.terms else ("grow",)
        ranked = yield from self._once(
            {f"{part} {parent.key}": partial(screen, parent, rows, part) for part in parts}
        )
        for kind, stored in (pair for part in ranked for pair in part.items()):
            fresh = [child for child in map(Expression.from_json, stored) if child.key not in seen]
            children += [(kind.split(" on ")[0], child) for child in fresh[: QUOTAS[kind]]]
        return children

    def search(self, bic_only: bool = False) -> Job[Tree]:
        """Expand each layer's best candidate until the stopping rule holds."""
        weight = 1.0 if bic_only else self._settings.bic_weight
        (mean,) = yield from self._fit([Expression()])
        nodes = [self._node(mean, mean, weight, 0, None, "start")]
        layers, stopped = [nodes[:]], "most layers"
        best, rule, units = nodes[0], self._settings.stop or "", self._bench.fitting.units
        if not self._bench.fitting.x.shape[1]:
            return Tree(nodes, nodes[0], "no features")
        for layer in range(1, self._settings.max_layers + 1):
            parent, seen = layers[-1][0], {node.expression.key for node in nodes}
            children = yield from self._children(parent.expression, seen)
            if parent.parent and len(layers[-2]) > 1:
                children += moves.graft(parent.expression, parent.parent.expression, layers[-2][1].expression)
            # Reversed, so that the first move to give a child is the one kept; large ones start first.
            unique = {child.key: (move, child) for move, child in reversed(children) if child.key not in seen}
            children = sorted(unique.values(), key=lambda pair: (-pair[1].size, pair[1].key))
            results = yield from self._fit(child for _, child in children)
            new = [
                self._node(scores, mean, weight, layer, parent, move)
                for scores, (move, _) in zip(results, children, strict=True)
            ]
            nodes += new
            layers.append(sorted((node for node in new if node.energy > -math.inf), key=_rank))
            best = next((node for node in layers[-1] if _displaces(node, best, rule, units)), best)
            if not layers[-1] or converged([found[0].energy for found in layers], rule, units):
                stopped = "converged"
                break
            if time.monotonic() > self._deadline:
                stopped = "time budget"
                break
        return Tree(nodes, best if bic_only else _unshared(best, layers[1], units), stopped)


def _bases(node: Node) -> int:
    return len(list(node.expression.bases()))


def _rank(node: Node) -> float:
    return -node.energy


def _displaces(node: Node, best: Node, rule: str, units: int) -> bool:
    """Whether a candidate becomes the choice. By default, each base kernel it adds must earn its place."""
    added = _bases(node) - _bases(best)
    if rule == "paper" or added <= 0:
        return node.energy > best.energy
    # The first kernel was picked from a handful, not from hundreds, so it has half as much to prove.
    return improves(node.energy, best.energy, units, added if best.expression.terms else added - 0.5)


def _unshared(best: Node, first_layer: list[Node], units: int) -> Node:
    """In place of one kernel with shared parameters, the best ARD kernel, if there are subjects enough.

    BIC charges in full for length scales that the prior holds close together, so it would share them even
    where telling the features apart predicts better.
    """
    bases = list(best.expression.bases())
    if len(bases) != 1 or not bases[0].shared:
        return best
    for node in first_layer:
        (base,) = node.expression.bases()
        if base.features == bases[0].features and not base.shared:
            determined = units >= _SUBJECTS_PER_PARAMETER * node.expression.size
            better = node.scores["explained_variance"] > best.scores["explained_variance"]
            return node if determined and better else best
    return best
