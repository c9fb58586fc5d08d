"""A sparse variational process, for more rows than exact inference can hold."""
