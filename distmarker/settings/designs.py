"""The table of trial designs. A new design is one file with one `Design` in it, and one line here."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from distmarker.errors import unknown
from distmarker.settings.base import as_flags

if TYPE_CHECKING:
    from distmarker.trials.design import Design

DESIGNS = {
    "change": "distmarker.trials.designs.change:Change",
    "ancova": "distmarker.trials.designs.ancova:Ancova",
    "mmrm": "distmarker.trials.designs.mmrm:Mmrm",
    "slope": "distmarker.trials.designs.slope:Slope",
    "conversion": "distmarker.trials.designs.conversion:Conversion",
    "survival": "distmarker.trials.designs.survival:Survival",
}


def find_design(name: str) -> "Design":
    """The design of this name. Its file is imported only now."""
    if name not in DESIGNS:
        raise unknown("design", name, DESIGNS, "distmarker")
    return resolve_name(DESIGNS[name])()


def designs_with(option: str) -> str:
    """The designs that take a setting, for a message."""
    return " or ".join(name for name in DESIGNS if option in find_design(name).options)


def refuse_others_options(design: str, **used: object) -> None:
    """Refuse each setting that is `used`, unless the design takes it."""
    for option, value in used.items():
        if value and option not in find_design(design).options:
            raise ValueError(f"{as_flags([option])} needs --design {designs_with(option)}.")


DesignName = Annotated[
    str,
    AfterValidator(lambda name: find_design(name) and name),
    Field(description=f"How the trial is analysed: {', '.join(DESIGNS)}."),
]
