"""Steering round known faults, in the vocabulary of `features`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import filter as matching
from fnmatch import translate

from .choices import Choices

# Each inner set describes one fault. A case is steered round it by lacking at least one of those features.
# A feature may be a pattern, such as `op:min:*`.
Steering = frozenset[frozenset[str]]

# The families of features, from the one whose loss narrows a campaign least.
_NARROWEST_FIRST = ("const", "math", "cast", "op", "call", "array", "flow", "store", "load", "layout", "kind", "type")


class Bans:
    """Features that one case must do without."""

    def __init__(self, patterns: Iterable[str]) -> None:
        joined = "|".join(translate(pattern) for pattern in patterns)
        self._match = re.compile(joined).match if joined else None

    def __bool__(self) -> bool:
        return self._match is not None

    def allows(self, feature: str) -> bool:
        return self._match is None or self._match(feature) is None


NO_BANS = Bans(())


def choose_bans(choices: Choices, avoid: Steering) -> Bans:
    """Bans one of the narrowest features of each fault. Cases choose differently, so no feature is lost for good."""
    banned = []
    for fault in sorted(sorted(fault) for fault in avoid if fault):
        narrowest = min(map(_breadth, fault))
        banned.append(choices.pick([feature for feature in fault if _breadth(feature) == narrowest]))
    return Bans(banned)


def runs_into(features: frozenset[str], avoid: Steering) -> bool:
    """Whether these features include all those of some fault."""
    return any(fault and all(item in features or matching(features, item) for item in fault) for fault in avoid)


def _breadth(feature: str) -> int:
    family = feature.partition(":")[0]
    return _NARROWEST_FIRST.index(family) if family in _NARROWEST_FIRST else len(_NARROWEST_FIRST)
