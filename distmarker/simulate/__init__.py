"""A simulated cohort, as arrays."""
