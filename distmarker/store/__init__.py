"""Where data lives: the only code that knows the stored layouts."""
