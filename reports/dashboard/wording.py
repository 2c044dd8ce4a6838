"""Figures, times and names as the pages show them."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Sequence

_UNITS = ((3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))


def count(number: float) -> str:
    return f"{number:,}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float) -> str:
    """The number with at least three significant digits, and no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{value:,.{max(0, 2 - math.floor(math.log10(rounded))) if value > 0 else 0}f}"


def share(part: int, whole: int) -> str:
    """`part / whole` as a percentage, rounded down so that 100% means all."""
    return f"{math.floor(1000 * part / whole) / 10:g}%" if whole else "–"


def percent(value: float) -> str:
    return f"{value:.0%}".replace("-", "−")


def duration(seconds: float) -> str:
    size, unit = next((pair for pair in _UNITS if seconds >= pair[0] * (2 if pair[0] > 1 else 1)), (1, "s"))
    return f"{figure(seconds / size)} {unit}"


def listing(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def page_name(name: str) -> str:
    """A file name that is safe in a path and a link, and differs for different names even where case does not count."""
    if re.fullmatch("[a-z0-9_]{1,60}", name):
        return f"{name}.html"
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub('[^a-z0-9_]+', '-', name.lower())[:60]}-{digest}.html"
