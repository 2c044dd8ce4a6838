"""The functions of workgroup kernels, which docs/reference/workgroups.md describes.

`postc` knows them by name and never imports this module. It is here so that editors and type checkers know them too,
and so that a file of kernels can be imported. Outside compiled code, each raises RuntimeError.
"""

from collections.abc import Callable
from typing import Any, NoReturn

Index = int | tuple[int, ...]


def _only_compiled() -> NoReturn:
    raise RuntimeError("workgroup kernels run only when compiled: use samebits.compiler.load(FILE).NAME[groups, size]")


class _Uncompiled:
    def __init__(self, function: Callable[..., None]) -> None:
        self.__wrapped__, self.__name__, self.__doc__ = function, function.__name__, function.__doc__

    def __getitem__(self, launch: Any) -> Callable[..., None]:
        _only_compiled()

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        _only_compiled()


def kernel(function: Callable[..., None], /) -> _Uncompiled:
    """Marks a function that every invocation of a launch runs."""
    return _Uncompiled(function)


def shared(dtype: Any, shape: Index, /) -> Any:
    """An array that the invocations of one group have in common. It starts unwritten."""
    _only_compiled()


def barrier() -> None:
    """Waits for the whole group, and orders its reads and writes of memory."""
    _only_compiled()


def local_id(axis: int, /) -> int:
    """This invocation's position in its group."""
    _only_compiled()


def local_size(axis: int, /) -> int:
    """The size of a group."""
    _only_compiled()


def group_id(axis: int, /) -> int:
    """This group's position in the grid."""
    _only_compiled()


def num_groups(axis: int, /) -> int:
    """The size of the grid, in groups."""
    _only_compiled()


def global_id(axis: int, /) -> int:
    """`group_id(axis) * local_size(axis) + local_id(axis)`."""
    _only_compiled()


def atomic_add(array: Any, index: Index, value: Any, /) -> Any:
    """Stores `old + value` in one step, and returns the old element."""
    _only_compiled()


def atomic_min(array: Any, index: Index, value: Any, /) -> Any:
    """Stores `min(old, value)` in one step, and returns the old element."""
    _only_compiled()


def atomic_max(array: Any, index: Index, value: Any, /) -> Any:
    """Stores `max(old, value)` in one step, and returns the old element."""
    _only_compiled()


def atomic_and(array: Any, index: Index, value: Any, /) -> Any:
    """Stores `old & value` in one step, and returns the old element."""
    _only_compiled()


def atomic_or(array: Any, index: Index, value: Any, /) -> Any:
    """Stores `old | value` in one step, and returns the old element."""
    _only_compiled()


def atomic_xor(array: Any, index: Index, value: Any, /) -> Any:
    """Stores `old ^ value` in one step, and returns the old element."""
    _only_compiled()


def atomic_exchange(array: Any, index: Index, value: Any, /) -> Any:
    """Stores `value` in one step, and returns the old element."""
    _only_compiled()


def atomic_compare_exchange(array: Any, index: Index, expected: Any, value: Any, /) -> Any:
    """Stores `value` if the element has the bits of `expected`, in one step, and returns the old element."""
    _only_compiled()


def subgroup_size() -> int:
    """How many lanes a full subgroup has."""
    _only_compiled()


def subgroup_lane() -> int:
    """This invocation's position in its subgroup."""
    _only_compiled()


def subgroup_sum(value: Any, /) -> Any:
    """The sum of the values of all lanes."""
    _only_compiled()


def subgroup_inclusive_sum(value: Any, /) -> Any:
    """The sum of the values of this lane and those before it."""
    _only_compiled()


def subgroup_exclusive_sum(value: Any, /) -> Any:
    """The sum of the values of the lanes before this one. Lane 0 gets 0."""
    _only_compiled()


def subgroup_product(value: Any, /) -> Any:
    """The product of the values of all lanes."""
    _only_compiled()


def subgroup_inclusive_product(value: Any, /) -> Any:
    """The product of the values of this lane and those before it."""
    _only_compiled()


def subgroup_exclusive_product(value: Any, /) -> Any:
    """The product of the values of the lanes before this one. Lane 0 gets 1."""
    _only_compiled()


def subgroup_min(value: Any, /) -> Any:
    """The least of the values of all lanes."""
    _only_compiled()


def subgroup_inclusive_min(value: Any, /) -> Any:
    """The least of the values of this lane and those before it."""
    _only_compiled()


def subgroup_exclusive_min(value: Any, /) -> Any:
    """The least of the values of the lanes before this one. Lane 0 gets the type's largest."""
    _only_compiled()


def subgroup_max(value: Any, /) -> Any:
    """The greatest of the values of all lanes."""
    _only_compiled()


def subgroup_inclusive_max(value: Any, /) -> Any:
    """The greatest of the values of this lane and those before it."""
    _only_compiled()


def subgroup_exclusive_max(value: Any, /) -> Any:
    """The greatest of the values of the lanes before this one. Lane 0 gets the type's smallest."""
    _only_compiled()


def subgroup_any(condition: Any, /) -> bool:
    """Whether `condition` is true in any lane."""
    _only_compiled()


def subgroup_all(condition: Any, /) -> bool:
    """Whether `condition` is true in every lane."""
    _only_compiled()


def subgroup_ballot(condition: Any, /) -> int:
    """A UInt64 with a bit set for each lane in which `condition` is true."""
    _only_compiled()


def subgroup_broadcast(value: Any, lane: int, /) -> Any:
    """The value of one lane, which all must name alike."""
    _only_compiled()


def subgroup_shuffle(value: Any, lane: int, /) -> Any:
    """The value of the lane that this one names."""
    _only_compiled()
