"""Runs the speed benchmarks (all, or those named) and writes their tables into docs/benchmarks.md."""

import compileall
import platform
import re
import sys
from importlib import import_module
from importlib.metadata import packages_distributions, version
from pathlib import Path

import distmarker
from benchmarks import harness
from distmarker.cluster.machine import cores, gpus, memory

NAMES = ("trainer", "markers", "scale", "ingest", "maps", "screen", "enrich", "onset", "startup", "shapes")
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def machine():
    listed = Path("/proc/cpuinfo")
    named = listed.exists() and re.search(r"model name\s*: (.*)", listed.read_text())
    libraries = ("numpy", "scipy", "numba", "torch", "dask", "scikit-learn", "nilearn")
    installed = {name for names in packages_distributions().values() for name in names}
    return (
        f"Machine: {cores()} cores of {named[1] if named else platform.processor()}, "
        f"{memory() / 2**30:.0f} GiB, {len(gpus()) or 'no'} GPU. Python {platform.python_version()},\n"
        + ", ".join(f"{name} {version(name)}" for name in libraries if name in installed)
        + "."
    )


def tabulated(module, results):
    """A benchmark's table: its own kind, or else the harness's."""
    return getattr(module, "table", harness.table)(results)


def write(name, text):
    print(text, flush=True)
    before, _, after = re.split(
        f"(?s)(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", PAGE.read_text(), maxsplit=1
    )
    PAGE.write_text(f"{before}{text}\n{after}")


if __name__ == "__main__":
    compileall.compile_dir(Path(distmarker.__file__).parent, quiet=1)  # As pip does for every rival.
    write("machine", machine())
    for name in [argument for argument in sys.argv[1:] if argument in NAMES] or NAMES:
        module = import_module(f"benchmarks.{name}")
        write(name, tabulated(module, module.run(False)))
