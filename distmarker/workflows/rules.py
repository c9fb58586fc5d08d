"""Reads the rules that an enrichment advised, to confirm them in other subjects."""

from dataclasses import dataclass, field

from distmarker.errors import UserError
from distmarker.settings.analysis import Analysis
from distmarker.settings.conditions import conditions
from distmarker.settings.trials import Enrich
from distmarker.store.folder import Location, fingerprint
from distmarker.store.record import read_record
from distmarker.store.result import open_result
from distmarker.store.rule import KIND as LOCKED
from distmarker.store.rule import LockedRule
from distmarker.trials.advice import Advice, advise
from distmarker.trials.effects import Effects
from distmarker.trials.rules.confirmation import cautions, to_confirm
from distmarker.trials.rules.rule import Rule, columns_of
from distmarker.trials.sizer import Sizer

KIND = "enrichment"
EFFECTS = "effects.json"
SUBJECTS = "private-subjects.json"


@dataclass(frozen=True)
class Fixed:
    """Rules that were fixed before this cohort was seen."""

    rules: list[Rule] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)
    """The digests of those in whom they were found."""
    notes: list[str] = field(default_factory=list)

    @property
    def fingerprint(self) -> str:
        """Of all that shapes a confirmation."""
        return fingerprint([rule.to_json() for rule in self.rules], self.subjects)


def read_advice(path: Location) -> list[Advice]:
    """What each row of a result's summary was made from."""
    folder, record = open_result(path, KIND)
    return advise(
        Sizer(Effects.from_json(folder.read_json(EFFECTS)), Enrich.without_ignored(record["settings"]))
    )


def read_rules(path: Location) -> list[Rule]:
    """A locked rule, or that of each row of a summary: the advised one, or else the best that was tried."""
    if read_record(path, KIND, LOCKED)["kind"] == LOCKED:
        return [LockedRule.open(path).rule]
    if not (rules := [rule for advice in read_advice(path) if (rule := advice.rule())]):
        raise UserError(f"{path} holds no rule: none of its subgroups was large enough to be chosen.")
    return rules


def fixed_rules(analysis: Analysis) -> Fixed:
    """What `--rule` or `--rule-from` gives."""
    if bounds := tuple(conditions(analysis.rule)):
        return Fixed([Rule(" & ".join(columns_of(bounds)), bounds)])
    if not analysis.rule_from:
        return Fixed()
    rules = to_confirm(read_rules(analysis.rule_from), analysis)
    folder, record = open_result(analysis.rule_from)
    listed = SUBJECTS in record["files"]
    subjects = folder.read_json(SUBJECTS)["digests"] if listed else []
    return Fixed(rules, subjects, list(cautions(rules, analysis, overlap_checked=listed)))
