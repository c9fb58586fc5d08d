"""Markers: how scans become scores. `method.py` is the interface, and each method has a folder."""
