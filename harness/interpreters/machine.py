"""What the interpreters have in common: a memory, a limit on steps, and the ways to go wrong."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

BASE_ADDRESS = 0x10000  # so that a null pointer is outside memory
_RED_ZONE = 16
_UNINITIALIZED = b"\x5a"  # large in every type, so that no sum absorbs it


class Fault(Exception):
    """The code does something undefined."""


class OutOfSteps(Exception):
    """The code has not ended within the limit of steps."""


class NotUnderstood(Exception):
    """The code holds something that the interpreter does not know, so nothing can be said of it."""


class MathFunctions(Protocol):
    """One of the oracle's math modes. Every worker imports this module, and would start slower with the oracle."""

    def __getitem__(self, name: str, /) -> Callable[..., float]: ...


class Replay(NamedTuple):
    """The memory as the interpreted code left it, the steps that it took, and what a workgroup kernel printed."""

    memory: bytes
    steps: int
    printed: str = ""


class Machine:
    """An interpreter's memory and step limit. Every value, floats included, is an unsigned integer of its bits.

    `holes` are the offsets in `image` that belong to no array, and must be neither read nor written.
    """

    def __init__(self, image: bytes, math: MathFunctions, steps: int, holes: Iterable[int] = ()) -> None:
        self.memory = bytearray(image)
        self._holes = set(holes)
        self.math = math
        self.printed = ""
        self._most_steps, self._steps = steps, 0

    def result(self, start: int = 0) -> Replay:
        return Replay(bytes(self.memory[start:]), self._steps, self.printed)

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > self._most_steps:
            raise OutOfSteps

    def load(self, address: int, size: int) -> int:
        return int.from_bytes(self.memory[self._place(address, size, "reads")], "little")

    def store(self, address: int, size: int, bits: int) -> None:
        self.memory[self._place(address, size, "writes")] = (bits % (1 << 8 * size)).to_bytes(size, "little")

    def allocate(self, size: int) -> int:
        self.memory += bytes(-len(self.memory) % 16)
        self.memory += bytes(size)
        return BASE_ADDRESS + len(self.memory) - size

    def allocate_local(self, size: int) -> int:
        """Allocates stack memory. It holds junk, as on a real machine, and a red zone after it shows an overrun."""
        size += -size % 8
        start = self.allocate(size + _RED_ZONE) - BASE_ADDRESS
        self.memory[start : start + size] = _UNINITIALIZED * size
        self._holes.update(range(start + size, len(self.memory)))
        return BASE_ADDRESS + start

    def release(self, size: int) -> None:
        """Frees what was allocated since the memory had this size."""
        self._holes.difference_update(range(size, len(self.memory)))
        del self.memory[size:]

    def _place(self, address: int, size: int, verb: str) -> slice:
        start = address - BASE_ADDRESS
        if not 0 <= start <= len(self.memory) - size or not self._holes.isdisjoint(range(start, start + size)):
            raise Fault(f"it {verb} outside every array")
        return slice(start, start + size)
