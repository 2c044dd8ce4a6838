"""The hidden line in an issue or comment by which any machine knows what has been said of a finding, and when."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt

FORMAT = 1
_MARKER = re.compile(r"<!-- samebits((?: \w+=\S+)+) -->")


@dataclass(frozen=True, slots=True)
class Note:
    """A record, hidden in an issue or comment, that at `time` the finding was seen to be fixed, or to fail."""

    finding: str
    fixed: bool
    time: float

    @property
    def marker(self) -> str:
        state = "fixed" if self.fixed else "failing"
        return f"<!-- samebits format={FORMAT} finding={quote(self.finding)} state={state} time={self.time!r} -->"


def note_in(body: str) -> Note | None:
    """The note in a body's first marker, or None. Text round it is fine; one quoted or in code does not count."""
    if not _MARKER.search(body):
        return None
    for token in MarkdownIt().disable("inline").parse(body):
        if token.type == "html_block" and token.level == 0 and (match := _MARKER.match(token.content.lstrip())):
            # Keys that a later format adds are passed over: better that than a second issue.
            keys = dict(pair.split("=", 1) for pair in match[1].split())
            if "finding" in keys:
                return Note(unquote(keys["finding"]), keys.get("state") == "fixed", _time(keys.get("time", "")))
    return None


def _time(text: str) -> float:
    try:
        return float(text) if math.isfinite(float(text)) else 0.0
    except ValueError:
        return 0.0
