"""The questions that the harness asks of a backend, with the answers of one that needs no outside tool."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....compiler.ir.nodes import Module
from ....compiler.options import Options, Tools
from ....oracles.case import Result
from ...errors import BadInput
from ...interpreters.machine import MathFunctions, NotUnderstood, Replay
from ...interpreters.staging import Staged
from ...setup.packages import Need
from ...setup.versions import tool_version
from ..outcomes import Outcome
from ..toolchains import Variant

Files = Mapping[str, bytes]
EMITTER = "emitter"


class Tool(NamedTuple):
    """An outside program's command, and the function that gives its version from that."""

    command: tuple[str, ...]
    version: Callable[[Sequence[str]], str] = tool_version


class Rebuild(NamedTuple):
    """Other tools or flags for the same emitted code. It is `lax` if undefined behaviour may pass unseen there."""

    name: str
    options: Options
    is_another_tool: bool
    lax: bool = False


class Part(NamedTuple):
    """The part of an emitter that is at fault, which follows the backend's name in the culprit's; and the evidence."""

    name: str
    why: str


class Adapter:
    name: str  # the backend's
    language: str  # what it emits, as in "the emitted C"
    # Each target with a `SELECTION`, and the module of the backend's package that reads it. By default, `emitter`.
    selection_readers: tuple[tuple[str, str], ...] = ()
    selecting_part = EMITTER  # the part that is blamed for a wrong row
    is_device = False  # its code runs in a driver, which is slow to compile and does not survive a fork
    variant_keys: tuple[str, ...] = ()  # beyond those that any variant takes. Options of the same names apply to it
    examples: tuple[str, ...] = ()  # one variant of each kind, for lists
    suggestion = ""  # the names to offer in place of a variant that does not exist
    needs: tuple[Need, ...] = ()  # what `samebits setup` installs for it
    rivals: tuple[str, ...] = ()  # the arms that benchmarks measure it against, besides the baseline

    toolchain: str | None = None  # the culprit when the emitted code is right and the result is wrong
    rewrites_operations = False  # that toolchain may get an operation wrong in a kernel, and right alone
    has_independent_toolchains = False  # so code that fails in two of them is wrong, and one that is right is believed
    has_validator = False  # a validator, and not the toolchain, is what rejects its code

    def variant(self, spelling: str, folder: Path) -> Variant:
        """Returns the variant named `NAME:spelling`. Raises BadInput if there is none."""
        raise BadInput(f"there is no target named {f'{self.name}:{spelling}'!r}: try {self.suggestion or self.name}")

    def tools(self, tools: Tools) -> dict[str, Tool]:
        """Returns its outside programs by name, for `samebits doctor`."""
        return {}

    def versions(self, options: Options) -> dict[str, str]:
        """Returns the version of each tool that shapes its results. This runs in a worker."""
        return {}

    def remedy(self, target: str, options: Options) -> str | None:
        """Says what the variant `target` lacks beyond the backend's usual tools, and how to get it. None if nothing."""
        return None

    def variant_needs(self, options: Options) -> list[Need]:
        """Returns what `samebits setup` installs for a variant, other than a C compiler or an emulator."""
        return []

    def device(self, options: Options) -> Any:
        """Returns its device, with a `name` and a `kind` such as "CPU", or None. This runs in a worker."""
        return None

    def device_report(self, options: Options) -> dict[str, Any] | None:
        """Describes its device, if any: its `name`, `driver` and `unusable` dtypes. This runs in a worker."""
        return None

    def as_text(self, files: Files) -> str:
        """Returns the emitted code for people to read."""
        return "\n".join(content.decode() for content in files.values())

    def flaw_in(self, files: Files, module: Module, options: Options) -> str:
        """Reads the emitted code without running it. Returns what is wrong, as the end of a sentence, or ""."""
        return ""

    def interpret(self, files: Files, module: Module, staged: Staged, math: MathFunctions, steps: int) -> Replay:
        """Interprets the code that was emitted for `module` on one input. Raises NotUnderstood if it cannot."""
        raise NotUnderstood(self.language)

    def part_that_raised(self, error: Exception) -> str:
        """Names the part of the emitter that is at fault for an exception. This runs in a worker."""
        return EMITTER

    def part_at_fault(self, options: Options, outcome_with: Callable[[Options], Outcome]) -> Part:
        """With no `toolchain`: says which part emitted wrong code. `outcome_with` runs the case under other options."""
        return Part(EMITTER, f"No outside tool handles the emitted {self.language}.")

    def rebuilds(self, options: Options) -> list[Rebuild]:
        """Returns the other ways that this machine has to build the same emitted code, the most telling first."""
        return []

    def sanitized(self, options: Options) -> Options | None:
        """Returns options under which a sanitizer watches the code's accesses to memory, or None."""
        return None

    def relinked(self, options: Options) -> tuple[Adapter, Options] | None:
        """If another backend's toolchain links its code: that backend, and options with the system's own linker."""
        return None

    def reproducer(
        self, options: Options, files: Files, staged: Staged | None, expected: Sequence[Result]
    ) -> dict[str, str]:
        """Returns the files of a reproducer in the toolchain's own language, or none. This runs in a worker."""
        return {}
