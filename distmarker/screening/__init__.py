"""Locks a rule, and asks of each candidate whether it holds."""
