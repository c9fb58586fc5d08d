"""Trial sizes and enrichment. Nothing is imported here, so that `sample-size` starts without NumPy."""
