"""Runs a study file from the scans to the report, and writes a first such file."""

from distmarker.workflows.study.init import init_study
from distmarker.workflows.study.run import StudyResult, run_study

__all__ = ["StudyResult", "init_study", "run_study"]
