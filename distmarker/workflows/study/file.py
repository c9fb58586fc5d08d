"""Reads a study file, and turns its paths into addresses."""

import tomllib
from dataclasses import replace
from typing import Any

from distmarker.errors import UserError
from distmarker.inputs.features import names_a_file
from distmarker.inputs.patterns import resolve
from distmarker.settings.study import Study, parse_study
from distmarker.store.folder import Folder, Location

PATHS = {
    "top": ("out", "cohort"),
    "ingest": ("table", "image", "features", "mask", "resample", "like"),
    "marker": ("reference", "prior"),
    "validate": ("reference", "prior"),
    "train": ("atlas", "names"),
    "enrich": ("visits", "scores", "rule_from"),
    "onset": ("table",),
    "lock": ("site_reference",),
    "screen": ("table",),
    "compute": ("tls_ca", "tls_cert", "tls_key"),
}
"""The keys that may hold a path, by section."""


def _named_path(key: str, text: str, base: Folder) -> str:
    """An entry that may start with a modality's NAME=. An image that is no pattern is a column."""
    if key == "image" and "{subject}" not in text:
        return text
    if key == "features":
        name, _, source = text.partition("=")
        return f"{name}={resolve(source.strip(), base)}" if names_a_file(source) else text
    name, named, path = text.partition("=")
    return f"{name}={resolve(path, base)}" if named and not set(name) & set("/{*") else resolve(text, base)


def _located(key: str, value: Any, base: Folder) -> Any:
    if isinstance(value, tuple):
        return tuple(_named_path(key, text, base) for text in value)
    return resolve(value, base) if value else None


def read_study(path: Location, seed: int | None = None) -> Study:
    """The checked settings of a study file, with `top.out` filled in."""
    base, name = Folder.beside(path)
    if not base.exists(name):
        raise UserError(f"The study file {path} does not exist. `distmarker init TABLE` writes one.")
    try:
        given = tomllib.loads(base.read(name).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, and write paths with /."
        ) from None
    study = parse_study({"out": f"{name.removesuffix('.toml')}-results"} | given, str(path), seed)
    sections = {
        section: settings.model_copy(
            update={key: _located(key, getattr(settings, key), base) for key in keys}
        )
        for section, keys in PATHS.items()
        if (settings := getattr(study, section))
    }
    return replace(study, **sections)


def input_paths(study: Study) -> list[str]:
    """The files that a study names one to a key. The scans and masks are known once its table is read."""
    values = (
        getattr(settings, key)
        for section, keys in PATHS.items()
        if (settings := getattr(study, section))
        for key in keys
        if key != "out"
    )
    return [value for value in values if isinstance(value, str)]
