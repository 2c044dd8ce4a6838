"""What the driver asks of a backend."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from ..ir.dtypes import Dtype
from ..ir.exports import Export
from ..ir.nodes import Module
from ..library import Library
from ..lowering.legalize import Target
from ..options import ALL, Options

ASSEMBLY = "assembly"  # the inner stage that `--emit-asm` writes, for a backend that has it


class Pass(NamedTuple):
    name: str
    run: Callable[[Module], Module]
    optional: bool = False  # leaving it out changes no result


class Probe(NamedTuple):
    """A `@vectorize` function named `kernel`, and one call that goes wrong while the fault is present.

    With a `launch` it is a workgroup kernel. Each argument is an array of one element, and the first gets the result.
    """

    source: str
    arguments: tuple[int | float, ...]
    expected: int | float  # compared by its bits, with all NaNs alike
    neighbours: tuple[tuple[int | float, ...], ...] = ()  # the arguments of further elements of the same call
    seconds: float = 20  # the CPU time after which it counts as a hang
    launch: tuple[int, int] | None = None  # how many groups, and their size
    hidden_features: frozenset[str] = frozenset()  # of the device, if the fault is in code that does without them


class Workaround(NamedTuple):
    """A rewrite of legal IR, or flags for the C compiler, that keep clear of a fault in an outside tool."""

    name: str
    fault: str
    probe: Probe
    rewrite: Callable[[Module], Module] = lambda module: module
    applies: Callable[[Options], bool] = lambda _: True
    cflags: tuple[str, ...] = ()
    only_for: str = ""  # part of the backend's `identity`, if the cure would cost other tools too much

    def is_on(self, options: Options) -> bool:
        return options.workarounds_off.isdisjoint((self.name, ALL)) and self.applies(options)


class Backend(Protocol):
    name: str  # as on the command line
    title: str  # as in a sentence
    source_ext: str  # of what `emit` makes
    artifact_ext: str  # of what `build` makes
    math_modes: tuple[str, ...]  # the default comes first
    lacks: frozenset[Dtype]
    workarounds: tuple[Workaround, ...]  # applied in this order, after every other pass
    has_c_abi: bool = False  # its artifact is a shared library, which a header and a manifest describe
    cross_compiles: bool = False  # it builds for any `Options.architecture` of its own, with no tools for that machine
    inner_stages: tuple[str, ...] = ()  # the steps of `emit` that `dump` can show

    @property
    def default_math(self) -> str:
        return self.math_modes[0]

    def missing(self, options: Options) -> str | None:
        """What is not installed, with its remedy; None if the backend is available."""
        ...

    def identity(self, options: Options) -> str:
        """Text that changes when an outside tool or device that shapes the artifact does: part of the cache key."""
        ...

    def target(self, options: Options) -> Target: ...

    def early_passes(self, options: Options) -> tuple[Pass, ...]:
        """Passes on the front end's output. They add the entry points, and leave just those marked `exported`."""
        ...

    def loop_passes(self, options: Options) -> tuple[Pass, ...]:
        """Passes just before legalization, while counted loops still have their bounds."""
        return ()

    def late_passes(self, options: Options) -> tuple[Pass, ...]:
        """Passes from legal IR to legal IR."""
        return ()

    def emit(self, module: Module, options: Options) -> dict[str, bytes]:
        """The outside tools' input, by file name."""
        ...

    def dump(self, stage: str, module: Module, options: Options) -> str:
        """The code as it is after one of `inner_stages`."""
        raise KeyError(stage)

    def build(self, module: Module, files: Mapping[str, bytes], folder: Path, options: Options) -> Path:
        """Run the outside tools in the empty `folder`, and return the artifact: a file or a folder inside it."""
        ...

    def built_files(self, folder: Path) -> list[Path]:
        """If its artifact is a folder: the files that an earlier build left in this one, which a new one replaces."""
        return []

    def open(self, artifact: Path, exports: Sequence[Export], options: Options) -> Library:
        """Load an artifact, which may be deleted as soon as this returns."""
        ...
