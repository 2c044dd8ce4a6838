"""Finds data races in one memory of an interpreted shader. Groups run one after another."""

from enum import Enum, auto

from .machine import Fault

_SEVERAL = -1


class Access(Enum):
    READ = auto()
    WRITE = auto()
    ATOMIC_READ = auto()
    ATOMIC = auto()


_CONFLICTS = {
    Access.READ: (Access.WRITE, Access.ATOMIC),
    Access.WRITE: tuple(Access),
    Access.ATOMIC_READ: (Access.WRITE,),
    Access.ATOMIC: (Access.READ, Access.WRITE),
}


class Races:
    """Two accesses to a byte race if they conflict, and come from different groups or have no barrier between them."""

    def __init__(self) -> None:
        self._since_barrier: dict[tuple[int, Access], int] = {}  # the invocation that made each, or _SEVERAL
        self._by_this_group: set[tuple[int, Access]] = set()
        self._by_other_groups: set[tuple[int, Access]] = set()

    def note(self, address: int, size: int, invocation: int, access: Access) -> None:
        """Raises Fault if this access races with an earlier one."""
        recent = self._since_barrier
        for byte in range(address, address + size):
            for other in _CONFLICTS[access]:
                if (byte, other) in self._by_other_groups or recent.get((byte, other), invocation) != invocation:
                    raise Fault("it has a data race")
            if recent.setdefault((byte, access), invocation) != invocation:
                recent[byte, access] = _SEVERAL

    def barrier(self) -> None:
        self._by_this_group.update(self._since_barrier)
        self._since_barrier = {}

    def end_group(self) -> None:
        self.barrier()
        self._by_other_groups |= self._by_this_group
        self._by_this_group = set()
