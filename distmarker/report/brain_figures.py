"""Draws a map's surviving voxels on axial slices of the cohort's mean scan."""

import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from distmarker.store.grid import Grid

_SLICES = 8
_LEGENDS = {
    "significant": "t, cases against controls\n(blue: lower in cases)",
    "pattern": "Correlation with case-likeness\n(blue: lower in cases)",
    "subject": "Evidence in this scan\n(red: case-like)",
    "tau": "τ, against uniform",
}
_NUMERIC_LEGENDS = _LEGENDS | {
    "significant": "t, against the target\n(blue: lower where it is higher)",
    "pattern": "Correlation with the prediction\n(blue: lower where it is higher)",
    "subject": "Evidence in this scan\n(red: for a higher value)",
}
_ORDINARY = 1.0
"""One person's colours reach at least this far, so that a scan with little evidence looks pale."""


def _heights(z: np.ndarray, shown: np.ndarray) -> list[int]:
    """In each of equal bands, the slice nearest its middle that shows a fair part of what it holds."""
    counts = shown.sum((0, 1))
    bands = [band for band in np.array_split(z, _SLICES) if len(band)]
    fair = [band[3 * counts[band] >= counts[band].max()] for band in bands]
    return [own[np.abs(own - band.mean()).argmin()] for own, band in zip(fair, bands, strict=True)]


def brain_figure(
    kind: str, volumes: Mapping[str, np.ndarray], grid: Grid, title: str, note: str, numeric: bool
) -> Figure:
    """One of `volumes`, where `significant` is not 0, over `mean`. The left of the brain is on the left."""
    background, shown = volumes["mean"], volumes["significant"] != 0
    inside = (background != 0) | shown
    volume = volumes[kind] * inside.sum() if kind == "tau" else volumes[kind]
    most = max(np.quantile(np.abs(volume[shown]), 0.995), _ORDINARY * (kind == "subject"))
    colours = {"cmap": "viridis", "vmin": 0} if kind == "tau" else {"cmap": "RdBu_r", "vmin": -most}
    greys = dict(zip(("vmin", "vmax"), np.quantile(background[inside], [0, 0.99]), strict=True))
    x, y, z = (np.flatnonzero(inside.any(tuple({0, 1, 2} - {axis}))) for axis in range(3))
    figure = Figure(figsize=(9, 5.1), layout="constrained")
    axes = figure.subplots(2, _SLICES // 2)
    for ax in axes.flat:
        ax.set_axis_off()
    for ax, height in zip(axes.flat, _heights(z, shown), strict=False):
        cut = slice(x[0], x[-1] + 1), slice(y[0], y[-1] + 1), height
        shared = {"origin": "lower", "aspect": grid.spacing[1] / grid.spacing[0], "interpolation": "nearest"}
        ax.imshow(np.ma.array(background[cut], mask=~inside[cut]).T, cmap="gray", **greys, **shared)
        image = ax.imshow(np.ma.array(volume[cut], mask=~shown[cut]).T, vmax=most, **colours, **shared)
        ax.set_title(f"L    z = {(grid.affine @ [x.mean(), y.mean(), height, 1])[2]:.0f} mm    R", fontsize=9)
    figure.colorbar(
        image, ax=axes, shrink=0.7, label=(_NUMERIC_LEGENDS if numeric else _LEGENDS).get(kind, kind)
    )
    figure.suptitle(title, parse_math=False)
    figure.supxlabel(textwrap.fill(note, 125), fontsize=9, parse_math=False)
    return figure
