"""Conditions on a column, as in `--where 'MMSE>=24'`. `inputs.conditions` applies them to a table."""

import operator
import re
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import AfterValidator

from distmarker.errors import UserError

_BOUNDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SYNONYMS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
_NUMBER = r"[+\-−]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?"
# The first equals sign is the operator if there is one, so that a name or a label may hold < or >.
_WITH_EQUALS = re.compile(r"(.*?)(<=|>=|!=|==|=|≤|≥|≠)(.*)", re.DOTALL)
_STRICT = re.compile(r"(.*)([<>])(.*)", re.DOTALL)
_BARE_BOUND = re.compile(rf"\s*(<=|>=|[<>≤≥])\s*{_NUMBER}\s*")


class Condition(NamedTuple):
    """A column, compared with a label (= or !=) or with a number (<, <=, > or >=)."""

    column: str
    operator: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read text such as "diagnosis=MCI" or "MMSE >= 24"."""
        if parts := _WITH_EQUALS.fullmatch(text) or _STRICT.fullmatch(text):
            column, sign, value = (part.strip() for part in parts.groups())
            found = cls(column, _SYNONYMS.get(sign, sign), value)
            if column and value and (not found.is_bound or re.fullmatch(_NUMBER, value)):
                return found
        raise UserError(
            f"{text!r} is not a condition. Write NAME=VALUE, NAME!=VALUE, or a bound such as NAME>=NUMBER "
            "or NAME<NUMBER. In a shell, put quotes around a bound."
        )

    @classmethod
    def of_label(cls, column: str, label: str) -> Self:
        """What `--control` or `--case` asks of the column of labels: a value, or a bound such as ">5"."""
        if bound := _BARE_BOUND.fullmatch(label):
            return cls(column, _SYNONYMS.get(bound[1], bound[1]), label[bound.end(1) :].strip())
        return cls(column, "=", label)

    @property
    def is_bound(self) -> bool:
        """Whether the value is a limit on numbers, rather than a label."""
        return self.operator in _BOUNDS

    @property
    def limit(self) -> float:
        """A bound's number."""
        return float(self.value.replace("−", "-"))

    def holds(self, numbers: Any) -> Any:
        """Whether a number, or each of an array of them, is within this bound. NaN never is."""
        return _BOUNDS[self.operator](numbers, self.limit)

    def __str__(self) -> str:
        return f"{self.column}{self.operator}{self.value}"


def conditions(texts: Sequence[str]) -> list[Condition]:
    """Parse each entry of a repeated option."""
    return [Condition.parse(text) for text in texts]


_Texts = TypeVar("_Texts", bound=Sequence[str])


def _checked(texts: _Texts) -> _Texts:
    conditions(texts)
    return texts


Conditions = Annotated[_Texts, AfterValidator(_checked)]
"""The type of a setting that lists conditions, as in `Conditions[list[str]]`. They stay text."""
