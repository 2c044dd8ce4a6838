"""The ways of placing blame. Each also recognises repeats, since that takes the evidence that named the cause."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..judge import Judge
from ..targets import Target
from ..targets.base import dialect_of
from . import attribution, repeats
from .probing import attribution as probing_attribution
from .probing import matching
from .records import Attribution, Cause, Failure, Trace


class Method(NamedTuple):
    """A way of placing blame. Each function takes the known causes last.

    `blame` takes a reduced failure and the original. `match_all` traces all of a failure's inputs at once, and gives
    an empty Trace if it cannot tell. Then `match_each` gives the known cause, or None, of each one of them.
    """

    blame: Callable[[Judge, Failure, Failure, Sequence[Cause]], Attribution]
    match_all: Callable[[Judge, Failure, Sequence[Cause]], Trace]
    match_each: Callable[[Judge, Sequence[Failure], Sequence[Cause]], Iterable[Cause | None]]


_BY_STAGES = Method(attribution.blame, repeats.match_all, repeats.match_each)
_BY_PROBING = Method(probing_attribution.blame, matching.match_all, matching.match_each)


def method_for(target: Target) -> Method:
    return _BY_PROBING if dialect_of(target) else _BY_STAGES
