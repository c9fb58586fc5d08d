"""What all figures share."""

import io
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's colours, which colour-blind readers can tell apart."""
DASHES = ("", "7 3", "2 3", "9 3 2 3", "4 4")
"""Lines differ in dash as well as colour, for a grey printer."""


def _saved(figure: "Figure", **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, **options)
    return file.getvalue()


def png_bytes(figure: "Figure") -> bytes:
    """A figure as a PNG file, for a screen."""
    return _saved(figure, format="png", dpi=110)


def paper_files(name: str, figure: "Figure") -> dict[str, bytes]:
    """A figure for print, by file name. The PDF has no date, so the same run gives the same bytes."""
    return {
        f"{name}.pdf": _saved(figure, format="pdf", dpi=300, metadata={"CreationDate": None}),
        f"{name}-300dpi.png": _saved(figure, format="png", dpi=300),
    }


def figure_files(name: str, figure: "Figure", simulated: bool = False) -> dict[str, bytes]:
    """A figure for a screen and for print. It travels without its page, so it says if it is simulated."""
    if simulated:
        figure.text(0.5, 0.5, "Simulated data", size=28, alpha=0.15, ha="center", va="center", rotation=20)
    return {f"{name}.png": png_bytes(figure)} | paper_files(name, figure)
