"""Who may do what to the memory that invocations have in common, until the next barrier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ....oracles import tree as t
from ..scope import Array, FunctionDraft, Scalar, Scope


@dataclass(frozen=True, eq=False, slots=True)
class Owned:
    """Each invocation for which `guard` holds owns the row at `index`. With no index, just one owns the whole array."""

    index: t.Expr | None
    guard: t.Expr | None


@dataclass(frozen=True, eq=False, slots=True)
class Readable:
    """All may read any cell."""


@dataclass(frozen=True, eq=False, slots=True)
class Commuting:
    """All may update any cell by `op`, and may not look at it. Some ops commute only if all give the same `value`."""

    op: str
    value: t.Expr | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Spent:
    """None may touch it, since what was done to it differs from path to path, or must not be repeated."""


Claim = Owned | Readable | Commuting | Spent


@dataclass(eq=False, slots=True)
class Pool:
    """A shared array, a group's row of a device array, or a device array that `is_global` to the grid.

    No barrier orders two groups, so a global pool keeps its first claim. Unless `is_full`, only as many rows are
    written as the group has invocations. A float pool that `is_exact` holds small multiples of 0.5.
    """

    array: Array
    is_shared: bool
    is_full: bool = True
    is_global: bool = False
    is_exact: bool = False
    claim: Claim | None = None

    @property
    def rows(self) -> int:
        return self.array.dims[0].longest


@dataclass(slots=True)
class Group:
    """What the generator knows of the group, in the kernel or in a helper that the whole group calls.

    `me` numbers the `size` invocations from 0, and `linear` is the language's numbering, by which subgroups are cut.
    `uniforms` are Int64 variables that are the same in all. `usable` are the pools whose claims the code being
    written may act on: the guard of each holds there.
    """

    function: FunctionDraft
    rank: int
    capacity: int
    has_subgroups: bool
    me: t.Expr
    linear: t.Expr
    size: t.Expr
    pools: list[Pool] = field(default_factory=list)
    uniforms: list[Scalar] = field(default_factory=list)
    usable: list[Pool] = field(default_factory=list)
    # False under a test that is the same only within each subgroup. No barrier or new claim may come there.
    is_whole: bool = True

    def claims(self) -> list[Claim | None]:
        return [pool.claim for pool in self.pools]

    def restore(self, claims: Sequence[Claim | None]) -> None:
        for pool, claim in zip(self.pools, claims, strict=True):
            pool.claim = claim

    def join(self, before: Sequence[Claim | None], *ends: Sequence[Claim | None]) -> None:
        """Sets the claims for where paths meet, which parted with the claims `before` and come with these `ends`."""
        for pool, first, *lasts in zip(self.pools, before, *ends, strict=True):
            held = [claim for claim in lasts if claim]
            pool.claim = None if not held else first if all(claim is first for claim in held) else Spent()

    def barrier(self, scope: Scope) -> t.Stmt:
        """A barrier, which ends every claim that it can."""
        self.restore([pool.claim if pool.is_global else None for pool in self.pools])
        scope.spend()
        return t.Evaluate(t.GpuCall("barrier"))

    def release(self, scope: Scope, pools: Sequence[Pool]) -> list[t.Stmt]:
        """A barrier, if one is needed to free these pools."""
        return [self.barrier(scope)] if any(pool.claim and not pool.is_global for pool in pools) else []

    def extent(self, pool: Pool) -> t.Expr:
        """How many rows of the pool are written."""
        return t.Literal(pool.rows) if pool.is_full else self.size
