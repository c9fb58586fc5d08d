"""A rule for enrolment: a set of bounds on baseline columns, some of which may be learned scores."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from distmarker.settings.conditions import Condition

Bounds = tuple[Condition, ...]


def bound(column: str, operator: str, limit: float) -> Condition:
    """A bound whose text gives back exactly this number, so that the subject at a cut-off stays inside."""
    return Condition(column, operator, repr(float(limit)).removesuffix(".0"))


def as_text(bounds: Sequence[Sequence[str]]) -> str:
    """Bounds as `--rule` takes them."""
    return " and ".join("".join(own) for own in bounds) or "everyone"


def columns_of(bounds: Sequence[Condition]) -> list[str]:
    """The columns that are bounded, each once."""
    return list(dict.fromkeys(own.column for own in bounds))


@dataclass(frozen=True)
class Score:
    """A weighted sum of baseline columns, in their own units. It is higher where decline is faster."""

    intercept: float
    weights: dict[str, float]

    def of(self, values: Mapping[str, Any]) -> Any:
        """The score, from each column's value or values."""
        return self.intercept + sum(weight * values[name] for name, weight in self.weights.items())


@dataclass(frozen=True)
class Rule:
    """All that decides who is enrolled."""

    marker: str
    """Its name in the results."""
    bounds: Bounds
    """On markers. They must all hold."""
    scores: dict[str, Score] = field(default_factory=dict)
    """The bounded markers that are learned, by name."""
    where: Bounds = ()
    """The population and the entry criteria under which it was found."""
    outcome: str = ""
    """What it was found on."""
    advised: bool = True
    """False where no gain was demonstrated, and this is only the best that was tried."""

    @property
    def reads(self) -> list[str]:
        """The table's columns that the bounds need."""
        own = (
            self.scores[name].weights if name in self.scores else [name] for name in columns_of(self.bounds)
        )
        return list(dict.fromkeys(name for names in own for name in names))

    @property
    def columns(self) -> list[str]:
        """All that is asked of a candidate: what the bounds read, and then the entry criteria."""
        return list(dict.fromkeys([*self.reads, *columns_of(self.where)]))

    def to_json(self) -> dict[str, Any]:
        """Plain data, with no subject's ID or row."""
        return asdict(self)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`."""
        built: dict[str, Any] = {
            key: tuple(Condition(*own) for own in saved[key]) for key in ("bounds", "where")
        }
        built["scores"] = {name: Score(**score) for name, score in saved["scores"].items()}
        return cls(**{**saved, **built})
