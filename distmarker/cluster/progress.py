"""Progress and time left, as a bar on a terminal and as occasional lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("distmarker")
_LINE_SECONDS = 5
_shown: ContextVar[bool] = ContextVar("shown", default=False)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `total` steps. Only the outermost labelled step shows."""
    if not label or _shown.get() or not log.isEnabledFor(logging.INFO):
        yield lambda: None
        return
    _shown.set(True)
    try:
        if sys.stderr.isatty():
            with _bar(label, total) as advance:
                yield advance
        else:
            yield _lines(label, total)
    finally:
        _shown.set(False)


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bars:
        bar = bars.add_task(escape(label), total=total)
        yield lambda: bars.advance(bar)


def _lines(label: str, total: int) -> Callable[[], None]:
    start = last = time.monotonic()
    done = 0

    def advance() -> None:
        nonlocal done, last
        done += 1
        now = time.monotonic()
        if now - last >= _LINE_SECONDS and done < total:
            last = now
            log.info(
                "%s: %d of %d, about %.0f s left", label, done, total, (now - start) * (total / done - 1)
            )

    return advance
