"""The base class of settings."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


Seed = Annotated[int, Field(ge=0, lt=2**32, description="Seed of every random choice.")]


def explain(error: ValidationError) -> str:
    """Word a validation failure as one line per setting."""
    lines = []
    for problem in error.errors():
        text = problem["msg"].removeprefix("Value error, ")
        name = ".".join(str(part) for part in problem["loc"])
        given = "" if isinstance(problem["input"], dict) else f" (given: {problem['input']!r})"
        lines.append(f"{name}: {text}{given}" if name else text)
    return "\n".join(lines)
