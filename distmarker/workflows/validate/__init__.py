"""Compares markers with baselines by cross-validation, learning everything inside each fold."""

from distmarker.workflows.validate.job import plan_validation, validate

__all__ = ["plan_validation", "validate"]
