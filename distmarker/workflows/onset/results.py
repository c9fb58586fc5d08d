"""The tables that a fit saves, and from which its figures and its report are drawn."""

from typing import Any

import numpy as np
import pandas as pd

from distmarker.inputs.tables import read_table
from distmarker.onset.comparison import compare
from distmarker.onset.kernels.notation import write
from distmarker.onset.learn import Learned
from distmarker.onset.model import Z95
from distmarker.store.folder import Location
from distmarker.store.onset import StoredOnset
from distmarker.workflows.onset.training_table import Training

_TEXT = {"approach", "kernel", "feature", "move", "failure", "chosen", "in_training"}
_COMPONENTS = ["component", "kernel", "feature", "value", "effect", "low", "high"]


def prediction_columns(prediction: np.ndarray, sd: np.ndarray) -> dict[str, np.ndarray]:
    """A prediction with its 95% interval."""
    return {"prediction": prediction, "sd": sd, "low": prediction - Z95 * sd, "high": prediction + Z95 * sd}


def with_id(columns: dict[str, Any], name: str | None, ids: np.ndarray | None) -> pd.DataFrame:
    """The columns as a table, after the ID if there is one."""
    frame = pd.DataFrame(columns)
    if name is not None and ids is not None:
        frame.insert(0, "id" if not name or name in columns else name, ids)
    return frame


def model_tables(learned: Learned) -> dict[str, pd.DataFrame]:
    """The search tree, the relevances and the components."""
    number = {node: place for place, node in enumerate(learned.tree.nodes)}
    search = [
        {
            "candidate": number[node],
            "layer": node.layer,
            "parent": number[node.parent] if node.parent else None,
            "move": node.move,
            "kernel": write(node.expression, learned.model.data.names),
            "parameters": node.expression.size,
            "explained_variance": node.scores.get("explained_variance"),
            "bic": node.scores.get("bic"),
            "energy": None if "failure" in node.scores else node.energy,
            "chosen": node is learned.tree.best,
            "failure": node.scores.get("failure", ""),
        }
        for node in learned.tree.nodes
    ]
    return {
        "search": pd.DataFrame(search).astype({"parent": "Int64"}),
        "relevance": pd.DataFrame(learned.details["relevance"], columns=["feature", "relevance", "share"]),
        "components": pd.DataFrame(learned.details["components"], columns=_COMPONENTS),
    }


def held_out_tables(
    training: Training, fold_of: np.ndarray, folds: list[dict[str, dict[str, Any]]], seed: int
) -> dict[str, pd.DataFrame]:
    """The comparison of approaches, each fold's kernels, and the last approach's held-out predictions."""
    data, held = training.data, fold_of >= 0
    predictions = {}
    for approach in folds[0]:
        values = np.empty((2, len(data)))
        for fold, results in enumerate(folds):
            values[:, fold_of == fold] = results[approach]["prediction"], results[approach]["sd"]
        predictions[approach] = values[0, held], values[1, held]
    kernels = pd.DataFrame(
        {"fold": fold + 1, "approach": approach, "kernel": result["kernel"], "bic": result["bic"]}
        for fold, results in enumerate(folds)
        for approach, result in results.items()
    )
    comparison = pd.DataFrame(compare(data.y[held], data.groups[held], predictions, seed))
    comparison["bic"] = comparison["approach"].map(kernels.groupby("approach")["bic"].mean())
    columns = {
        "row": training.rows[held] + 1,
        "fold": fold_of[held] + 1,
        "observed": data.y[held],
        **prediction_columns(*list(predictions.values())[-1]),
        "in_training": False,
    }
    held_out = with_id(columns, training.facts["id"], None if training.ids is None else training.ids[held])
    return {"comparison": comparison, "folds": kernels, "held_out": held_out}


def read_onset_tables(model: Location) -> dict[str, pd.DataFrame]:
    """A saved model's tables by name, as `report.onset_figures` takes them."""
    stored, tables = StoredOnset.open(model), {}
    for name in (name for name in stored.record["files"] if name.endswith(".csv")):
        content = stored.folder.read(name)
        if content.count(b"\n") == 1:  # A model of the mean has no components.
            tables[name.removesuffix(".csv")] = pd.DataFrame(columns=content.decode().strip().split(","))
            continue
        table = read_table(stored.folder.address(name))
        text = _TEXT | ({table.columns[0]} - {"row"} if name == "held_out.csv" else set())
        numbers = {c: pd.to_numeric(table.frame[c]) for c in table.columns if c not in text}
        flags = {c: table.frame[c] == "True" for c in ("chosen", "in_training") if c in table.columns}
        tables[name.removesuffix(".csv")] = table.frame.assign(**numbers, **flags)
    return tables
