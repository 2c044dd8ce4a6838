"""The ways of placing blame. Each also recognises repeats, since that takes the evidence that named the cause."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..judge import Judge
from ..targets import Target
from ..targets.base import dialect_of
from .interpreting import blame as stage_blame
from .interpreting import matching as stage_matching
from .probing import blame as probe_blame
from .probing import matching as probe_matching
from .records import Attribution, Cause, Failure, Trace


class Method(NamedTuple):
    """A way of placing blame. Each function takes the known causes last.

    `blame` takes a reduced failure and the original. `match_all` traces all of a failure's inputs at once, and gives
    an empty Trace if it cannot tell. Then `match_each` gives the known cause, or None, of each one of them.
    """

    blame: Callable[[Judge, Failure, Failure, Sequence[Cause]], Attribution]
    match_all: Callable[[Judge, Failure, Sequence[Cause]], Trace]
    match_each: Callable[[Judge, Sequence[Failure], Sequence[Cause]], Iterable[Cause | None]]


_BY_INTERPRETING = Method(stage_blame.attribute, stage_matching.match_all, stage_matching.match_each)
_BY_PROBING = Method(probe_blame.attribute, probe_matching.match_all, probe_matching.match_each)


def method_for(target: Target) -> Method:
    return _BY_PROBING if dialect_of(target) else _BY_INTERPRETING
