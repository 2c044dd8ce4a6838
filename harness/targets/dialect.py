"""What a compiler declares of itself: the constructs that it has, and the meaning that it promises."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from ...generators import Constraints
from ...generators.features.steering import runs_into
from ...generators.features.vocabulary import misspelling, refusal
from ...generators.programs.invalid import CODES
from ...generators.rules import CATALOGUE
from ...oracles.cpython.gaps import Gap
from ...oracles.cpython.operations import Operation
from ...oracles.dtypes import INT64
from ..errors import BadInput
from ..setup.tomlfiles import Table

_NAMED_BY_FINDINGS = [name for name, rule in CATALOGUE.items() if rule.says]


@dataclass(frozen=True, eq=False)
class Dialect:
    """The part of the language that a compiler has and promises. By default all of it, with all of our meaning.

    Each of `lacks` is a pattern of features, or several that it lacks only together: "kind:plain layout:stepped".
    `gaps` are where it promises nothing. `refuses` are patterns of our codes for the invalid programs that it promises
    to refuse, with any message. `pins` says, for a rule, where the compiler's own specification fixes it, and
    `leaves_open` where it says that it does not. `largest` bounds the operations in a generated kernel.
    """

    lacks: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    refuses: tuple[str, ...] = ()
    pins: Mapping[str, str] = field(default_factory=dict)
    leaves_open: Mapping[str, str] = field(default_factory=dict)
    largest: int = 24

    def __post_init__(self) -> None:
        if self.refuses in ("*", "PP*"):  # All codes, with or without the comma.
            object.__setattr__(self, "refuses", (self.refuses,))
        for name, kind in (("lacks", str), ("refuses", str), ("gaps", Gap)):
            items = getattr(self, name)
            is_collection = isinstance(items, Collection) and not (isinstance(items, str) and items)
            if not is_collection or not all(isinstance(each, kind) for each in items):
                raise BadInput(
                    f"a Dialect's {name!r} must be a tuple of {kind.__name__}, with a comma after a lone one"
                )
        for pattern in (word for item in self.lacks for word in item.split() or [item]):
            if complaint := misspelling(pattern):
                raise BadInput(f"in a Dialect's 'lacks', {complaint}")
        for pattern in self.refuses:
            if misspelling(refusal(pattern)):
                raise BadInput(f"in a Dialect's 'refuses', {pattern!r} matches no diagnostic's code, such as PP101")
        if type(self.largest) is not int or self.largest < 1:
            raise BadInput(f"a Dialect's 'largest' must be a positive integer, not {self.largest!r}")
        if self.pins or self.leaves_open:
            Table(dict(self.pins), _NAMED_BY_FINDINGS, "a Dialect's 'pins'")
            Table(dict(self.leaves_open), _NAMED_BY_FINDINGS, "a Dialect's 'leaves_open'")

    @cached_property
    def steering(self) -> Constraints:
        """What the generator must avoid, to keep its kernels within the dialect."""
        unpromised = [refusal(code) for code in CODES if not self.promises_to_refuse(code)]
        product = Operation("*", (INT64, INT64), INT64)
        wraps = not any(gap.applies(product) and gap.holds(product, INT64.max, 31) for gap in self.gaps)
        faults = frozenset(frozenset(item.split()) for item in (*self.lacks, *unpromised))
        return Constraints(faults, self.largest, wraps)

    def promises_to_refuse(self, code: str) -> bool:
        return any(fnmatchcase(code, pattern) for pattern in self.refuses)

    def first_lacking(self, features: frozenset[str]) -> str | None:
        return next((item for item in self.lacks if runs_into(features, frozenset([frozenset(item.split())]))), None)


def standing(rule: str, dialect: Dialect) -> str:
    """Whether Python and the compiler's own specification pin the rule or leave it open."""
    python = "Python pins it." if CATALOGUE[rule].is_pinned_by_python else "Python leaves it open."
    if rule in dialect.pins:
        return f"{python} The specification pins it: {dialect.pins[rule]}."
    if rule in dialect.leaves_open:
        return f"{python} The specification leaves it open: {dialect.leaves_open[rule]}."
    if CATALOGUE[rule].is_pinned_by_python:
        return f"{python} The target declares no other meaning."
    return f"{python} It is our choice, and counts because the target declares no gap there."
