"""The `distmarker` program: finds the command, and turns users' mistakes into one message."""

import errno
import gc
import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError, Parameter

from distmarker import __version__
from distmarker.cli.encoding import tolerate_any_encoding
from distmarker.errors import UserError

# Commands load only when called, which keeps --help quick.
_COMMANDS = {
    "demo": "Run a whole study on simulated data.",
    "init": "Write a commented study file for a subject table.",
    "run": "Run a study file, and write its report.",
    "simulate": "Write a simulated study: scans, visits and regional volumes.",
    "ingest": "Read scans into a cohort.",
    "train": "Train a marker on a cohort's controls and cases.",
    "score": "Score a cohort with a trained marker.",
    "validate": "Compare markers with baselines by cross-validation.",
    "maps": "Map where a marker draws its evidence.",
    "regions": "Export regional means or volumes from a cohort.",
    "sample-size": "Size a trial, or find its power or the slowing it can detect.",
    "enrich": "Find whom to enrol, and how many.",
    "lock": "Freeze a rule and its models, to send to trial sites.",
    "screen": "Answer yes, no or check for candidates, by a locked rule.",
    "onset": "Fit and predict years to onset.",
    "inspect": "Describe or verify a cohort, a model or another result.",
}


def build() -> App:
    """The application. Command `a-b` is `command` in the module `distmarker.cli.a_b`."""
    app = App(
        name="distmarker",
        help="From brain scans to a defensible trial size. Research software, not a diagnostic device.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        help_format="plaintext",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for order, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(
            f"distmarker.cli.{name.replace('-', '_')}:command", name=name, help=summary, sort_key=order
        )
    return app


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(BrokenPipeError):  # `| head` has seen enough, which is no reason to stop the work.
            print(record.getMessage(), file=sys.stderr)


def _message(error: BaseException) -> str | None:
    """The text for an error that the user can mend; None for a fault of the program."""
    from pydantic import ValidationError

    from distmarker.settings.base import explain

    for link in (error, error.__cause__, error.__context__):
        if isinstance(link, UserError):
            return str(link)
        if isinstance(link, ValidationError):
            return explain(link)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space, and run the same command again to resume."
    return str(error) if isinstance(error, CycloptsError | OSError) else None


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    log = logging.getLogger("distmarker")
    handler, level = _Notices(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        build()(list(arguments), exit_on_error=False, print_error=False)
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to resume.", file=sys.stderr)
        return 130
    except Exception as error:
        if (message := _message(error)) is None:
            raise
        print(f"Error: {message}", file=sys.stderr)
        return 2
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return 0


def main() -> None:
    """The program's entry point."""
    tolerate_any_encoding()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Dask reports a closed connection with a traceback, even one closed on purpose.
    logging.getLogger("distributed.batched").setLevel(logging.WARNING)
    # Importing torch and pandas makes a million lasting objects, which the collector need not keep scanning.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
