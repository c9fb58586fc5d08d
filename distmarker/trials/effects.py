"""What the resampling found: everything that `enrich` knows before the trial is designed."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from distmarker.settings.trials import Analysis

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
    """Per marker and outcome: the direction, the chosen cut-off and the corrected effect."""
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

    def to_json(self) -> dict[str, Any]:
        """The content of effects.json."""
        return asdict(self) | {"analysis": self.analysis.model_dump(mode="json")}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """Read the content of effects.json."""
        known = {part.name: saved[part.name] for part in fields(cls) if part.name in saved}
        known["analysis"] = Analysis(**saved["analysis"])
        return cls(**known)
