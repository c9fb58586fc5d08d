import pytest
from matplotlib.figure import Figure

from distmarker.report import figures
from distmarker.report.figures import png_bytes


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than these small fits."""
    monkeypatch.setattr(figures, "png_bytes", lambda _: png_bytes(Figure((1, 1))))
