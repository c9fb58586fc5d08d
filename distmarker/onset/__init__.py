"""Gaussian-process kernel search (Canas et al. 2018), on arrays."""
