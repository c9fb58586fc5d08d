"""Runs the speed benchmarks (all, or those named) and writes their rows into docs/benchmarks.md."""

import re
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import table

NAMES = ("trainer", "markers", "scale", "ingest", "enrich", "onset", "startup")
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"

if __name__ == "__main__":
    for name in [argument for argument in sys.argv[1:] if argument in NAMES] or NAMES:
        rows = table(import_module(f"benchmarks.{name}").run(False))
        print(rows, flush=True)
        before, _, after = re.split(
            f"(?s)(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", PAGE.read_text(), maxsplit=1
        )
        PAGE.write_text(f"{before}{rows}\n{after}")
