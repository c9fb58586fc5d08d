"""Ridge regression on all voxels. Start at `method.py`."""
