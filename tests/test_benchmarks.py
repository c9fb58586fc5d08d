from importlib import import_module

import pytest

from benchmarks.__main__ import NAMES, PAGE
from benchmarks.harness import table


@pytest.mark.parametrize("name", NAMES)
def test_each_benchmark_runs_small_and_has_its_place(name):
    rows = import_module(f"benchmarks.{name}").run(True)
    assert len(table(rows).splitlines()) == 2 + len(rows) > 3
    assert f"<!-- {name} -->\n" in PAGE.read_text()
