"""The layout of a stored years-to-onset model. It holds the training rows, as any Gaussian process must."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from distmarker.onset.data import Data
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.model import OnsetModel
from distmarker.onset.preparation import Preparation
from distmarker.store.folder import Folder, Location
from distmarker.store.record import Record
from distmarker.store.result import open_result

KIND = "onset"


def write_model(folder: Folder, model: OnsetModel, ids: np.ndarray | None = None) -> None:
    """Write what prediction needs."""
    data = model.data
    kernel = {"features": data.names, "calibration": model.calibration, **model.expression.to_json()}
    folder.write_json("kernel.json", kernel)
    folder.save("preparation", asdict(model.preparation))
    known = np.array([] if ids is None else sorted(set(ids)), str)
    folder.save(
        "training",
        {"x": data.x, "confounders": data.confounders, "y": data.y, "groups": data.groups, "ids": known},
    )


@dataclass(frozen=True)
class StoredOnset:
    """A finished model."""

    folder: Folder
    record: Record

    @classmethod
    def open(cls, path: Location) -> Self:
        """Open a model, reading only its record."""
        return cls(*open_result(path, KIND))

    def model(self) -> OnsetModel:
        """Read the model itself."""
        kernel, rows = self.folder.read_json("kernel.json"), self.folder.load("training")
        data = Data(rows["x"], rows["confounders"], rows["y"], rows["groups"], tuple(kernel["features"]))
        preparation = Preparation(**self.folder.load("preparation"))
        return OnsetModel(data, preparation, Expression.from_json(kernel), kernel["calibration"])

    def training_ids(self) -> list[str]:
        """The IDs of the subjects that it was fitted to."""
        return self.folder.load("training", "ids")["ids"].tolist()
