"""Compares methods and baselines by cross-validation, learning everything inside each fold."""
