"""Reads scans into a cohort, or adds to one."""

from distmarker.workflows.ingest.findings import quality_table
from distmarker.workflows.ingest.run import ingest, plan_ingest

__all__ = ["ingest", "plan_ingest", "quality_table"]
