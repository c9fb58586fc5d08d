"""Writes study files, with each key explained in its setting's own words."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from distmarker.settings.study import SECTIONS, flags_as_keys, keys

Sections = Mapping[str, Mapping[str, Any]]

_PURPOSES = {
    "": "Run this file with `distmarker run`. Paths are relative to it, and every section is optional.",
    "ingest": "Read registered scans into a cohort.",
    "marker": "What markers learn from, and how. [validate] and [train] share these settings.",
    "validate": "Compare the markers with baselines by cross-validation.",
    "train": "Train the final markers, and score every scan.",
    "enrich": "Find whom to enrol, and how many.",
    "onset": "Predict years to onset from a table.",
    "lock": "Freeze the advised rule and its models, to send to trial sites.",
    "screen": "Answer yes, no or check for candidates, by that rule.",
    "report": "The page that sums the study up.",
    "compute": "Where the work runs. This changes no result.",
}
_REPEAT = re.compile(r"; repeat(?=\.)| Repeat(able| for more)\.")


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 110, initial_indent="# ", subsequent_indent="# ")


def _assignment(key: str, value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too."""
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _lines(section: str, values: Mapping[str, Any] | None, every_key: bool) -> Iterator[str]:
    fields = SECTIONS[section].model_fields
    yield from _comment(_PURPOSES[section])
    if section:
        yield f"[{section}]" if values is not None else f"# [{section}]"
    values = values or {}
    rest = sorted(
        (key for key in keys(section) if key not in values), key=lambda k: not fields[k].is_required()
    )
    for key in [*values, *(rest if every_key else ())]:
        about = flags_as_keys(_REPEAT.sub("", fields[key].description or ""))
        default = None if fields[key].is_required() else fields[key].default
        if values.get(key) is not None:
            yield from [*_comment(about), _assignment(key, values[key])]
            continue
        yield from _comment(f"FILL IN: {about}" if key in values else about)
        yield f"# {key} =" if default is None else f"# {_assignment(key, default)}"


def study_text(sections: Sections, every_key: bool = False) -> bytes:
    """A study file. A value of None is left for the user to fill in.

    With `every_key`, the other sections and keys follow as comments, with their defaults.
    """
    blocks = [
        _lines(name, sections.get(name), every_key) for name in SECTIONS if every_key or name in sections
    ]
    return ("\n\n".join("\n".join(block) for block in blocks) + "\n").encode()


def simulated_study(
    modalities: list[str],
    seed: int,
    data: str = "",
    *,
    untidy: bool = False,
    candidates: str = "",
    **top: str,
) -> bytes:
    """The study of the files that `simulate` wrote. `data` is their folder, with its slash."""
    sections: dict[str, Any] = {
        "": {"seed": seed, **top},
        "ingest": {"table": f"{data}subjects.csv", "image": modalities, "mask": f"{data}mask.nii.gz"},
        "marker": {"label": "diagnosis", "control": "CN", "case": "AD"},
        "validate": {},
        "train": {"method": ["rda", "mkl"]},
        "enrich": {
            "visits": f"{data}visits.csv",
            "outcome": ["cdrsb", "mmse"],
            "worse": ["cdrsb=up", "mmse=down"],
            "time": "months",
            "time_unit": "months",
            "horizon": 24,
            "where": ["diagnosis=MCI"],
            "slowing": 0.25,
            "power": 0.8,
        },
        "onset": {
            "table": f"{data}regions.csv",
            "target": "years_to_onset",
            "id": "subject",
            "adjust": ["age", "icv"],
        },
        "report": {"title": "A simulated trial in mild cognitive impairment", "simulated": True},
    }
    if candidates:
        sections |= {"lock": {}, "screen": {"table": candidates}}
    if untidy:
        sections["onset"]["event"] = "onset"
    return study_text(sections)
