"""The base class of settings."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator

_UNCHECKED = "keep ignored settings"


def as_flags(names: Iterable[str]) -> str:
    """Settings as a command line spells them: "--svm-c and --norm"."""
    return " and ".join(f"--{name.replace('_', '-')}" for name in names)


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys, non-finite numbers, and whatever would have no effect."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def ignored(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with why, as in "without --layout local".

        A subclass adds to those of `super()`. Giving any of them is an error.
        """
        return {}

    def given(self) -> set[str]:
        """The settings that the user gave. A full dump names them all, so there only changes count."""
        fields = type(self).model_fields
        if self.model_fields_set < set(fields):
            return set(self.model_fields_set)
        return {name for name, field in fields.items() if getattr(self, name) != field.default}

    def in_use(self) -> dict[str, Any]:
        """A dump of the settings that have an effect."""
        return self.model_dump(exclude=set(self.ignored()))

    @classmethod
    def without_ignored(cls, values: Mapping[str, Any], *, refuse: Collection[str] = ()) -> Self:
        """Settings that were stored, or that several methods share.

        Those without effect are dropped rather than refused, unless they are named in `refuse`.
        """
        dropped = cls.model_validate(dict(values), context=_UNCHECKED).ignored().keys() - set(refuse)
        return cls(**{name: value for name, value in values.items() if name not in dropped})

    @model_validator(mode="after")
    def _nothing_is_ignored(self, info: ValidationInfo) -> Self:
        if info.context != _UNCHECKED and (ignored := self.ignored()):
            by_reason: dict[str, list[str]] = {}
            for name in sorted(self.given() & ignored.keys()):
                by_reason.setdefault(ignored[name], []).append(name)
            if faults := [f"{as_flags(names)} would be ignored {why}." for why, names in by_reason.items()]:
                them = "them" if sum(map(len, by_reason.values())) > 1 else "it"
                raise ValueError(" ".join([*faults, f"Leave {them} out."]))
        return self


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
