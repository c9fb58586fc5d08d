"""The statistical models behind the measures, each with the influence of every subject."""
