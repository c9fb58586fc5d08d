"""What a learner hands back: the final model with its search, or a fold's model with its forecasts."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from distmarker.onset.forecast import Forecast
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.kernels.notation import write
from distmarker.onset.model import OnsetModel
from distmarker.onset.search.greedy import Tree

_COMPONENTS = ["component", "kernel", "feature", "value", "effect", "low", "high"]


@dataclass(frozen=True)
class Learned:
    """`details` has each feature's relevance, and the chosen kernel's likelihood, BIC and components."""

    model: OnsetModel
    tree: Tree
    details: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        """What a model's record says of it."""
        model, chosen = self.model, self.model.members[0]
        return {
            "selected": list(model.data.names),
            "kernel": model.kernel,
            "weights": {one.kernel: weight for one, weight in zip(model.members, model.weights, strict=True)},
            "bounds": [bound if np.isfinite(bound) else None for bound in chosen.bounds],
            "time_scale": chosen.preparation.time and vars(chosen.preparation.time),
            "sparse": bool(chosen.inducing),
            "log_likelihood": self.details["log_likelihood"],
            "bic": self.details["bic"],
            "candidates": len(self.tree.nodes),
            "failed_candidates": sum("failure" in node.scores for node in self.tree.nodes),
            "stopped": self.tree.stopped,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        """The search tree, the relevances and the components."""
        names, number = self.model.data.names, {node: place for place, node in enumerate(self.tree.nodes)}
        search = [
            {
                "candidate": number[node],
                "layer": node.layer,
                "parent": number[node.parent] if node.parent else None,
                "move": node.move,
                "kernel": write(node.expression, names),
                "parameters": node.expression.size,
                "explained_variance": node.scores.get("explained_variance"),
                "bic": node.scores.get("bic"),
                "energy": None if "failure" in node.scores else node.energy,
                "chosen": node is self.tree.best,
                "failure": node.scores.get("failure", ""),
            }
            for node in self.tree.nodes
        ]
        effects = self.details["relevance"]
        shares = effects**2 / (np.square(effects).sum() or 1.0)
        relevance = pd.DataFrame({"feature": names, "relevance": effects, "share": shares})
        return {
            "search": pd.DataFrame(search).astype({"parent": "Int64"}),
            "relevance": relevance.sort_values("relevance", ascending=False, kind="stable"),
            "components": pd.DataFrame(self.details["components"], columns=_COMPONENTS),
        }


@dataclass
class Assessed:
    """One fold. The model's own forecast comes last, and `cox` has a row of risks for each horizon."""

    model: OnsetModel
    forecasts: dict[str, Forecast] = field(default_factory=dict)
    kernels: list[dict[str, Any]] = field(default_factory=list)
    cox: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def add(self, approach: str, forecast: Forecast, kernel: Expression, bic: float) -> None:
        """Record one approach."""
        self.forecasts[approach] = forecast
        self.kernels.append(
            {"approach": approach, "kernel": write(kernel, self.model.data.names), "bic": bic}
        )
