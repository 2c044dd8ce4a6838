"""What stays the same in an error message from one kernel to the next."""

import re

from ...oracles.dtypes import DTYPES
from ..judge.verdicts import Verdict
from ..targets.outcomes import Outcome

_TYPES = "|".join([*(dtype.spelling for dtype in DTYPES), r"[iuf]\d+", "bool", "ptr"])
_VARYING = (
    (r"^\S+ failed: ", ""),  # a tool's name is that of its wrapper
    (r"\S*:\d+(:\d+)?: ", ""),
    (r" at `.*| in \S+$", ""),
    (r"`[^`]*`|'[^']*'|\"[^\"]*\"|‘[^’]*’|<[^>]*>", "…"),
    (r"[%@$][\w.]+|\S*/\S+", "…"),
    (rf"\b({_TYPES})\b", "T"),
    (r"\b(0x[0-9a-f]+|\d+)\b", "N"),
)


def error_line(verdict: Verdict) -> str:
    """The line of the detail that says what went wrong."""
    lines = [line.strip() for line in verdict.detail.splitlines() if line.strip()] or [verdict.outcome.value]
    if re.search(r"(exit status \d+|Aborted)$", lines[0]) and len(lines) > 1:
        return next((line for line in lines[1:] if "error" in line.lower()), lines[1])
    return lines[0]


def message_key(verdict: Verdict) -> str:
    """Returns the error line less what varies by kernel, so that failures to compile with one cause have one key."""
    line = error_line(verdict)
    for pattern, replacement in _VARYING:
        line = re.sub(pattern, replacement, line)
    if verdict.outcome is Outcome.COMPILER_CRASH and (frames := re.findall(r'", line \d+, in (\S+)', verdict.detail)):
        return f"{line.partition(':')[0]} in {frames[-1]}"
    return line


def is_same_message(key: str, other: str) -> bool:
    """Whether two message keys are equal, taking `[NAME]` as `…`, which older keys have for a variable's path."""
    return len({re.sub(r"\S*\[[A-Z_]\w*\]\S*", "…", each) for each in (key, other)}) == 1
