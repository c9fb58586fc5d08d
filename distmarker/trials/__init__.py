"""Trial sizes and enrichment, on arrays."""
