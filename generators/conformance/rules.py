"""The rules that the suite scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ...oracles.casefile import StoredCase
from ..rules import CATALOGUE


@dataclass(frozen=True)
class Check:
    """One kernel with its inputs, made on demand. If it has no expected results, they are the oracle's."""

    name: str
    rule: str
    make: Callable[[], StoredCase]


RULES = {name: rule for name, rule in CATALOGUE.items() if rule.covers}
