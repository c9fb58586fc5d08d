"""What the resampling found: everything that `enrich` knows before the trial is designed."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from distmarker.settings.analysis import Analysis
from distmarker.trials.rules.rule import bound

Rows = list[dict[str, Any]]


@dataclass
class Effects:
    """Plain rows that hold no subject's ID. docs/trials-methods.md lists their keys."""

    analysis: Analysis
    baseline: str
    """'zero' or 'first': the rule that found each subject's baseline visit."""
    outcomes: Rows = field(default_factory=list)
    """Per outcome: subjects analysed, the direction of decline, and atypical scans."""
    curves: Rows = field(default_factory=list)
    """Per marker, outcome and cut-off: mean, SD, and the effect with its bounds."""
    headlines: Rows = field(default_factory=list)
    """Per marker and outcome: the direction, any learned score, and the rules that could be advised."""
    ratios: Rows = field(default_factory=list)
    """Per pair of markers, outcome and share: the ratio of their effects."""
    windows: Rows = field(default_factory=list)
    """Per outcome and window: the whole sample's effect."""
    checks: Rows = field(default_factory=list)
    """Per marker and outcome: correlation with change, and coefficient of variation."""
    exclusions: Rows = field(default_factory=list)
    """Per outcome and reason: subjects left out."""
    left_out: Rows = field(default_factory=list)
    """Per outcome, reason and baseline variable: those left out beside those kept."""
    notes: list[str] = field(default_factory=list)
    """Cautions, in plain words."""
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Per marker and criterion: its plausible limits or its categories, and whether a model scored it."""
    layout: int = 2
    """1 for effects that release 0.2.0 saved, which are sized and priced as they were then."""

    def to_json(self) -> dict[str, Any]:
        """The content of effects.json."""
        return asdict(self) | {"analysis": self.analysis.model_dump(mode="json")}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """Read the content of effects.json."""
        known = {part.name: saved[part.name] for part in fields(cls) if part.name in saved}
        known["analysis"] = Analysis(**saved["analysis"])
        return cls(**known if "layout" in saved else known | _from_layout_1(saved))


def _from_layout_1(saved: Mapping[str, Any]) -> dict[str, Any]:
    """It had plain cut-offs, one option for each marker and outcome, and no entry criteria."""
    curves, headlines = [], []
    for row in saved["curves"]:
        own = bound(row["marker"], "<=" if row["direction"] == "low" else ">=", row["cutoff"])
        curves.append(row | {"rule": [list(own)] if row["keep"] < 1 else []})
    for head in saved["headlines"]:
        keeps = [row["keep"] for row in curves if all(row[key] == head[key] for key in ("marker", "outcome"))]
        option = {key: head[key] for key in ("effect", "ratio", "ratio_low", "ratio_high")}
        option |= {"row": keeps.index(head["keep"]), "effect_low": math.nan, "barred": head["regresses"]}
        headlines.append(head | {"scores": {}, "options": [option] if head["searched"] else []})
    same = {"passing": 1.0, "parts": {}, "window": saved["analysis"]["window"]}
    outcomes = [row | same for row in saved["outcomes"]]
    return {"curves": curves, "headlines": headlines, "outcomes": outcomes, "layout": 1}
