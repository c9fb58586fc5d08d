"""The table of trial designs. A new design is one file with one `Design` in it, and one line here."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from distmarker.errors import unknown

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
