"""Every setting, declared once with its default and its help text."""
