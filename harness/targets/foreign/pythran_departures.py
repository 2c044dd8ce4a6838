"""Where Pythran's manual says that it departs from Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....oracles.ordinary.calls import replace_leaves
from ..departures import Departure, has_big_integers, wrapping_integers

_LIMITATIONS = "https://pythran.readthedocs.io/en/latest/MANUAL.html#limitations"


def _copied(arguments: Sequence[Any]) -> Sequence[Any]:
    return replace_leaves(tuple(arguments), lambda leaf: set(leaf) if type(leaf) is set else leaf)


DEPARTURES = (
    Departure(
        "integer width",
        "keeps a Python integer in 64 bits, so one that needs more wraps round",
        _LIMITATIONS,
        wrapping_integers,
        sign=has_big_integers,
    ),
    Departure(
        "copied arguments",
        "works on a copy of a list, dict or set that it is given, so the caller sees no change to it",
        _LIMITATIONS,
        arguments=_copied,
    ),
)
