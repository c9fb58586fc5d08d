"""Years to onset: fit a model to a table, and predict from it."""

from distmarker.workflows.onset.fit import fit_onset, plan_onset
from distmarker.workflows.onset.predict import predict_onset
from distmarker.workflows.onset.results import read_onset_tables

__all__ = ["fit_onset", "plan_onset", "predict_onset", "read_onset_tables"]
