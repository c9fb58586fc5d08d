"""`distmarker sample-size`."""

from typing import Annotated

from distmarker.cli.common import FLAT, Json, print_json
from distmarker.settings.trials import SampleSize


def command(*, settings: Annotated[SampleSize | None, FLAT] = None, json: Json = False) -> None:
    """Size a trial, or find its power or the slowing it can detect."""
    from distmarker.trials.wording import describe_solution
    from distmarker.workflows.sample_size import sample_size

    settings = settings or SampleSize()
    result = sample_size(settings)
    if json:
        print_json(result)
    else:
        print(describe_solution(result, settings))
