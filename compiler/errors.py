"""Everything that the compiler raises on purpose."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

_EXCERPT_WIDTH = 160


class Location(NamedTuple):
    file: str
    line: int = 1
    column: int = 1  # in characters, from 1
    text: str = ""  # the source line


@dataclass(frozen=True, order=True)
class Diagnostic:
    file: str
    line: int
    column: int
    code: str
    message: str
    text: str = ""

    @classmethod
    def at(cls, location: Location, code: str, message: str) -> "Diagnostic":
        return cls(location.file, location.line, location.column, code, message, location.text)

    def __str__(self) -> str:
        heading = f"{self.file}:{self.line}:{self.column}: error: {self.code} {self.message}"
        if not self.text:
            return heading
        start = max(self.column - 1 - _EXCERPT_WIDTH // 2, 0) if len(self.text) > _EXCERPT_WIDTH else 0
        excerpt = "".join(c if c.isprintable() or c == "\t" else "?" for c in self.text[start : start + _EXCERPT_WIDTH])
        indent = "".join(_blank(character) for character in excerpt[: self.column - 1 - start])
        return f"{heading}\n{excerpt}\n{indent}^"


def _blank(character: str) -> str:
    """White space that a terminal shows as wide as `character`."""
    if character == "\t":
        return character
    if unicodedata.combining(character):
        return ""
    return "  " if unicodedata.east_asian_width(character) in "WF" else " "


class CompileError(Exception):
    """The source is not a program that the chosen backend can build."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class WrongArithmetic(CompileError):
    """The device's basic float arithmetic gave wrong results when it was probed."""


class ToolMissing(RuntimeError):
    """An outside tool is not installed. The message has the remedy."""


class ToolFailed(RuntimeError):
    """An outside tool crashed, or rejected what the compiler gave it."""

    def __init__(self, tool: str, output: str) -> None:
        super().__init__(tool, output)
        self.tool = tool
        self.output = output

    def __str__(self) -> str:
        return f"{self.tool} failed: {self.output}"


class InvalidIR(RuntimeError):
    """A bug in the compiler: the pass named `after` produced malformed IR."""

    def __init__(self, after: str, problem: str, listing: str = "") -> None:
        super().__init__(after, problem, listing)
        self.after = after
        self.problem = problem
        self.listing = listing

    def __str__(self) -> str:
        return f"invalid IR after {self.after}: {self.problem}"


class DeviceLimit(RuntimeError):
    """The device could not complete a run, so there is no result to judge."""


class Divergence(RuntimeError):
    """Only some of the invocations that must reach a barrier or a subgroup operation together did so."""


# What a failed check of a debug build raises, by the kind of its Failure.
FAILURE_EXCEPTIONS: dict[str, type[Exception]] = {
    "index": IndexError,
    "step": ValueError,
    "assert": AssertionError,
    "shape": ValueError,
}
