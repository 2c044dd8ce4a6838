"""The records of the IR. `operations.py` says what each operation means."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..errors import Location
from .dtypes import Dtype
from .exports import Export
from .types import Operand, Type, Value


class Op(NamedTuple):
    name: str
    args: tuple[Operand, ...] = ()
    results: tuple[Value, ...] = ()
    attr: Any = None
    regions: "tuple[Region, ...]" = ()


class Region(NamedTuple):
    """A sequence of operations that ends in a terminator. Its values are visible only inside it."""

    params: tuple[Value, ...]
    ops: tuple[Op, ...]


class Table(NamedTuple):
    """Read-only data of the runtime library: the attribute of `lookup`."""

    name: str
    type: Type
    bits: tuple[int, ...]


class Failure(NamedTuple):
    """A run-time error of a debug build: the attribute of `fail`."""

    kind: str  # a key of `errors.FAILURE_EXCEPTIONS`
    message: str


class Feature(NamedTuple):
    """Something that a CPU may have: the attribute of an `intrinsic` that asks whether this one does."""

    name: str


VECTORS = Feature("vectors")  # the instructions that `vector` functions are compiled to


@dataclass(frozen=True, eq=False)
class Function:
    name: str  # any text; emitters mangle it
    body: Region
    results: tuple[Type, ...]
    exported: bool = False  # called from outside the module, so never dropped
    flush_proof: bool = False  # runtime code whose result does not depend on subnormals being kept
    vector: bool = False  # one loop over contiguous memory, in which no iteration touches what another stores

    @property
    def params(self) -> tuple[Value, ...]:
        return self.body.params

    @cached_property
    def operation_names(self) -> frozenset[str]:
        """The names of the operations in the body, so that a pass can skip a function with nothing for it."""
        ops = list(self.body.ops)
        for op in ops:  # twice as fast as `walk`, and nearly every pass asks this of every function that it is given
            for region in op.regions:
                ops += region.ops
        return frozenset([op.name for op in ops])


@dataclass(frozen=True, eq=False)
class Module:
    functions: Mapping[str, Function]
    exports: tuple[Export, ...] = ()
    # For each function from the front end, by name: where it first uses each dtype.
    dtypes: Mapping[str, Mapping[Dtype, Location]] = field(default_factory=dict)
    digest: str = ""  # of all the source that went into it
    loops_only: bool = False  # a ufunc is called only through its loop, and needs no C function of its own

    @property
    def callable_exports(self) -> list[Export]:
        """The exports that have a C function, as that function."""
        return [each.as_function for each in self.exports if not (self.loops_only and each.layout)]


def walk(region: Region) -> Iterator[Op]:
    """Every operation in `region`, each before those of its own regions."""
    pending = [iter(region.ops)]
    while pending:
        for op in pending[-1]:
            yield op
            if op.regions:
                pending.extend(iter(inner.ops) for inner in reversed(op.regions))
                break
        else:
            pending.pop()


def walk_level(region: Region) -> Iterator[Op]:
    """The operations of a loop's body and of its branches, without those inside inner loops."""
    for op in region.ops:
        yield op
        for arm in op.regions if op.name == "if" else ():
            yield from walk_level(arm)


def callees(function: Function) -> list[str]:
    """The name of the function called at each call site."""
    return [op.attr for op in walk(function.body) if op.name == "call"] if "call" in function.operation_names else []


def reachable(functions: Mapping[str, Function], roots: list[str]) -> dict[str, Function]:
    """The functions that `roots` can reach, callees before callers except round a cycle."""
    ordered: dict[str, Function] = {}
    seen: set[str] = set()
    pending = [(name, False) for name in reversed(roots)]
    while pending:
        name, finished = pending.pop()
        if finished:
            ordered[name] = functions[name]
        elif name not in seen:
            seen.add(name)
            pending.append((name, True))
            pending.extend((callee, False) for callee in callees(functions[name]))
    return ordered


def reaching(functions: Mapping[str, Function], operations: Iterable[str]) -> set[str]:
    """The names of the functions that hold one of `operations`, or call one that does, however indirectly."""
    wanted = frozenset(operations)
    found = {name for name, function in functions.items() if not wanted.isdisjoint(function.operation_names)}
    callers: defaultdict[str, list[str]] = defaultdict(list)
    for name, function in functions.items() if found else ():
        for callee in callees(function):
            callers[callee].append(name)
    pending = list(found)
    while pending:
        fresh = set(callers[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found
