"""How well held-out subjects were predicted, beside simpler models."""
