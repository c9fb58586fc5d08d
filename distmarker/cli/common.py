"""Options and output that commands share."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from cyclopts import Parameter

from distmarker.settings.compute import Compute

FLAT = Parameter(name="*")
"""Marks a settings argument whose fields become flags."""

ComputeFlags = Annotated[Compute | None, Parameter(name="*", group="Workers")]
Overwrite = Annotated[bool, Parameter(help="Replace an earlier result at this path.")]
Json = Annotated[bool, Parameter(name="--json", help="Print the result as one JSON object.")]
DryRun = Annotated[bool, Parameter(help="Print the tasks, memory, scratch space and reading; do nothing.")]


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(result: Mapping[str, Any]) -> None:
    """Print a result as one JSON object."""
    print(json.dumps(_plain(result), default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a table whose cells are plain text, never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    table = Table(title=title or None, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def print_plan(plan: Mapping[str, Any], as_json: bool) -> None:
    """Print the answer to --dry-run, from `Plan.to_json()`."""
    if as_json:
        print_json(plan)
        return
    rows = [
        [
            stage["name"],
            stage["tasks"],
            *(f"{stage[key] / 2**20:,.0f}" for key in ("memory", "read", "scratch")),
        ]
        for stage in plan["stages"]
    ]
    print_table(["Stage", "Tasks", "Peak per task (MiB)", "Read (MiB)", "Scratch (MiB)"], rows)
    if plan["largest_worker_memory"] != plan["worker_memory"]:
        print(f"The final solve needs one worker with --memory {plan['largest_worker_memory']}.")
    print(f"Each worker needs --memory {plan['worker_memory']} or more. Nothing was run.")
