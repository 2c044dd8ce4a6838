"""What a built artifact offers its callers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..errors import Location
from .dtypes import INT64, Dtype
from .workgroups import Workgroup

Core = tuple[str, ...]  # the names of one operand's core dimensions


class Layout(NamedTuple):
    """A ufunc's layout signature."""

    inputs: tuple[Core, ...]
    outputs: tuple[Core, ...]

    @property
    def cores(self) -> tuple[Core, ...]:
        return self.inputs + self.outputs

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The names of the core dimensions, each once, in NumPy's order."""
        return tuple(dict.fromkeys(name for core in self.cores for name in core))

    def __str__(self) -> str:
        return "->".join(",".join(f"({','.join(core)})" for core in side) for side in self)


class StaticExtent(NamedTuple):
    """An extent that a `Shape` annotation fixes."""

    position: int  # of the parameter
    axis: int
    size: int
    dimension: str | None  # its name in the layout signature, if there is one

    def problem(self, function: str, parameter: str) -> str:
        return f"argument '{parameter}' of {function}() must have extent {self.size} on axis {self.axis}"


def static_extents(shapes: Sequence[Sequence[int | None] | None], layout: Layout | None) -> Iterator[StaticExtent]:
    """The extents that these shapes fix, without the 1 of an array whose core is `()`."""
    for position, shape in enumerate(shapes):
        names = layout.cores[position] if layout else (None,) * len(shape or ())
        for axis, (name, size) in enumerate(zip(names, shape or (), strict=False)):
            if size is not None:
                yield StaticExtent(position, axis, size, name)


class Parameter(NamedTuple):
    name: str
    dtype: Dtype
    shape: tuple[int | None, ...] | None = None  # None for a scalar; an extent is None unless annotated
    default: bool | int | float | complex | None = None
    keyword_only: bool = False
    is_stored_to: bool = False  # known for the arrays of undecorated functions, which must then be writable
    default_core: str = ""  # the IR function that computes the default, if that takes a math function


# No parameter of a user's can have this name. `lowering/workgroups/block.py` says what the array holds.
LAUNCH_PARAMETER = Parameter("gpu.launch", INT64, (None,), keyword_only=True, is_stored_to=True)


@dataclass(frozen=True)
class Export:
    """A public function.

    Its core function takes each scalar as the dtype's parts, and each array as the address of its first element, then
    its extents, then its byte strides. It returns the result's parts.
    """

    name: str
    core: str  # the IR function
    parameters: tuple[Parameter, ...]
    result: Dtype | None
    layout: Layout | None  # None for an undecorated function
    location: Location
    module: str = ""
    defined_as: str = ""  # differs from `name` for an alias
    doc: str | None = None
    workgroup: Workgroup | None = None  # for a `@gpu.kernel`

    @property
    def as_function(self) -> "Export":
        """The export as a CPU has it. A workgroup kernel takes a launch block last, and returns a status."""
        if not self.workgroup:
            return self
        parameters = (*self.parameters, LAUNCH_PARAMETER)
        return replace(self, core=f"{self.core}.launch", parameters=parameters, result=INT64, workgroup=None)

    @property
    def operand_dtypes(self) -> tuple[Dtype, ...]:
        """The dtypes of the parameters and then of the result: a ufunc's inputs and outputs."""
        dtypes = tuple(parameter.dtype for parameter in self.parameters)
        return (*dtypes, self.result) if self.result else dtypes

    @property
    def static_extents(self) -> list[StaticExtent]:
        return list(static_extents([each.shape for each in self.parameters], self.layout))

    @property
    def core_sizes(self) -> list[int | None]:
        """For each of the layout's `dimensions`, the size that a `Shape` fixes, or None."""
        sizes = {each.dimension: each.size for each in self.static_extents}
        return [sizes.get(name) for name in self.layout.dimensions] if self.layout else []

    @property
    def symbol(self) -> str:
        return f"pp_{self.name}"

    @property
    def loop_symbol(self) -> str:
        return f"{self.name}_ufunc_loop"
