"""The attributes of the operations that workgroup kernels use, and what such a kernel's export says of it.

A kernel's core function is the code of one invocation. The front end inlines every helper that reaches a *collective*
(a `barrier` or a `subgroup` operation), so collectives and `shared` appear only in core functions.
"""

from typing import Literal, NamedTuple

from .dtypes import Dtype
from .types import Type

IdName = Literal["local_id", "local_size", "group_id", "num_groups", "subgroup_size", "subgroup_lane"]
AtomicKind = Literal["add", "min", "max", "and", "or", "xor", "exchange", "compare_exchange"]
SubgroupKind = Literal["sum", "product", "min", "max", "any", "all", "ballot", "shuffle"]
Scan = Literal["", "inclusive", "exclusive"]

# A record of `print` starts with the low and high words of the linear group index, the linear local index, and the
# position of its `Line` in `Workgroup.lines`. The operation's arguments follow.
RECORD_HEADER_WORDS = 4


class Id(NamedTuple):
    """The attribute of `invocation`."""

    name: IdName
    axis: int = 0

    def __str__(self) -> str:
        return self.name if self.name.startswith("subgroup") else f"{self.name} {self.axis}"


class Shared(NamedTuple):
    """The attribute of `shared`."""

    dtype: Dtype
    length: int

    @property
    def size(self) -> int:
        """The bytes that it counts for against a limit: a multiple of 8."""
        return -(-self.length * self.dtype.size // 8) * 8

    def __str__(self) -> str:
        return f"{self.length} {self.dtype}"


class Atomic(NamedTuple):
    """The attribute of `atomic`. `min` and `max` are the language's, and `compare_exchange` compares bits."""

    kind: AtomicKind
    type: Type  # in memory. As for `load`, a narrow one is held in 32 bits once types are widened

    def __str__(self) -> str:
        return f"{self.kind} {self.type}"


class Barrier(NamedTuple):
    """The attribute of `barrier`."""

    where: str  # file:line:column

    @property
    def divergence(self) -> str:
        return f"{self.where}: not all the invocations of a group reach this barrier together"

    def __str__(self) -> str:
        return self.where


class Subgroup(NamedTuple):
    """The attribute of `subgroup`. Sums, products, minima and maxima are a left fold from lane 0."""

    kind: SubgroupKind
    scan: Scan
    where: str

    @property
    def divergence(self) -> str:
        return f"{self.where}: not all the invocations of a subgroup reach this subgroup operation together"

    def __str__(self) -> str:
        return f"{self.scan} {self.kind}".lstrip()


class Line(NamedTuple):
    """The attribute of `print`: literal text, and the dtype of each value that goes between."""

    pieces: tuple[str | Dtype, ...]

    @property
    def words(self) -> int:
        """How many arguments the operation has. Each part of a value is one word, or a low and a high one."""
        return sum(max(part.size // 4, 1) for each in self.pieces if isinstance(each, Dtype) for part in each.parts)

    def __str__(self) -> str:
        return " ".join(map(repr, self.pieces))


class Workgroup(NamedTuple):
    """What a launch must know of a workgroup kernel."""

    shared_bytes: int = 0
    lines: tuple[Line, ...] = ()  # all that it can print
    divergences: tuple[str, ...] = ()  # the message of each collective, for when only some invocations reach it
    uses_subgroups: bool = False

    @property
    def record_words(self) -> int:
        """The size of each record of `print`."""
        return RECORD_HEADER_WORDS + max((line.words for line in self.lines), default=0)
