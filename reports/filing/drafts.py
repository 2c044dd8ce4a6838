"""The words of an issue, and of the comments on it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from .. import markdown
from ..escaping import code, fenced, spans, text
from ..findings import Finding
from .notes import Note
from .privacy import NOTICE

# GitHub allows 256 and 65,536 characters. The body is measured in bytes, which is safe however they are counted.
MOST_TITLE = 200
MOST_BODY = 65_000
_MOST_DESCRIPTION = 40_000
_MOST_COMMANDS = 2_000
_ROOM_FOR_CLOSING_WORDS = 2_000
_LANGUAGES = {".py": "python", ".sh": "sh", ".c": "c", ".cpp": "cpp", ".json": "json"}
_CASE_FILES = ("kernel.py", "case.json")
_CUT = "… [cut short]"


@dataclass(frozen=True, slots=True)
class Draft:
    title: str
    body: str


def issue(finding: Finding, files: Mapping[str, str], note: Note) -> Draft:
    parts = [note.marker, _description(finding)]
    if not finding.private:
        parts += _reproduction(finding, files, MOST_BODY - _size("\n\n".join(parts)) - _ROOM_FOR_CLOSING_WORDS)
    return Draft(_title(finding), "\n\n".join(parts) + "\n")


def comment(finding: Finding, note: Note, commit: str) -> str:
    when = datetime.fromtimestamp(note.time, UTC).strftime("%Y-%m-%d at %H:%M UTC")
    where = f", at commit {text(commit[:40])}" if commit else ""
    target = text(finding.target[:80])
    if note.fixed:
        news = f"**Fixed.** On {when}{where}, {target} ran this finding's kernel and agreed with the oracle."
        return f"{note.marker}\n\n{news} samebits will reopen this issue if the fault comes back.\n"
    news = f"**Regressed.** On {when}{where}, {target} failed in this way again."
    return f"{note.marker}\n\n{news}\n\n{_description(finding)}\n"


def _title(finding: Finding) -> str:
    pieces = spans(markdown.headline(finding)[: 2 * MOST_TITLE])
    title = "".join(code(piece) if is_code else piece for piece, is_code in pieces)
    return title if len(title) <= MOST_TITLE else title[: MOST_TITLE - 1] + "…"


def with_texts(finding: Finding, change: Callable[[str], str], most_items: int | None = None) -> Finding:
    """Applies `change` to every string in the record, and keeps only the first `most_items` of each collection."""

    def walk(value: Any) -> Any:
        if isinstance(value, list):
            return [walk(item) for item in value[:most_items]]
        if isinstance(value, dict):
            return {walk(name): walk(item) for name, item in list(value.items())[:most_items]}
        return change(value) if isinstance(value, str) else value

    return replace(finding, **{item.name: walk(getattr(finding, item.name)) for item in fields(finding)})


def _description(finding: Finding, most: int = _MOST_DESCRIPTION // 2) -> str:
    """The finding in Markdown, cut to fit an issue. Text is cut before it is marked up, so no fence is left open."""
    short = with_texts(finding, lambda raw: _cut(raw, most), max(most // 100, 8))
    parts = [f"**Cause:** {text(short.cause)}", *[NOTICE] * finding.private, *markdown.description(short)]
    if short != finding:
        parts.append("Some of this was cut short to fit. The finding's `report.md` has all of it.")
    description = "\n\n".join(filter(None, parts))
    return description if _size(description) <= _MOST_DESCRIPTION else _description(finding, most // 2)


def _reproduction(finding: Finding, files: Mapping[str, str], room: int) -> list[str]:
    """The issue's "Reproduce" section. A file is whole or left out, as half a reproducer is of no use."""
    commands = fenced(_cut(markdown.commands(finding), _MOST_COMMANDS), "sh")
    room -= _size(commands)
    blocks, left_out = [], []
    for name in dict.fromkeys([*finding.reproducer, *_CASE_FILES]):
        label = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:60]
        content = fenced(files.get(name, ""), _LANGUAGES.get(PurePath(name).suffix, ""))
        block = f"<details><summary><code>{label}</code></summary>\n\n{content}\n\n</details>"
        if name in files and _size(block) + 2 <= room:
            room -= _size(block) + 2
            blocks.append(block)
        else:
            left_out.append(code(label))
    lead = "Save the files below in one folder. Each command exits with a status other than 0 while the fault is there."
    parts = ["## Reproduce", lead, commands, *blocks]
    if left_out:
        parts.append(f"Too large for an issue, or missing: {', '.join(left_out[:10])}. See the finding's folder.")
    return parts


def _cut(raw: str, most: int) -> str:
    return raw if len(raw) <= most else raw[:most] + _CUT


def _size(body: str) -> int:
    return len(body.encode())
