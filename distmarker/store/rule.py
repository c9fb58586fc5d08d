"""The layout of a locked rule: a record with the criteria, and a folder for each model."""

from dataclasses import dataclass
from typing import Any, Self

from distmarker.store.folder import Folder, Location
from distmarker.store.model import Model
from distmarker.store.record import Record
from distmarker.store.result import open_result
from distmarker.trials.rules.rule import Rule

KIND = "rule"


def model_folder(rule: Folder, number: int) -> Folder:
    """Where a rule keeps its `number`th model."""
    return rule / f"model-{number}"


def new_sites_folder(model: Folder) -> Folder:
    """Where a rule's model keeps the sites that it learned from `--site-reference`."""
    return model / "new-sites"


@dataclass(frozen=True)
class LockedRule:
    """A rule that `lock` wrote."""

    folder: Folder
    record: Record

    @classmethod
    def open(cls, path: Location) -> Self:
        """Open a rule, reading only its record."""
        return cls(*open_result(path, KIND))

    @property
    def rule(self) -> Rule:
        """The cut-offs, the entry criteria and any learned score."""
        return Rule.from_json(self.record["rule"])

    @property
    def criteria(self) -> str:
        """All that is asked of a candidate, as text."""
        groups: dict[object, list[str]] = {}
        for own in (*self.rule.where, *self.rule.bounds):  # Labels asked of one column are alternatives.
            groups.setdefault(own.column.casefold() if own.operator == "=" else own, []).append(str(own))
        return " and ".join(f"({' or '.join(own)})" if len(own) > 1 else own[0] for own in groups.values())

    @property
    def models(self) -> dict[str, Model]:
        """By the marker that each gives."""
        saved = enumerate(self.record["models"].items())
        return {
            marker: Model(model_folder(self.folder, number), record) for number, (marker, record) in saved
        }

    def describe(self) -> dict[str, Any]:
        """A summary in plain values. The seal is the same in every true copy, and in no other rule."""
        models = {
            marker: {
                "method": model.record["method"],
                "modalities": {name: str(grid or "features") for name, grid in model.grids.items()},
                "preparation": model.preparation,
                "new_sites": model.record["new_sites"] or None,
                "covariates": list(model.record["design"]),
            }
            for marker, model in self.models.items()
        }
        learned = {"scores": self.record["rule"]["scores"], "models": models}
        return {"criteria": self.criteria} | learned | {key: self.record[key] for key in ("design", "seal")}
