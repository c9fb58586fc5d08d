"""What all figures share."""

import io

from matplotlib.figure import Figure


def png_bytes(figure: Figure) -> bytes:
    """A figure as a PNG file."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
