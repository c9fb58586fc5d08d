"""The command line: arguments and the terminal, with no logic."""
