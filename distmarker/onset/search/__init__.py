"""The search for a kernel: its moves, its screening, its scores and its layers."""
