"""`distmarker inspect`."""

from collections.abc import Mapping
from typing import Any

from distmarker.cli.common import ComputeFlags, Json, print_json


def _print(facts: Mapping[str, Any], indent: str = "") -> None:
    for name, value in facts.items():
        if isinstance(value, Mapping) and value:
            print(f"{indent}{name}:")
            _print(value, indent + "  ")
        elif isinstance(value, list | tuple | Mapping):
            print(f"{indent}{name}: {', '.join(map(str, value)) or 'none'}")
        elif value is not None:
            print(f"{indent}{name}: {value:.4g}" if isinstance(value, float) else f"{indent}{name}: {value}")


def command(
    path: str, /, *, verify: bool = False, compute: ComputeFlags = None, as_json: Json = False
) -> None:
    """Describe a cohort, a model or another result.

    Args:
        path: A folder that distmarker wrote.
        verify: Read every file, and name those that are missing or fail their checksum.
    """
    from distmarker.workflows.inspect import inspect

    (print_json if as_json else _print)(inspect(path, verify=verify, compute=compute))
