"""How one modality's values are prepared. Training, scoring and maps all follow the same recipe."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from distmarker.markers.method import StoredModality
from distmarker.markers.preparation.connectomes import Roots
from distmarker.markers.preparation.harmonisation import Harmonise
from distmarker.markers.preparation.kinds import Kind, stored_kind
from distmarker.markers.preparation.levels import measure
from distmarker.markers.preparation.steps import CLIP, Bound, Divide, Index, Standardise, Step
from distmarker.markers.scans import Scans
from distmarker.store.folder import Folder


@dataclass(frozen=True)
class Recipe:
    """What was learned of a modality's values, apart from its mask."""

    kind: Kind
    standardise: Standardise | None = None
    """For features."""
    triangle: str | None = None
    """For connectomes: which triangle of the matrix a row holds."""
    harmonise: Harmonise | None = None
    """With `--harmonise`. It knows each scan's site, so such a recipe is for those scans alone."""
    unmasked: bool = False
    """For sparse maps with no mask: a new map's volume includes voxels that no training map had."""

    def take(self, scans: Index) -> "Recipe":
        """The recipe for some of the scans."""
        return replace(self, harmonise=self.harmonise and self.harmonise.take(scans))

    def view(self, stored: Scans) -> Scans:
        """The scans that are measured, and that the steps apply to."""
        return replace(stored, values=Roots(stored.values, self.triangle)) if self.triangle else stored

    def _scaling(self, levels: np.ndarray) -> tuple[Step, ...]:
        if self.kind is Kind.INTENSITY:
            return (Divide(levels),)
        if self.kind is Kind.SPARSE:  # Every map of zeros and ones then has the same length.
            return (Divide(np.sqrt(levels)),)
        return (self.standardise,) if self.standardise else ()

    def steps(self, levels: np.ndarray, limit: float = CLIP) -> tuple[Step, ...]:
        """The steps for scans with these levels. Features are bounded last, or a far site would be lost."""
        harmonising = (self.harmonise,) if self.harmonise else ()
        return self._scaling(levels) + harmonising + ((Bound(limit),) if self.standardise else ())

    def true_levels(self, levels: np.ndarray) -> np.ndarray:
        """The levels as a marker uses them: without the sites' gains, if sites are harmonised."""
        return self.harmonise.levels(levels) if self.harmonise else levels

    def comparable(self, sample: np.ndarray, columns: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Sampled values (rows, columns), in the form in which a scan is compared with the training scans."""
        if self.standardise or self.harmonise:
            sample = sample.copy()
            for step in self.steps(levels, limit=np.inf):
                step.take(slice(None), columns).apply(sample)
        if self.kind in (Kind.FEATURES, Kind.SPARSE, Kind.CONNECTOME):
            return sample
        return sample / np.maximum(measure(sample), 1e-30)[:, None]

    def save(self, folder: Folder) -> dict[str, object]:
        """Store its arrays, and return what the modality's entry in the record says of it."""
        if self.standardise:
            folder.save("standardise", vars(self.standardise))
        facts = {"kind": self.kind.value, "triangle": self.triangle, "unmasked": self.unmasked}
        return {key: value for key, value in facts.items() if value}

    @classmethod
    def load(cls, modality: StoredModality, scaling: str) -> Self:
        """The recipe of a stored modality, in a model with this setting."""
        kind = stored_kind(modality.details.get("kind"), scaling)
        standardise = Standardise(**modality.folder.load("standardise")) if kind is Kind.FEATURES else None
        return cls(
            kind, standardise, modality.details.get("triangle"), unmasked="unmasked" in modality.details
        )
