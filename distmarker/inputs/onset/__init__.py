"""Reads the tables that `onset fit` and `onset predict` take."""
