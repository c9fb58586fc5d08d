"""How a target is observed: exactly, or as a time that may be censored."""
