"""Figures of a cohort's quality control."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from distmarker.store.cohort import Modality

_BLUE, _VERMILION = "#0072B2", "#D55E00"
_MOST_SHOWN = 47
_ACROSS = 3
_CAPTION = 16
"""Pixels above each scan for its name."""


def contact_sheet(modality: Modality, thumbnails: np.ndarray, labels: Sequence[str] | None = None) -> Figure:
    """The mean scan and each outlier in three slices. Without `labels`, outliers are only numbered.

    `thumbnails` come from `Cohort.previews`. Each is on its own grey scale, so captions give the level.
    """
    quality = modality.quality
    assert quality is not None
    flagged = quality[quality["flags"] != ""]
    flagged = flagged.iloc[np.lexsort((flagged["correlation"], flagged["flags"] == "duplicate"))]
    level, typical = quality["level"].median(), quality["correlation"].median()
    tiles = [(thumbnails[modality.present].mean(0), f"Cohort mean\nmedian r {typical:.2f}")]
    for number, (row, scan) in enumerate(flagged.head(_MOST_SHOWN).iterrows(), 1):
        name = f"Outlier {number}" if labels is None else labels[row][:40]
        facts = (
            f"r {scan['correlation']:.2f}, level ×{scan['level'] / level:.2g}, {scan['missing']:.0%} missing"
        )
        tiles.append((thumbnails[row], f"{name}: {scan['flags']}\n{facts}"))
    size, across = thumbnails.shape[-1], min(_ACROSS, len(tiles))
    height, width = size + _CAPTION, 3 * size + 6
    hidden = len(flagged) - _MOST_SHOWN
    sheet = np.zeros((height * -(-len(tiles) // across) + _CAPTION * (hidden > 0), width * across), np.uint8)
    figure = Figure(figsize=(sheet.shape[1] * 0.025, sheet.shape[0] * 0.025), dpi=120)
    style = {"color": "white", "size": 8, "va": "top", "parse_math": False}
    for number, (slices, caption) in enumerate(tiles):
        top, left = number // across * height, number % across * width + 3
        sheet[top + _CAPTION : top + height, left : left + 3 * size] = np.hstack(
            [np.rot90(cut) for cut in slices]
        )
        figure.text(left / sheet.shape[1], 1 - (top + 3) / sheet.shape[0], caption, style)
    if hidden > 0:
        figure.text(0.01, _CAPTION / 2 / sheet.shape[0], f"and {hidden} more", style)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(sheet, cmap="gray", vmin=0, vmax=255, interpolation="nearest", aspect="auto")
    axes.set_axis_off()
    return figure


def quality_figure(modality: Modality) -> Figure:
    """Each scan's level and missing share against its correlation with the cohort mean, without IDs."""
    assert modality.quality is not None
    quality = modality.quality[modality.present]
    flagged = quality["flags"] != ""
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, values in (
        (left, quality["level"] / quality["level"].median()),
        (right, 100 * quality["missing"]),
    ):
        for chosen, colour, marker, name in (
            (~flagged, _BLUE, "o", "Typical"),
            (flagged, _VERMILION, "X", "Flagged"),
        ):
            label = f"{name} ({chosen.sum()})"
            axes.scatter(
                values[chosen],
                quality["correlation"][chosen],
                22,
                colour,
                marker=marker,
                lw=0,
                alpha=0.8,
                label=label,
            )
        axes.spines[["top", "right"]].set_visible(False)
    low, high = left.dataLim.intervalx
    left.set(
        xscale="log", xlim=(min(low / 2, 0.1), max(high * 2, 10)), xlabel="Level, relative to the median scan"
    )
    left.set_ylabel("Correlation with the cohort mean")
    most = max(1, 100 * quality["missing"].max())
    right.set(xlim=(-0.05 * most, 1.05 * most), xlabel="Missing voxels (%)")
    figure.legend(*right.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return figure
