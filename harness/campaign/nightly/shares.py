"""Divides a night's time for fuzzing among targets and engines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...targets import Target
from ...targets.postc import PostcTarget

# The random engine judges the most kernels in a second.
_WEIGHTS = {"random": 2, "hypothesis": 1, "atheris": 1}


@dataclass(frozen=True, slots=True)
class Share:
    engine: str
    names: list[str]
    part: float


def shares_of(targets: Mapping[str, Target], engines: Sequence[str]) -> list[Share]:
    """Divides the time equally among targets. Ours go together, as one kernel and one oracle run serve them all.

    Another compiler goes alone, so that a slow one holds up no other. Atheris is guided by our compiler's coverage, so
    it is used on another only if it is the only engine.
    """
    ours = [name for name, target in targets.items() if isinstance(target, PostcTarget)]
    shares = []
    for names in filter(None, [ours, *([name] for name in targets if name not in ours)]):
        used = [engine for engine in engines if names is ours or engine != "atheris"] or engines
        whole = len(targets) * sum(_WEIGHTS[engine] for engine in used)
        shares += [Share(engine, names, len(names) * _WEIGHTS[engine] / whole) for engine in used]
    return shares
