"""Finds scans by a path pattern such as `sub-{subject}/ses-{session}/anat/*_GM.nii.gz`."""

import glob
import re
from dataclasses import dataclass
from typing import Self

from distmarker.errors import UserError, listing
from distmarker.inputs.image_files import SUFFIXES, parts
from distmarker.store.folder import Folder, file_system, locate

Key = tuple[str, str]
"""A subject and a session, which is "" if there is none."""

_FIELDS = ("subject", "session")
_TOKEN = re.compile(r"(\{[^{}/]*\}|\*\*/|\*|\?)")
_ANY = "[^/]+?"
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}


def resolve(path: str, base: Folder) -> str:
    """The address of a path that a table gives, relative to the table's folder `base`."""
    path = path.replace("\\", "/")  # As Windows writes them.
    if "://" in path or path.startswith(("/", "~")):
        return locate(path)
    url = base
    while not url.is_local and path.startswith(("./", "../")):  # Object stores take dots literally.
        step, path = path.split("/", 1)
        url = Folder.beside(url.url)[0] if step == ".." else url
    return locate(url.address(path))


def _fixed_length(text: str, base: Folder) -> int:
    """How much of a pattern is a plain folder. One that exists is plain even if it is named `run{1}`."""
    fixed = 0
    for slash in re.finditer("/", text.split("{subject}")[0]):
        special = _TOKEN.search(text[fixed : slash.end()])
        if special and not Folder(resolve(text[: slash.end()], base)).exists():
            break
        fixed = slash.end()
    return fixed


@dataclass(frozen=True)
class Pattern:
    """A fixed folder, and the pattern of paths below it."""

    root: Folder
    tail: str

    @classmethod
    def parse(cls, text: str, base: Folder) -> Self:
        """Read a pattern, which is relative to `base` unless it is absolute or a URL."""
        text = text.replace("\\", "/")
        fixed = _fixed_length(text, base)
        fields = {token[1:-1] for token in _TOKEN.findall(text[fixed:]) if token.startswith("{")}
        if "subject" not in fields or fields - set(_FIELDS):
            raise UserError(
                f"The pattern {text!r} must have {{subject}}, and may have {{session}}; no others."
            )
        return cls(Folder(resolve(text[:fixed] or "./", base)), text[fixed:])

    def __str__(self) -> str:
        return self.root.address(self.tail)

    @property
    def has_sessions(self) -> bool:
        """Whether the paths name sessions."""
        return "{session}" in self.tail

    def prefix(self, field: str) -> str:
        """The word just before a field, such as `sub-`, which a table's IDs may include."""
        found = re.search(rf"([A-Za-z]+[-_]?)\{{{field}\}}", self.tail)
        return found[1] if found else ""

    def _regex(self, subject: str = _ANY) -> re.Pattern[str]:
        tokens = [token for token in _TOKEN.split(self.tail) if token]
        pieces, seen = [], set()
        for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
            if token.startswith("{") and (name := token[1:-1]) in _FIELDS:
                text = subject if name == "subject" else _ANY
                field = f"(?P={name})" if name in seen else f"(?P<{name}>{text})"
                # A star never takes part of a word, so the files of A10 and A1b are not A1's.
                pieces.append(r"(?<![^\W_])" * (before == "*") + field + r"(?![^\W_])" * (after == "*"))
                seen.add(name)
            else:
                pieces.append(_WILDCARDS.get(token, re.escape(token)))
        return re.compile("".join(pieces))

    def _files(self) -> list[str]:
        fs, root = file_system(self.root.url)
        tokens = _TOKEN.split(self.tail)
        wild = "".join("*" if t.startswith("{") else t if t in _WILDCARDS else glob.escape(t) for t in tokens)
        wild = re.sub(r"\*{2,}(?!/)|(?<=[^/])\*{2,}", "*", wild)
        if self.root.is_local:  # Unlike fsspec's, this glob follows links and lists only folders that match.
            names = glob.glob(wild, root_dir=root, recursive=True)
        else:
            names = [path[len(root) + 1 :] for path in fs.glob(f"{root}/{wild}")]
        return sorted(name for name in names if name.lower().endswith(SUFFIXES))

    def _search(self, name: str, known: set[str], lengths: set[int]) -> re.Match[str] | None:
        """Match a path where wildcards leave the ID's ends open, as for 011_S_0002 in `{subject}_*.nii`."""
        inside = {name[start : start + length] for length in lengths for start in range(len(name))} & known
        matches = {text: match for text in inside if (match := self._regex(re.escape(text)).fullmatch(name))}
        longest = max(matches, key=len, default="")
        if not all(text in longest for text in matches):
            raise UserError(
                f"{self.root.address(name)} could belong to {listing(sorted(matches))}. Narrow the pattern."
            )
        return matches.get(longest)

    def find(self, subjects: set[str]) -> tuple[dict[Key, str], list[str]]:
        """The files of the table's `subjects`, by the subject and session in their paths, and all others."""
        known = subjects | {subject.removeprefix(self.prefix("subject")) for subject in subjects}
        lengths, anyone = set(map(len, known)), self._regex()
        steps = self.tail.split("/")
        pinned = "**" not in steps and any(_TOKEN.findall(step) == ["{subject}"] for step in steps)
        found: dict[Key, set[str]] = {}
        strays = set()
        for name in filter(anyone.fullmatch, self._files()):
            url = parts(self.root.address(name))[-1]  # The two files of a pair are one scan.
            match = anyone.fullmatch(name) if pinned else self._search(name, known, lengths)
            if match and match["subject"] in known:
                found.setdefault((match["subject"], match.groupdict().get("session", "")), set()).add(url)
            else:
                strays.add(url)
        if not found and not strays:
            raise UserError(f"No image matches {self}. A pattern is relative to the table's folder.")
        if twice := [" and ".join(sorted(files)) for files in found.values() if len(files) > 1]:
            raise UserError(
                f"{self} matches several files for one scan: {listing(twice, 4)}. "
                "Narrow the pattern, or add {session} to it."
            )
        return {key: files.pop() for key, files in found.items()}, sorted(strays)
