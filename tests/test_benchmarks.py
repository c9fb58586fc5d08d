import sys
from importlib import import_module

import pytest

from benchmarks.__main__ import NAMES, PAGE, machine, tabulated
from benchmarks.harness import Command, race, table


@pytest.mark.parametrize("name", NAMES)
def test_each_benchmark_runs_small_and_has_its_place(name):
    module = import_module(f"benchmarks.{name}")
    rows = module.run(True)
    # The table of shapes has a line for their sizes, and one for each command.
    lines = 1 + len(rows["Tiny"][1]) if name == "shapes" else len(rows)
    assert len(tabulated(module, rows).splitlines()) == 2 + lines > 3
    assert f"<!-- {name} -->\n" in PAGE.read_text()


def test_the_machine_is_described():
    assert "numba" in machine() and "<!-- machine -->\n" in PAGE.read_text()


def test_a_rival_past_its_limit_is_reported_as_unfinished(tmp_path):
    (earlier := tmp_path / "out").mkdir()
    endless = Command([sys.executable, "-c", "import time; time.sleep(600)"], (earlier,), 0.1)
    assert "stopped unfinished | over" in table(race("Work", {"rival": endless}, 1)) and not earlier.exists()
