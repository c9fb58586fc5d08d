"""Cohorts: how scans and tables become one, and what markers read from it."""
