"""Says in which regions of an atlas a map's surviving voxels lie."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distmarker.store.grid import Grid


@dataclass(frozen=True)
class Atlas:
    """An atlas at one modality's voxels."""

    labels: np.ndarray
    """0 outside every region."""
    names: Mapping[int, str]


def by_region(atlas: Atlas, grid: Grid, voxels: np.ndarray, maps: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each region in the mask, those with the most surviving voxels first."""
    t = maps["significant"]
    each = pd.DataFrame({"lower": t < 0, "higher": t > 0, "size": np.abs(t)})[atlas.labels != 0]
    regions = each.groupby(atlas.labels[each.index])
    table = regions[["lower", "higher"]].sum()
    shown, peaks = table["lower"] + table["higher"], regions["size"].idxmax().to_numpy()
    table.insert(0, "region", [atlas.names.get(label, str(label)) for label in table.index])
    table.insert(1, "voxels", regions.size())
    table.insert(2, "significant", shown)
    table["share"], table["peak_t"] = shown / table["voxels"], t[peaks]
    places = grid.affine[:3] @ np.vstack([*np.unravel_index(voxels[peaks], grid.shape), np.ones(len(peaks))])
    for axis, millimetres in zip("xyz", places, strict=True):
        table[f"peak_{axis}"] = np.where(shown > 0, millimetres, np.nan)
    if "subject" in maps:
        table["subject"] = pd.Series(np.where(t != 0, maps["subject"], np.nan)).groupby(atlas.labels).mean()
    return table.sort_values("significant", ascending=False, kind="stable").rename_axis("label").reset_index()
