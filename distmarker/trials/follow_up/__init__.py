"""Who counts, and what was seen of them when."""
