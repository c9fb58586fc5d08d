"""A study file: the settings of each job, by section, and the few that only a study has."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_origin

from pydantic import Field, ValidationError
from pydantic_core import to_jsonable_python

from distmarker.errors import UserError, unknown
from distmarker.settings.base import Seed, Settings, explain
from distmarker.settings.compute import Compute
from distmarker.settings.ingest import IngestSettings
from distmarker.settings.markers import DEMOGRAPHICS, MarkerSettings, TrainSettings, ValidateSettings
from distmarker.settings.onset import OnsetSettings
from distmarker.settings.trials import Enrich

Section = TypeVar("Section", bound=Settings)
ONSET = "onset"
"""The marker that a study's onset model gives."""


class TopLevel(Settings):
    """The keys above the first section."""

    out: str | None = Field(
        None, description="Folder of the results. Default: this file's name + '-results'."
    )
    seed: Seed = 0
    cohort: str | None = Field(None, description="A cohort that is ingested already, in place of [ingest].")


class IngestSection(IngestSettings):
    """[ingest]."""

    table: str = Field(description="The subject table: CSV, TSV or xlsx.")
    image: tuple[str, ...] = Field(
        (),
        description="Each modality: a column of paths, which are relative to the table, or a pattern such as "
        "'gm=sub-{subject}/*_GM.nii.gz', which is relative to this file.",
    )


class TrainSection(Settings):
    """[train]."""

    method: tuple[str, ...] = Field(
        ("rda", "mkl"), min_length=1, description="The markers to train on all labelled scans."
    )
    maps: bool = Field(True, description="Map where each marker draws its evidence.")
    atlas: str | None = Field(None, description="An image of region labels, by which the maps name regions.")
    names: str | None = Field(None, description="A table of the atlas's labels and their names.")

    def ignored(self) -> dict[str, str]:
        found = {} if self.atlas else {"names": "without --atlas"}
        return found if self.maps else dict.fromkeys(["atlas", "names"], "without --maps")


class EnrichSection(Enrich):
    """[enrich]."""

    visits: str = Field(description="Table with one row per subject and visit.")
    marker: list[str] = Field(
        [],
        description="rda, mkl, onset, or a column of the visits or the subject table. The first gives the "
        "report's answer. Default: the study's own markers.",
    )
    scores: str | None = Field(None, description="A table of markers to use in place of the study's own.")
    scores_from: Literal["model", "validation"] | None = Field(
        None,
        description="The trained models, less the subjects they were trained on, or the out-of-fold "
        "scores of [validate], which cover controls and cases too. Default: the models, given a "
        "[train] and no numeric target.",
    )


class OnsetSection(OnsetSettings):
    """[onset]."""

    table: str = Field(description="Table of the target and its features, such as regional volumes.")


class LockSection(Settings):
    """[lock]."""

    marker: str | None = Field(None, description="The marker whose rule to lock. Default: the first.")
    outcome: str | None = Field(None, description="The outcome whose rule to lock. Default: the first.")
    drop: str | list[str] | None = Field(
        None, description="Columns in the where of [enrich] that are no criteria for candidates."
    )

    site_reference: str | None = Field(None, description="A cohort of new sites, for a harmonised model.")


class ScreenSection(Settings):
    """[screen]."""

    table: str = Field(description="The candidates, with scans in the columns named after the modalities.")
    id: str | None = Field(None, description="Column of IDs. Default: the one that plainly is.")


class ReportSettings(Settings):
    """[report]."""

    title: str = Field("Study report", description="The page's heading.")
    simulated: bool = Field(False, description="Mark the page as made from simulated data.")
    identify: bool = Field(
        False, description="Name and show the scans that quality control flagged. Do not pass such a page on."
    )


SECTIONS: dict[str, type[Settings]] = {
    "": TopLevel,
    "ingest": IngestSection,
    "marker": MarkerSettings,
    "validate": ValidateSettings,
    "train": TrainSection,
    "enrich": EnrichSection,
    "onset": OnsetSection,
    "lock": LockSection,
    "screen": ScreenSection,
    "report": ReportSettings,
    "compute": Compute,
}
_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]*[a-z])")


def keys(section: str) -> list[str]:
    """A section's keys. [validate] and [train] share those of [marker], and a study never appends."""
    hidden = {"validate": set(MarkerSettings.model_fields), "ingest": {"append"}}.get(section, set())
    return [name for name in SECTIONS[section].model_fields if name not in hidden]


def _place(section: str) -> str:
    return f"[{section}]" if section else "the top of the file"


def flags_as_keys(text: str) -> str:
    """A text about a command's flags, with each spelt as its key."""
    return _FLAG.sub(lambda flag: flag[1].replace("-", "_"), text)


def with_keys(message: str, *sections: str) -> str:
    """A job's message, and which keys of these sections its flags stand for."""
    places = {key: section for section in ("compute", *sections) for key in keys(section)}
    named = {flag: key for flag in _FLAG.findall(message) if (key := flag.replace("-", "_")) in places}
    hints = [f"--{flag} is the key {key} of [{places[key]}]" for flag, key in named.items()]
    return f"{message} (In a study file, {', and '.join(hints)}.)" if hints else message


def only(kind: type[Section], settings: Settings, **changes: Any) -> Section:
    """The settings of class `kind` among a section's."""
    return kind(**settings.model_dump(include=set(kind.model_fields)) | changes)


@dataclass(frozen=True)
class Study:
    """A study file's sections; None for a stage that it does not ask for."""

    top: TopLevel
    report: ReportSettings
    compute: Compute
    ingest: IngestSection | None = None
    marker: MarkerSettings | None = None
    validate: ValidateSettings | None = None
    train: TrainSection | None = None
    enrich: EnrichSection | None = None
    onset: OnsetSection | None = None
    lock: LockSection | None = None
    screen: ScreenSection | None = None
    default_markers: bool = False
    """Whether [enrich] names no marker."""

    def training(self, method: str) -> TrainSettings:
        """The settings of [marker] that one method reads."""
        assert self.marker
        return TrainSettings.without_ignored(self.marker.in_use() | {"method": method})

    @property
    def scores_from(self) -> str | None:
        """Which stage gives the enrichment its imaging markers, if any could."""
        if not self.enrich or self.enrich.scores:
            return None
        return self.enrich.scores_from or ("model" if self.train else "validation" if self.validate else None)

    @property
    def methods(self) -> tuple[str, ...]:
        """The markers that `scores_from` offers."""
        if self.scores_from == "model" and self.train:
            return self.train.method
        if self.scores_from == "validation" and self.validate:
            return tuple(m for m in self.validate.methods if m != DEMOGRAPHICS)
        return ()


def _stray(key: str, section: str) -> str:
    homes = [_place(name) for name in SECTIONS if key.replace("-", "_") in keys(name) and name != section]
    if homes and key.replace("-", "_") not in keys(section):
        return f"The key {key!r} is in {_place(section)}, and belongs in {' or '.join(homes)}."
    return str(unknown("key", key, keys(section), _place(section).capitalize()))


def _split(given: Mapping[str, Any], problems: list[str]) -> dict[str, dict[str, Any]]:
    """Each section's known keys. One value stands for a list of one."""
    sections: dict[str, dict[str, Any]] = {"": {}, "report": {}, "compute": {}}
    for name, content in given.items():
        section, entries = (name, content) if isinstance(content, dict) else ("", {name: content})
        if section not in SECTIONS:
            problems.append(str(unknown("section", name, filter(None, SECTIONS), "A study file")))
            continue
        known = sections.setdefault(section, {})
        for key, value in entries.items():
            if (section, key) == ("validate", "site") and "site" not in given.get("marker", ()):
                sections.setdefault("marker", {})[key] = value  # Its place before training read it too.
                continue
            if key not in keys(section):
                problems.append(_stray(key, section))
                continue
            many = get_origin(SECTIONS[section].model_fields[key].annotation) in (list, tuple)
            known[key] = [value] if many and not isinstance(value, list) else value
    return sections


def _missing_stages(study: Study) -> list[str]:
    scans, markers, enrich = study.ingest or study.top.cohort, study.validate or study.train, study.enrich
    source = {"model": study.train, "validation": study.validate}.get(study.scores_from or "", True)
    faults = {
        "Give [ingest] or cohort, not both.": study.ingest and study.top.cohort,
        "The file asks for nothing: add [ingest], [enrich] or [onset].": not (scans or enrich or study.onset),
        "Markers need scans: add [ingest], or cohort at the top of the file.": markers and not scans,
        "[marker] does nothing alone: add [validate], [train] or both.": study.marker and not markers,
        "[enrich] scores_from needs [train] for 'model', and [validate] for 'validation'.": not source,
        "[lock] and [screen] need a rule: add [enrich].": study.lock and not enrich,
        "[enrich] takes scores or scores_from, not both.": enrich and enrich.scores and enrich.scores_from,
    }
    return [text for text, applies in faults.items() if applies]


def _changed(section: str, values: Mapping[str, Any]) -> list[str]:
    """The keys that differ from their defaults. `init` lists every default, so one may stand unused."""
    fields = SECTIONS[section].model_fields
    return [
        key
        for key, value in values.items()
        if fields[key].is_required() or value != to_jsonable_python(fields[key].default)
    ]


def _unread_marker_keys(study: Study, given: Mapping[str, Any]) -> list[str]:
    """A key of [marker] must matter to at least one of the methods that are validated or trained."""
    readers: list[Settings] = [study.validate] if study.validate else []
    readers += [study.training(method) for method in study.train.method] if study.train else []
    return [
        flags_as_keys(f"[marker] {key} would be ignored {readers[0].ignored()[key]}. Leave it out.")
        for key in _changed("marker", given)
        if readers and all(key in reader.ignored() for reader in readers)
    ]


def _out_of_fold_by_default(sections: dict[str, dict[str, Any]]) -> None:
    """A numeric target is known for the trial's own subjects, so only validation can score them."""
    enrich = sections.get("enrich")
    if enrich is None or enrich.get("scores") or not sections.get("marker", {}).get("target"):
        return
    if enrich.setdefault("scores_from", "validation") == "validation" and "validate" not in sections:
        sections["validate"] = {"method": sections.get("train", {}).get("method", TrainSection().method)}


def _names_markers(enrich: Mapping[str, Any]) -> bool:
    return any(enrich.get(key) for key in ("marker", "combine", "rule", "rule_from"))


def parse_study(given: Mapping[str, Any], name: str, seed: int | None = None) -> Study:
    """Check a parsed study file whole, and refuse it with every fault. `seed` replaces the file's seeds."""
    problems: list[str] = []
    sections, built = _split(given, problems), dict[str, Any]()
    if "marker" not in sections and sections.keys() & {"validate", "train"}:
        sections["marker"] = {}
    if "screen" in sections:
        sections.setdefault("lock", {})
    _out_of_fold_by_default(sections)
    for section, kind in SECTIONS.items():
        if section not in sections or (section == "validate" and "marker" not in built):
            continue
        values = (sections["marker"] if section == "validate" else {}) | sections[section]
        if "seed" in kind.model_fields:
            values = {"seed": built["top"].seed if "top" in built else 0} | values
            values |= {} if seed is None else {"seed": seed}
        if section == "enrich" and not _names_markers(values):
            values["marker"] = _default_markers(built, values, "onset" in sections, problems)
        try:
            built[section or "top"] = kind.without_ignored(
                values, refuse=_changed(section, sections[section])
            )
        except ValidationError as error:
            lines = flags_as_keys(explain(error)).splitlines()
            problems += [f"[{section}] {line}" if section else line for line in lines]
    if not problems:
        study = Study(**built, default_markers=not _names_markers(sections.get("enrich", {})))
        problems = _missing_stages(study) or _unread_marker_keys(study, sections.get("marker", {}))
    if problems:
        raise UserError("\n  ".join([f"{name} cannot be run:", *problems]))
    return study


def _default_markers(
    built: Mapping[str, Any], enrich: Mapping[str, Any], has_onset: bool, problems: list[str]
) -> list[str]:
    train, validate = built.get("train"), built.get("validate")
    if enrich.get("scores"):
        return ["score"]
    if train and not (validate and enrich.get("scores_from") == "validation"):
        return list(train.method)
    if validate and (compared := [m for m in validate.methods if m != DEMOGRAPHICS]):
        return [m for m in compared if m in TrainSection().method] or compared
    if has_onset:
        return [ONSET]
    if not problems:
        problems.append("[enrich] marker: name a column of the visits, since the study trains no marker.")
    return ["score"]
