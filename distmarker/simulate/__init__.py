"""A simulated study: subjects with a hidden severity, and the scans, visits and volumes that follow it."""
