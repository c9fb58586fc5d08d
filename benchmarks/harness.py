"""Times contenders side by side, and prints the rows of the table in docs/benchmarks.md."""

import math
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

DISTMARKER = [sys.executable, "-m", "distmarker"]
MEMORY_CAP = 20 * 2**30
_TOO_LONG_TO_REPEAT = 120
HEADER = (
    "| Work | Contender | Median s | Range s | Against the first | Peak MiB | Accuracy |\n" + "|---" * 7 + "|"
)


@dataclass
class Row:
    """One contender's repeats on one piece of work."""

    work: str
    contender: str
    seconds: list[float] = field(default_factory=list)
    peak: int = 0
    accuracy: str = ""
    stopped: bool = False

    @property
    def median(self):
        return statistics.median(self.seconds)


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


@dataclass
class Command:
    """A whole process, with the earlier `outputs` to remove off the clock, and a `limit` in seconds."""

    arguments: list
    outputs: tuple = ()
    limit: float = math.inf


def process(command, limit=math.inf):
    """Run a command, and return the peak resident bytes of it and its children together.

    It is stopped at `limit` seconds, and is an error past the memory cap.
    """
    with tempfile.TemporaryFile() as log:
        child = psutil.Popen([str(part) for part in command], stdout=log, stderr=log)
        peak, family, ticks, deadline = 0, [child], 0, time.monotonic() + limit
        while child.poll() is None:
            if ticks % 10 == 0:
                with suppress(psutil.Error):
                    if ticks % 50 == 0:
                        family = [child, *child.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
            if peak > MEMORY_CAP or time.monotonic() > deadline:
                for member in family:
                    with suppress(psutil.Error):
                        member.kill()
                child.wait()
                if peak > MEMORY_CAP:
                    raise MemoryError(f"{command} passed the memory cap")
                return peak
            ticks += 1
            time.sleep(0.005)
        if child.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{log.read().decode()[-3000:]}")
    return peak


def _run_once(row, contender):
    contender = Command(contender) if isinstance(contender, list) else contender
    for output in getattr(contender, "outputs", ()):
        shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
    start = time.perf_counter()
    if isinstance(contender, Command):
        row.peak = max(row.peak, process(contender.arguments, contender.limit))
        row.stopped = time.perf_counter() - start > contender.limit
    elif isinstance(result := contender(), str):
        row.accuracy = result
    row.seconds.append(time.perf_counter() - start)


def race(work, contenders, repeats=3):
    """Time contenders in turn, ours first, so that the machine's drift falls on all alike.

    A contender is a `Command` or its arguments, whose peak memory is recorded, or a function, whose
    result, if it is text, is recorded as its accuracy. One that takes minutes runs once.
    """
    rows = [Row(work, name) for name in contenders]
    for _ in range(repeats):
        for row, contender in zip(rows, contenders.values(), strict=True):
            if max(row.seconds, default=0) < _TOO_LONG_TO_REPEAT:
                _run_once(row, contender)
    return rows


def table(rows):
    """The rows as Markdown. Ratios are against the first contender on the same work."""
    lines, first = [HEADER], {}
    for row in rows:
        ratio = row.median / first.setdefault(row.work, row.median)
        spread = f"{min(row.seconds):.3g} to {max(row.seconds):.3g}" if len(row.seconds) > 1 else "one run"
        over, spread = ("over ", "stopped unfinished") if row.stopped else ("", spread)
        cells = [row.work, row.contender, f"{over}{row.median:.3g}", spread, f"{over}{ratio:.2f}×"]
        lines.append("| " + " | ".join([*cells, str(row.peak >> 20 or ""), row.accuracy]) + " |")
    return "\n".join(lines)


def main(run):
    """Run a benchmark's `run(quick)`; `--quick` shrinks it to a smoke test."""
    print(table(run("--quick" in sys.argv)))
