"""From brain scans to a defensible trial size."""

__version__ = "0.1.0"
