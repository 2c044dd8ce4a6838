"""The machine IR: a function as blocks of machine instructions, before and after register allocation.

It is in SSA form, with block parameters in place of phi nodes. It is plain data, and the same for every machine.

- A block ends in one of three ways: it has no successor, and its last instruction leaves the function; it jumps to one
  successor, and its `args` become that block's `params`; or it branches on the flags to one of two.
- The successors of a branch have no parameters and no other predecessor. So no edge is critical, and the moves of an
  edge can always go at the end of the block that jumps.
- The blocks are in the order of the structured source. A definition comes before its uses, a loop is a run of
  blocks that starts with its header, and only a jump to a header goes backward.
- A move never changes the flags, so one may come between a comparison and whatever reads it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal, NamedTuple

GENERAL, VECTOR = 0, 1  # the banks of registers. Floats are held in vector registers

# The two rows that no encoder has. ENTRY defines the parameters, and RETURN uses the results.
ENTRY, RETURN = "entry", "return"


class Virtual:
    """A virtual register, which has one definition and is its own identity.

    A scalar has the size 8, whatever its type: the bits above those of its type are unspecified.
    """

    __slots__ = ("bank", "size")

    def __init__(self, bank: int, size: int = 8) -> None:
        self.bank = bank
        self.size = size


class Stack(NamedTuple):
    """A place in one area of the frame. `incoming` is the caller's `outgoing`, and `local` holds local arrays."""

    area: Literal["incoming", "outgoing", "spill", "local"]
    offset: int


Location = int | Stack  # an int is a register, as the encoder numbers them


class Role(Enum):
    """Where an instruction needs an operand, unless it names one location."""

    REGISTER = "register"  # any register of its bank
    ANY = "any"  # a use that may also be on the stack
    TIED = "tied"  # a use that must be where the first definition is, as in `add a, b`


Constraint = Role | Location


class Op(NamedTuple):
    """One machine instruction. It reads all its uses, then loses `clobbers`, and then writes its definitions."""

    row: str  # the encoder's
    # The encoder's operands, with a Virtual for each register, in a Mem too, and a Stack for a local array. A use that
    # is tied, and a use or definition with a fixed location, is not among them.
    operands: tuple[Any, ...]
    defs: tuple[Virtual, ...]
    uses: tuple[Virtual, ...]
    use_constraints: tuple[Constraint, ...]
    def_locations: tuple[Location, ...] = ()  # if there are none, each definition is in any register of its bank
    clobbers: frozenset[int] = frozenset()
    is_constrained: bool = False  # it has a fixed location or a clobber


@dataclass(eq=False, slots=True)
class Block:
    params: tuple[Virtual, ...] = ()
    ops: list[Op] = field(default_factory=list)
    successors: tuple["Block", ...] = ()
    args: tuple[Virtual, ...] = ()
    condition: str = ""  # of a branch: the machine's name for the flags on which it goes to the first successor
    depth: int = 0  # the number of loops round it
    loop_end: "Block | None" = None  # of a loop's header: the last block that jumps back to it
    is_cold: bool = False  # it seldom runs


class Procedure(NamedTuple):
    name: str  # the IR function's
    blocks: Sequence[Block]  # the first is the entry, and starts with ENTRY
    local_bytes: int
    outgoing_bytes: int
    has_calls: bool


class Registers(NamedTuple):
    """A machine's registers and calling convention. Each pair is indexed by bank."""

    allocatable: tuple[tuple[int, ...], tuple[int, ...]]  # in the order of preference
    scratch: tuple[int, int]  # never allocated, so that parallel moves can use them
    callee_saved: frozenset[int]
    arguments: tuple[tuple[int, ...], tuple[int, ...]]  # further arguments take 8 bytes each on the stack
    results: tuple[tuple[int, ...], tuple[int, ...]]


class Move(NamedTuple):
    """A copy of `size` bytes. At least one of its ends is a register."""

    to: Location
    source: Location
    size: int


class Placed(NamedTuple):
    """An instruction, with the location of each of its definitions and uses."""

    op: Op
    defs: Sequence[Location]
    uses: Sequence[Location]


class AllocatedBlock(NamedTuple):
    """A block's instructions in their order, with moves among them. The moves of its jump come last."""

    block: Block
    params: Sequence[Location]  # where each parameter is as the block starts
    steps: Sequence[Placed | Move]


class Allocation(NamedTuple):
    procedure: Procedure
    blocks: Sequence[AllocatedBlock]  # one for each of the procedure's, in the same order
    spill_bytes: int
    saved: Sequence[int]  # the callee-saved registers that it writes
