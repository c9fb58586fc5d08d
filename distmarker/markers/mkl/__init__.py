"""Multi-kernel support vector machines. Start at `method.py`."""
