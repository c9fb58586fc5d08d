"""Lays parts out as one HTML file that needs no network."""

import base64
import hashlib
import math
import tomllib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

import distmarker
from distmarker.report.part import Part, in_words, method_name
from distmarker.report.reading import Glossary, with_cell_labels
from distmarker.trials.wording import count, factor

PAGE = "report.html"
_PATHS = {"image", "mask", "resample", "like", "reference", "prior", "rule_from"}
"""Settings that may hold a path, which can name a person, a site or a server."""


def _number(value: float | None, form: str = ".3g") -> str:
    return "–" if value is None or math.isnan(value) else format(value, form).replace("-", "−")


def _setting(value: Any, name: str) -> str:
    if value is None or value == []:
        return "–"
    if name in _PATHS:
        return "given"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _by_versions(stages: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each stage's input fingerprints, under the versions that made it."""
    made: dict[str, dict[str, Any]] = {}
    for name, stage in stages.items():
        versions = ", ".join(f"{package} {release}" for package, release in stage["versions"].items())
        made.setdefault(versions, {})[name] = stage["inputs"]
    return made


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": _number, "setting": _setting, "in_words": in_words, "method": method_name}
    templates.filters |= {"subjects": count, "factor": factor}
    templates.globals |= {"isfinite": math.isfinite}
    return templates


def page(
    title: str, parts: Sequence[Part], *, simulated: bool = False, stages: Mapping[str, Any] | None = None
) -> bytes:
    """The page of these parts, in their order. `stages` holds a study's provenance, by stage."""
    named, methods = {part.name: part for part in parts}, " ".join(part.methods for part in parts)
    script = _asset("templates/controls.js") if "enrichment" in named else ""
    text = (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            simulated=simulated,
            version=distmarker.__version__,
            date=datetime.now(UTC).date().isoformat(),
            glossary=Glossary(tomllib.loads(_asset("terms.toml"))),
            parts=parts,
            named=named,
            left_out=[row for part in parts for row in part.left_out],
            references=[
                work for key, work in tomllib.loads(_asset("references.toml")).items() if key in methods
            ],
            provenance=_by_versions(stages or {}),
            style=_asset("templates/style.css"),
            script=script,
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    return with_cell_labels(text).encode()
