"""The one table reader and the one image reader."""
