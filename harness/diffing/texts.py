"""Diffs of IR and emitted code, without the noise of numbering."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

# A numbered value or label: `%12` in the IR and SPIR-V, `%v12` and `@l3` in QBE's IL, `v12` in C, `.L12` in assembly.
_NUMBERED = re.compile(r"(?:%[a-z.]*|%_\w+_|@[a-z.]*|\.L\w*?|\b[vL])\d+\b")
_REGISTER = re.compile(r"%(?:r|[xy]mm)\d+")
_FUNCTION = re.compile(r"\n(?=(?:export )?function |static |\w+:\n)")


def size_of(code: str) -> int:
    """The number of lines that are neither blank nor only a label, a comment or a brace: roughly, of instructions."""
    lines = (line.strip() for line in code.splitlines())
    return sum(
        bool(line.strip("{}")) and not line.startswith(("/*", "//", "#", ";", "@")) and line[-1] != ":"
        for line in lines
    )


def unified_diff(old: str, new: str) -> str:
    """A unified diff in which each value of `old` has its number in `new`. It is "" if only the numbers differ."""
    if old == new:
        return ""
    before = []
    # Each function is numbered on its own.
    olds, news = _FUNCTION.split(old), _FUNCTION.split(new)
    partners = {_masked(each.partition("\n")[0]): each for each in news}
    for text in olds:
        before += _renumbered(text.splitlines(), partners.get(_masked(text.partition("\n")[0]), "").splitlines())
    after = [line for text in news for line in text.splitlines()]
    return "\n".join(list(difflib.unified_diff(before, after, lineterm=""))[2:])


def _names(line: str) -> list[str]:
    return [name for name in _NUMBERED.findall(line) if not _REGISTER.fullmatch(name)]


def _masked(line: str) -> str:
    return _NUMBERED.sub(lambda name: name[0] if _REGISTER.fullmatch(name[0]) else "_", line)


def _renumbered(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Pairs the lines that differ only in numbers, and so the values that first appear in them.

    A value with no partner gets a prime, so that it cannot be taken for the new value of its number.
    """
    renamed: dict[str, str] = {}
    taken: set[str] = set()
    matcher = difflib.SequenceMatcher(None, list(map(_masked, old)), list(map(_masked, new)), autojunk=len(new) > 2000)
    for first, other, count in matcher.get_matching_blocks():
        for line, partner in zip(old[first : first + count], new[other : other + count], strict=True):
            for name, its in zip(_names(line), _names(partner), strict=False):
                if name not in renamed and its not in taken:
                    renamed[name] = its
                    taken.add(its)

    def rename(name: re.Match[str]) -> str:
        return name[0] if _REGISTER.fullmatch(name[0]) else renamed.get(name[0], f"{name[0]}'")

    return [_NUMBERED.sub(rename, line) for line in old]
