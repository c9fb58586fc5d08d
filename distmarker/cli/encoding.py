"""Keeps output readable on a terminal or in a pipe that is not UTF-8, as on Windows."""

import codecs
import io
import sys

_SPELT_OUT = {
    "≥": ">=",
    "≤": "<=",
    "≈": "~",
    "×": "x",
    "−": "-",
    "–": "-",
    "±": "+/-",
    "→": "->",
    "…": "...",
    "°": " degrees",
    "²": "2",
    "³": "3",
    "τ": "tau",
    "α": "alpha",
}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letters = error.object[error.start : error.end]
    return "".join(_SPELT_OUT.get(letter, ascii(letter)[1:-1]) for letter in letters), error.end


def tolerate_any_encoding() -> None:
    """Print a symbol that the terminal lacks in plain letters, and any other character as its escape."""
    codecs.register_error("spell-out", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell-out")
