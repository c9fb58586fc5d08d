"""Whom to enrol: the rules on offer, and the honest gain from the best."""
