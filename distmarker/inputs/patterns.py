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


@dataclass(frozen=True)
class Pattern:
    """A fixed folder, and the pattern of paths below it."""

    root: Folder
    tail: str

    @classmethod
    def parse(cls, text: str, base: Folder) -> Self:
        """Read a pattern, which is relative to `base` unless it is absolute or a URL."""
        fields = {token[1:-1] for token in _TOKEN.findall(text) if token.startswith("{")}
        if "subject" not in fields or fields - set(_FIELDS):
            raise UserError(
                f"The pattern {text!r} must have {{subject}}, and may have {{session}}; no others."
            )
        fixed = _TOKEN.split(text)[0].rfind("/") + 1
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

    def _regex(self, subject: str) -> re.Pattern[str]:
        pieces, seen = [], set()
        for token in _TOKEN.split(self.tail):
            if (name := token[1:-1]) in _FIELDS and token.startswith("{"):
                text = subject if name == "subject" else "[^/]+?"
                pieces.append(f"(?P={name})" if name in seen else f"(?P<{name}>{text})")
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

    def _split(self, name: str, shortest: re.Pattern[str], known: set[str]) -> re.Match[str] | None:
        """Match a path. In `{subject}_*.nii`, an ID such as 011_S_0002 could end at any underscore."""
        match = shortest.fullmatch(name)
        if match is None:
            return None
        starts = [0, *(i for i in range(1, len(name)) if not name[i - 1].isalnum()), match.start("subject")]
        ends = [i for i in range(1, len(name)) if not (name[i - 1].isdigit() and name[i].isdigit())]
        spellings = {name[i:j] for i in starts for j in ends if j > i} & known
        for subject in sorted(spellings, key=lambda text: (-len(text), text)):
            if subject == match["subject"]:
                return match
            if exact := self._regex(rf"{re.escape(subject)}(?!(?<=\d)\d)").fullmatch(name):
                return exact
        return match

    def find(self, subjects: set[str]) -> dict[Key, str]:
        """Each scan's address, by the subject and session in its path. `subjects` are the table's IDs."""
        known = subjects | {subject.removeprefix(self.prefix("subject")) for subject in subjects}
        shortest = self._regex(r"[^/]+?(?!(?<=\d)\d)")
        found: dict[Key, set[str]] = {}
        for name in self._files():
            if match := self._split(name, shortest, known):
                key = match["subject"], match.groupdict().get("session", "")
                found.setdefault(key, set()).add(parts(self.root.address(name))[-1])
        if not found:
            raise UserError(f"No image matches {self}. A pattern is relative to the table's folder.")
        if twice := [" and ".join(sorted(files)) for files in found.values() if len(files) > 1]:
            raise UserError(
                f"{self} matches several files for one scan: {listing(twice, 4)}. "
                "Narrow the pattern, or add {session} to it."
            )
        return {key: files.pop() for key, files in found.items()}
