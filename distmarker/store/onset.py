"""The layout of a stored years-to-onset model. It holds the training rows, as any Gaussian process must.

A model is an entry of JSON and some arrays. The final model's are `kernel.json` and `preparation.npz`; the
folds' are in `folds.json` and `folds.npz`. Format 1 has one kernel, no folds, and none of the optional keys.
"""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from distmarker.onset.data import Data
from distmarker.onset.kernel_model import KernelModel
from distmarker.onset.likelihoods.time_scale import TimeScale
from distmarker.onset.model import OnsetModel
from distmarker.onset.prediction import Predictor
from distmarker.onset.preparation import Preparation
from distmarker.onset.skew import Unskew
from distmarker.store.folder import Folder, Location
from distmarker.store.record import Record
from distmarker.store.result import open_result

KIND = "onset"
Arrays = dict[str, np.ndarray]


def _inside(name: str, arrays: dict[str, Any]) -> Arrays:
    return {f"{name}.{key}": np.asarray(value) for key, value in arrays.items()}


def _from(name: str, arrays: Arrays) -> Arrays:
    return {
        key.removeprefix(f"{name}."): array for key, array in arrays.items() if key.startswith(f"{name}.")
    }


def _packed(model: OnsetModel) -> tuple[dict[str, Any], Arrays]:
    arrays, kernels = asdict(model.members[0].preparation), []
    time, unskew = arrays.pop("time"), arrays.pop("unskew")
    arrays |= _inside("unskew", unskew or {})
    for number, (member, weight) in enumerate(zip(model.members, model.weights, strict=True)):
        kernels.append({"weight": weight, **member.to_json()})
        arrays |= _inside(f"inducing{number}", kernels[-1].pop("inducing", {}))
    bounds = [bound if np.isfinite(bound) else None for bound in model.members[0].bounds]
    entry = {"features": model.data.names, "time_scale": time, "bounds": bounds}
    return entry | kernels[0] | {"others": kernels[1:]}, arrays


def _unpacked(entry: dict[str, Any], arrays: Arrays, data: Data) -> OnsetModel:
    time, unskew, (low, high) = (
        entry.get("time_scale"),
        _from("unskew", arrays),
        entry.get("bounds", [None] * 2),
    )
    preparation = Preparation(
        **{key: array for key, array in arrays.items() if "." not in key},
        time=TimeScale(**time) if time else None,
        unskew=Unskew(**unskew) if unskew else None,
    )
    data = data.keep([data.names.index(name) for name in entry["features"]])
    unfitted = KernelModel(
        data, preparation, (-np.inf if low is None else low, np.inf if high is None else high)
    )
    kernels, members = [entry, *entry.get("others", ())], []
    for number, kernel in enumerate(kernels):
        inducing = _from(f"inducing{number}", arrays)
        members.append(unfitted.with_json(kernel | ({"inducing": inducing} if inducing else {})))
    return OnsetModel(tuple(members), tuple(kernel.get("weight", 1.0) for kernel in kernels))


def write_model(folder: Folder, predictor: Predictor, data: Data) -> None:
    """Write what prediction needs. `data` has all training rows, with at least the features in use."""
    entry, arrays = _packed(predictor.final)
    folder.write_json("kernel.json", entry)
    folder.save("preparation", arrays)
    data = data.keep([data.names.index(name) for name in predictor.features])
    rows = {"x": data.x, "confounders": data.confounders, "y": data.y, "groups": data.groups}
    rows |= {
        "features": np.array(data.names, str),
        "ids": np.array([] if predictor.ids is None else predictor.ids, str),
    }
    optional = {"event": data.event, "fold": predictor.fold_of}
    folder.save("training", rows | {name: array for name, array in optional.items() if array is not None})
    if folds := [_packed(model) for model in predictor.folds]:
        folder.write_json("folds.json", [entry for entry, _ in folds])
        parts = [_inside(f"fold{k}", arrays) for k, (_, arrays) in enumerate(folds)]
        folder.save("folds", {key: array for part in parts for key, array in part.items()})


@dataclass(frozen=True)
class StoredOnset:
    """A finished model."""

    folder: Folder
    record: Record

    @classmethod
    def open(cls, path: Location) -> Self:
        """Open a model, reading only its record."""
        return cls(*open_result(path, KIND))

    def predictor(self) -> Predictor:
        """Read the final model, and those of the folds."""
        entry, rows = self.folder.read_json("kernel.json"), self.folder.load("training")
        names = tuple(rows["features"].tolist() if "features" in rows else entry["features"])
        data = Data(rows["x"], rows["confounders"], rows["y"], rows["groups"], names, rows.get("event"))
        final, folds = _unpacked(entry, dict(self.folder.load("preparation")), data), []
        if "folds.json" in self.record["files"]:
            arrays = dict(self.folder.load("folds"))
            for k, entry in enumerate(self.folder.read_json("folds.json")):
                folds.append(_unpacked(entry, _from(f"fold{k}", arrays), data.take(rows["fold"] != k)))
        return Predictor(final, folds, rows.get("fold"), rows["ids"] if len(rows["ids"]) else None)

    def model(self) -> OnsetModel:
        """Read the final model."""
        return self.predictor().final
