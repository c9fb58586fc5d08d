"""Kernels: their families, their sums and products, their text and their matrices."""
