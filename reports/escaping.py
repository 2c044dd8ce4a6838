"""Any text as Markdown that shows it as it is, on GitHub too."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

# GitHub finds these after it has parsed the Markdown, so a backslash does not stop them. Only a code span does.
_LINKED = re.compile(r"@\w|#\d|\bGH-\d|://|\bwww\.|:[\w+-]+:|\$|\w@", re.IGNORECASE)
_CODE = re.compile(r"(?<!`)`([^`]+)`(?!`)")
_MARKUP = re.compile(r"[\\`*_\[<&#~]")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=>|[-+=][-+= ]*$|[-+] ))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(raw: str) -> str:
    """Spells out the characters that would drive a terminal, reorder a line or not encode."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], raw.replace("\r\n", "\n"))


def spans(raw: str) -> list[tuple[str, bool]]:
    """One line in pieces, each with whether it is code: what is in backquotes, and words that GitHub would link."""
    pieces: list[tuple[str, bool]] = []
    for position, piece in enumerate(_CODE.split(printable(" ".join(raw.split())))):
        for word in [piece] if position % 2 else filter(None, re.split("( )", piece)):
            is_code = bool(position % 2 or _LINKED.search(word))
            # Two code spans that touch would be read as one, with their backquotes in it.
            if pieces and pieces[-1][1] == is_code:
                word = pieces.pop()[0] + word
            pieces.append((word, is_code))
    return pieces


def text(raw: str) -> str:
    """One line that Markdown shows as it is, apart from spans in backquotes, which are code."""
    line = "".join(code(piece) if is_code else _MARKUP.sub(r"\\\g<0>", piece) for piece, is_code in spans(raw))
    return _BLOCK_START.sub(r"\1\\", line)


def code(line: str) -> str:
    quote = _backquotes_round(line, 1)
    space = " " if len(quote) > 1 else ""
    return f"{quote}{space}{line}{space}{quote}"


def fenced(source: str, language: str = "") -> str:
    fence = _backquotes_round(source, 3)
    return f"{fence}{language}\n{printable(source).rstrip()}\n{fence}"


def table(rows: Sequence[Mapping[str, str]]) -> str:
    if not rows:
        return ""
    lines = [_row(list(rows[0])), "|---" * len(rows[0]) + "|", *(_row(list(row.values())) for row in rows)]
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(text(cell).replace("|", "\\|") for cell in cells) + " |"


def _backquotes_round(source: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", source))])
