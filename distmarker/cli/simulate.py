"""`distmarker simulate`."""

from typing import Annotated

from distmarker.cli.common import FLAT, ComputeFlags, Json, Overwrite, print_json
from distmarker.settings.simulate import SimulateSettings


def command(
    directory: str,
    /,
    *,
    settings: Annotated[SimulateSettings | None, FLAT] = None,
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a simulated study: scans, visits and regional volumes.

    Parameters
    ----------
    directory
        The folder to write.
    """
    from distmarker.workflows.simulate import simulate

    record = simulate(directory, settings, compute=compute, overwrite=overwrite)
    summary = {"path": directory, **record["settings"], "modalities": record["modalities"]}
    if json:
        print_json(summary)
    else:
        print(
            f"Wrote {summary['subjects']:,} simulated subjects, with {', '.join(summary['modalities'])} "
            f"on {summary['voxels']:,} voxels, to {directory}."
        )
