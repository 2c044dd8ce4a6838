"""`kernel[groups, size](…)`: the checks of a launch and the text that it prints, the same for every backend."""

import math
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import limits
from .errors import DeviceLimit
from .ir.dtypes import Dtype, Order
from .ir.exports import Export
from .ir.types import Const, Type
from .ir.workgroups import RECORD_HEADER_WORDS, Workgroup

Extents = tuple[int, int, int]
MOST_INVOCATIONS = 2**63 - 1  # in all
SUBGROUP_SIZES = (1, 2, 4, 8, 16, 32, 64)


class Launch(NamedTuple):
    groups: Extents
    size: Extents
    subgroup_size: int

    @property
    def invocations(self) -> int:
        """How many there are in one group."""
        return math.prod(self.size)


class Limits(NamedTuple):
    """What one machine can run."""

    machine: str  # as in a sentence
    invocations: int  # in one group
    shared_bytes: int
    subgroup_size: int  # the default
    subgroup_sizes: tuple[int, ...]


CPU_LIMITS = Limits("a CPU", limits.CPU_INVOCATIONS, limits.CPU_SHARED_BYTES, 8, SUBGROUP_SIZES)


class Printed(NamedTuple):
    """What the `print` operations of a launch left."""

    calls: int  # how many ran. Only the first `limits.PRINTED_LINES` leave a record
    words: np.ndarray  # uint32: `Workgroup.record_words` for each record, and each invocation's in their order


# Checks the arguments and runs a launch, which may have no groups. It returns None if the kernel cannot print.
Run = Callable[[Launch, Sequence[Any], Mapping[str, Any]], Printed | None]


class WorkgroupKernel:
    """A loaded `@gpu.kernel`. Index it with the launch, and call the result with the arguments."""

    def __init__(self, export: Export, machine: Limits, run: Run) -> None:
        assert export.workgroup
        self.__name__, self.__doc__ = export.name, export.doc
        self.subgroup_size = machine.subgroup_size
        self._workgroup, self._machine, self._run = export.workgroup, machine, run

    def __getitem__(self, key: Any) -> Callable[..., None]:
        launch = _read_launch(self.__name__, key, self.subgroup_size)
        _check_limits(launch, self._workgroup, self._machine)
        return partial(self._launch, launch)

    def __call__(self, *_args: Any, **_kwargs: Any) -> None:
        name = self.__name__
        raise TypeError(f"{name}() is a workgroup kernel, so it needs a launch: {name}[groups, size](arguments)")

    def __repr__(self) -> str:
        return f"<workgroup kernel {self.__name__}>"

    def _launch(self, launch: Launch, /, *args: Any, **kwargs: Any) -> None:
        printed = self._run(launch, args, kwargs)
        if printed is None:
            return
        if printed.calls > limits.PRINTED_LINES:
            raise DeviceLimit(f"the launch called `print` more than the limit of {limits.PRINTED_LINES:,} times")
        sys.stdout.write(printed_text(self._workgroup, printed))


def _read_launch(name: str, key: Any, subgroup_size: int) -> Launch:
    if not isinstance(key, tuple) or len(key) not in (2, 3):
        raise TypeError(f"a launch is {name}[groups, size] or {name}[groups, size, subgroup_size], not {name}[{key!r}]")
    groups, size = _extents("the number of groups", key[0], 0), _extents("the size of a group", key[1], 1)
    if len(key) == 3:
        subgroup_size = _integer("the subgroup size must be an integer", key[2])
        if subgroup_size not in SUBGROUP_SIZES:
            raise ValueError(f"the subgroup size must be a power of two up to 64, not {subgroup_size}")
    return Launch(groups, size, subgroup_size)


def _extents(what: str, given: Any, least: int) -> Extents:
    rule = f"{what} must be an integer, or a tuple of one to three"
    items = given if isinstance(given, (tuple, list)) else (given,)
    if not 1 <= len(items) <= 3:
        raise ValueError(f"{rule}, not {given!r}")
    x, y, z = (*(_integer(rule, item) for item in items), 1, 1)[:3]
    if min(x, y, z) < least:
        raise ValueError(f"{what} must be at least {least} on each axis, not {given!r}")
    return x, y, z


def _integer(rule: str, given: Any) -> int:
    if isinstance(given, (int, np.integer)) and not isinstance(given, bool):
        return operator.index(given)
    raise TypeError(f"{rule}, not {given!r}")


def _check_limits(launch: Launch, workgroup: Workgroup, machine: Limits) -> None:
    for needed, most, what in (
        (launch.invocations, min(machine.invocations, limits.INVOCATIONS), "invocations in a group"),
        (workgroup.shared_bytes, machine.shared_bytes, "bytes of shared memory"),
        (max(launch.groups), limits.GROUPS, "groups along one axis"),
        (math.prod(launch.groups) * launch.invocations, MOST_INVOCATIONS, "invocations"),
    ):
        if needed > most:
            raise DeviceLimit(f"the launch needs {needed:,} {what}, and {machine.machine} allows {most:,}")
    if launch.subgroup_size not in machine.subgroup_sizes:
        has = " or ".join(map(str, machine.subgroup_sizes))
        raise DeviceLimit(f"the launch needs subgroups of {launch.subgroup_size}, and {machine.machine} has {has}")


def printed_text(workgroup: Workgroup, printed: Printed) -> str:
    """The lines in order of group, then of invocation, then of each invocation's own calls."""
    records = printed.words[: printed.calls * workgroup.record_words].reshape(-1, workgroup.record_words).tolist()
    text = []
    for record in sorted(records, key=lambda record: (record[1], record[0], record[2])):
        words = iter(record[RECORD_HEADER_WORDS:])
        pieces = workgroup.lines[record[3]].pieces
        text += [each if isinstance(each, str) else str(_value(each, words)) for each in pieces]
    return "".join(text)


def _value(dtype: Dtype, words: Iterator[int]) -> bool | int | float | complex:
    parts = [_part(type_, words) for type_ in dtype.parts]
    if dtype.order is Order.COMPLEX:
        return complex(*parts)
    return bool(parts[0]) if dtype.order is Order.BOOL else parts[0]


def _part(type_: Type, words: Iterator[int]) -> int | float:
    bits = next(words) | next(words) << 32 if type_.bits == 64 else next(words) & ((1 << type_.bits) - 1)
    return Const(type_, bits).value
