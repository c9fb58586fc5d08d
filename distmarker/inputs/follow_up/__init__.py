"""Reads the scores and the visits of `enrich` into the arrays that `trials` works on."""
