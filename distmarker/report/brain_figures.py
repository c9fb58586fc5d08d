"""Draws a map on axial slices of the cohort's mean scan."""

import numpy as np
from matplotlib.figure import Figure

from distmarker.store.grid import Grid

_SLICES = 8
_SHOWN = 0.75
"""Voxels below this quantile of the map's size are left clear."""
_LEGENDS = {
    "pattern": "Correlation with case-likeness\n(blue: lower in cases)",
    "subject": "Evidence in this scan\n(red: case-like)",
    "tau": "τ, against uniform",
}
_NUMERIC_LEGENDS = _LEGENDS | {
    "pattern": "Correlation with the prediction\n(blue: lower where it is higher)",
    "subject": "Evidence in this scan\n(red: for a higher value)",
}


def brain_figure(
    volume: np.ndarray, background: np.ndarray, grid: Grid, kind: str, title: str, numeric: bool = False
) -> Figure:
    """The strongest quarter of a `pattern`, `subject` or `tau` map. The left of the brain is on the left."""
    inside = (background != 0) | (volume != 0)
    volume = volume * inside.sum() if kind == "tau" else volume
    least, most = np.quantile(np.abs(volume[inside]), [_SHOWN, 0.995])
    colours = {"cmap": "viridis", "vmin": 0} if kind == "tau" else {"cmap": "RdBu_r", "vmin": -most}
    greys = np.quantile(background[inside], [0, 0.99])
    x, y, z = (np.flatnonzero(inside.any(tuple({0, 1, 2} - {axis}))) for axis in range(3))
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    axes = figure.subplots(2, _SLICES // 2)
    for ax, height in zip(
        axes.flat, np.quantile(z, np.linspace(0.2, 0.88, _SLICES)).astype(int), strict=True
    ):
        cut = slice(x[0], x[-1] + 1), slice(y[0], y[-1] + 1), height
        shared = {"origin": "lower", "aspect": grid.spacing[1] / grid.spacing[0], "interpolation": "nearest"}
        ax.imshow(
            np.ma.array(background[cut], mask=~inside[cut]).T,
            cmap="gray",
            vmin=greys[0],
            vmax=greys[1],
            **shared,
        )
        faint = (np.abs(volume[cut]) < least) | ~inside[cut]
        image = ax.imshow(np.ma.array(volume[cut], mask=faint).T, vmax=most, **colours, **shared)
        ax.set_title(f"L    z = {(grid.affine @ [x.mean(), y.mean(), height, 1])[2]:.0f} mm    R", fontsize=9)
        ax.set_axis_off()
    figure.colorbar(image, ax=axes, shrink=0.7, label=(_NUMERIC_LEGENDS if numeric else _LEGENDS)[kind])
    figure.suptitle(title, parse_math=False)
    return figure
