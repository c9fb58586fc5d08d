"""Runs the command line."""

from distmarker.cli.main import main

if __name__ == "__main__":
    main()
