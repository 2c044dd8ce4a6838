"""All that the backend knows of one machine."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...ir.nodes import Function
from .assembly import Encoder, Instruction, Item, Mem
from .mir import Allocation, Procedure, Registers

Constants = dict[bytes, str]  # the label of each piece of read-only data, by its content


class Frame(NamedTuple):
    """The stack frame of one function."""

    prologue: Sequence[Instruction]
    epilogue: Sequence[Instruction]  # it ends with the return
    starts: dict[str, int]  # of each area that a `Stack` can name, from the stack pointer


class Machine(NamedTuple):
    name: str  # as in `Options.architecture`
    encoder: Encoder
    registers: Registers
    register_name: Callable[[int], str]
    stack_pointer: int
    operations: frozenset[str]  # those of `OPTIONAL` and `NATIVE` that it has

    select: Callable[[Function, Constants], Procedure]
    can_vectorize: Callable[[Function], bool]  # whether it has vector instructions for a legal `vector` function
    # If a CPU may lack them: the variable that `VECTORS` reads, and a function that sets it when the library is loaded.
    vector_test: tuple[str, Sequence[Item]] | None

    frame: Callable[[Allocation], Frame]
    move: Callable[[int | Mem, int | Mem, int], Sequence[Instruction]]  # to, from, and the size
    jump: Callable[[str], Instruction]
    branch: Callable[[str, str], Instruction]  # a condition and a label
    negate: Callable[[str], str]  # gives the condition that holds on all other flags
