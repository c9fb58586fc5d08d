"""The stages that turn a table, scans and features into a stored cohort."""
