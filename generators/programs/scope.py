"""What the generator knows while it writes a program: enough to keep it well typed, in bounds and finite."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import cycle, islice

from ...oracles.dtypes import DType
from ...oracles.tree import Constant, Expr, Function, Index, Kind, Name, Stmt
from ..choices import Choices, Weights
from ..edges import Number
from ..features.steering import Bans
from ..features.vocabulary import Feature
from ..names import Names

# A form returns None if it does not fit the scope, and another is tried.
ExpressionForm = Callable[["Scope", DType, int], Expr | None]
StatementForm = Callable[["Scope"], list[Stmt] | None]
# What an expression form brings in may depend on the type that is asked of it.
FormFeature = Feature | Callable[[DType], Feature] | None

# How often any one statement may run in one evaluation of the kernel.
MOST_TRIPS = 81


@dataclass(frozen=True, slots=True)
class Policy:
    """One kernel's generator settings. Each form comes with the feature that it brings in, if it always has one."""

    kind: Kind
    size: int
    types: tuple[DType, ...]
    partners: tuple[DType, ...]
    expressions: Mapping[str, Weights[tuple[ExpressionForm, FormFeature]]]
    statements: Weights[tuple[StatementForm, Feature | None]]
    depth: int
    constant_share: float
    mixed_share: float
    costly_operations: int
    inputs: int
    outputs: int
    rank: int
    longest: int
    awkward_names: bool
    has_slices: bool
    bans: Bans


@dataclass(eq=False, slots=True)
class Dim:
    """The length of an axis. Axes with the same Dim are equally long. Only the kernel's own have names."""

    shortest: int
    longest: int
    name: str = ""

    @property
    def is_fixed(self) -> bool:
        return self.shortest == self.longest


@dataclass(eq=False, slots=True)
class Scalar:
    """A variable. Its value must be sent to an output if it is `unread` at the end, or if `always_output` is set."""

    name: str
    dtype: DType
    assignable: bool = True
    unread: bool = False
    always_output: bool = False

    @property
    def needs_output(self) -> bool:
        return self.unread or self.always_output

    @property
    def node(self) -> Name:
        return Name(self.name)


@dataclass(eq=False, slots=True)
class Array:
    """An array variable, all of whose elements may be read. It must be sent to an output if `needs_output` is set.

    With a `row`, it is that row of the variable: the part that belongs to one invocation or group of a launch.
    """

    name: str
    dtype: DType
    dims: tuple[Dim, ...]
    writable: bool
    needs_output: bool = False
    row: tuple[Expr, ...] = ()

    @property
    def node(self) -> Expr:
        return Index(Name(self.name), self.row) if self.row else Name(self.name)


@dataclass(frozen=True, slots=True)
class Counter:
    """An Int64 variable with `low <= value < length - slack`."""

    name: str
    dim: Dim
    low: int = 0
    slack: int = 0


@dataclass(frozen=True, slots=True)
class Helper:
    """A finished function that may be called again, with the least lengths that it assumes of its arrays."""

    function: Function
    arrays: tuple[Array, ...]
    known_lengths: Mapping[Dim, int]
    trips: int


@dataclass(slots=True)
class ProgramDraft:
    choices: Choices
    policy: Policy
    names: Names
    costly_left: int
    functions: list[Function] = field(default_factory=list)
    helpers: list[Helper] = field(default_factory=list)
    constants: list[tuple[Constant, DType]] = field(default_factory=list)
    numbers: list[Number] = field(default_factory=list)
    operations: int = 0
    # Operations, each times how often it may run.
    work: int = 0
    calls: int = 0
    # How many operands are being written of which only a few bits matter. A variable read in one stays `unread`.
    weak_depth: int = 0
    latest: Scalar | None = None


@dataclass(slots=True)
class FunctionDraft:
    """A function being written. Its signature grows with its body: parameters and outputs are added on demand."""

    kind: Kind
    input_room: int
    output_room: int = 0
    # 0 for the kernel, 1 for a helper that it calls, and so on.
    call_depth: int = 0
    returns: DType | None = None
    params: list[Scalar | Array] = field(default_factory=list)
    scalars: list[Scalar] = field(default_factory=list)
    arrays: list[Array] = field(default_factory=list)
    outputs: list[Array] = field(default_factory=list)
    dims: list[Dim] = field(default_factory=list)
    checksums: dict[DType, Scalar] = field(default_factory=dict)
    most_trips: int = 1
    # Whether some output is stored outside every branch and loop.
    is_observed: bool = False
    # In a workgroup kernel, the index of the invocation's own row in every output.
    output_row: tuple[Expr, ...] = ()
    # False while a barrier or a subgroup operation may follow, which no invocation may miss.
    may_return: bool = True

    @property
    def stores_results(self) -> bool:
        return self.kind in ("guvectorize", "workgroup")

    @property
    def takes_new_arrays(self) -> bool:
        return self.call_depth == 0 and self.kind != "vectorize"

    def add(self, param: Scalar | Array) -> None:
        self.input_room -= 1
        self.params.append(param)
        if isinstance(param, Scalar):
            self.scalars.append(param)
        else:
            self.arrays.append(param)


class Scope:
    """One block. What is declared in it is forgotten at its end, so no variable is read unbound."""

    def __init__(self, program: ProgramDraft, function: FunctionDraft, trips: int = 1) -> None:
        self.program = program
        self.function = function
        self.choices = program.choices
        self.policy = program.policy
        self.allows = program.policy.bans.allows
        self.constraints = program.policy.bans.constraints
        self.trips = trips
        self.level = 0
        self.own_scalars: list[Scalar] = []
        self.own_arrays: list[Array] = []
        self.outer_scalars: list[Scalar] = []
        self.outer_arrays: list[Array] = []
        # One entry for each loop round this block: its counter, if it has one.
        self.loops: tuple[Counter | None, ...] = ()
        self.may_break = self.may_continue = False
        self.known_lengths: dict[Dim, int] = {}
        self.seen: list[tuple[Expr, DType]] = []

    def of_parameters(self) -> Scope:
        """A scope that sees only the parameters. Edge values come in through them, and seldom survive arithmetic."""
        self.program.latest = None
        return Scope(self.program, self.function, self.trips)

    def branch(self) -> Scope:
        inner = Scope(self.program, self.function, self.trips)
        inner.level = self.level + 1
        inner.outer_scalars = self.outer_scalars + self.own_scalars
        inner.outer_arrays = self.outer_arrays + self.own_arrays
        inner.loops, inner.may_break, inner.may_continue = self.loops, self.may_break, self.may_continue
        inner.known_lengths = dict(self.known_lengths)
        inner.seen = self.seen[-8:]
        return inner

    def loop(self, trips: int, counter: Counter | None = None) -> Scope:
        inner = self.branch()
        inner.trips *= max(trips, 1)
        inner.loops += (counter,)
        inner.may_break = inner.may_continue = True
        self.function.most_trips = max(self.function.most_trips, inner.trips)
        if counter:
            inner.known_lengths[counter.dim] = max(self.least(counter.dim), counter.low + counter.slack + 1)
        return inner

    def affords(self, trips: int) -> bool:
        return self.trips * trips <= MOST_TRIPS and self.level < 5

    def least(self, dim: Dim) -> int:
        """The length that an axis is known to have here, at least."""
        return self.known_lengths.get(dim, dim.shortest)

    def scalars(self) -> list[Scalar]:
        return self.function.scalars + self.outer_scalars + self.own_scalars

    def arrays(self) -> list[Array]:
        return self.function.arrays + self.outer_arrays + self.own_arrays

    def some_type(self) -> DType:
        return self.choices.pick(self.policy.types)

    def spend(self, operations: int = 1) -> None:
        self.program.operations += operations
        self.program.work += operations * self.trips

    def new_input(self, dtype: DType) -> Scalar:
        param = Scalar(self.program.names.new("x"), dtype)
        self.function.add(param)
        self.program.latest = param
        return param

    def fill_inputs(self) -> None:
        """Adds all the parameters that there is room for. Each will affect the result."""
        for dtype in islice(cycle(self.policy.types), max(self.function.input_room, 0)):
            self.new_input(dtype).unread = True

    def new_scalar(
        self, dtype: DType, stem: str = "v", *, assignable: bool = True, always_output: bool = False
    ) -> Scalar:
        """Declares a new variable. Call this after writing its first value, or that value could mention it."""
        variable = Scalar(
            self.program.names.new(stem), dtype, assignable, unread=assignable, always_output=always_output
        )
        self.own_scalars.append(variable)
        return variable

    def adopt(self, name: str, dtype: DType) -> None:
        """Adds to this scope a variable that was named earlier, and is only now sure to be bound."""
        self.own_scalars.append(Scalar(name, dtype, unread=True))

    def new_array(self, dtype: DType, dims: tuple[Dim, ...], *, writable: bool, needs_output: bool = False) -> Array:
        array = Array(self.program.names.new("b"), dtype, dims, writable, needs_output)
        self.own_arrays.append(array)
        return array

    def read(self, variable: Scalar) -> Name:
        self.program.latest = variable
        if not self.program.weak_depth:
            variable.unread = False
        return Name(variable.name)

    def wrote(self, variable: Scalar) -> None:
        variable.unread = True
        # A later read may be on another path than this write.
        if self.level and variable not in self.own_scalars:
            variable.always_output = True
