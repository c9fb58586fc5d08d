"""The sites that a harmonised model was not trained on, and has been taught since."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from distmarker.markers.preparation.harmonisation import SiteEffect
from distmarker.store.folder import Folder


@dataclass(frozen=True)
class NewSites:
    """What a reference cohort taught one model."""

    names: Sequence[str] = ()
    effects: Mapping[str, Mapping[str, SiteEffect]] = field(default_factory=dict)
    """By modality, and then by site."""

    def save(self, folder: Folder) -> None:
        """Store them in a folder of their own."""
        folder.write_json("sites.json", {"names": list(self.names), "modalities": list(self.effects)})
        for number, by_site in enumerate(self.effects.values()):
            own = [by_site[name] for name in self.names]
            arrays = {
                "corrections": [each.correction for each in own],
                "levels": [each.level for each in own],
            }
            folder.save(f"modality-{number}", {key: np.array(values) for key, values in arrays.items()})

    @classmethod
    def load(cls, folder: Folder) -> Self:
        """The inverse of `save`."""
        listed, effects = folder.read_json("sites.json"), {}
        for number, modality in enumerate(listed["modalities"]):
            saved = folder.load(f"modality-{number}")
            own = map(SiteEffect, saved["corrections"], saved["levels"].tolist())
            effects[modality] = dict(zip(listed["names"], own, strict=True))
        return cls(listed["names"], effects)
