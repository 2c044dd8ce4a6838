"""Assembles Python code from operations. Wrong meanings, gaps and the probes enter here, and nowhere else."""

from __future__ import annotations

import ast
import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..errors import KernelError
from ..tree import Node
from . import runtime
from .gaps import Gap, guarded
from .meanings import Meaning
from .mistakes import Site
from .operations import MathMode, Number, Operation, computation, helpers, is_harmless, template
from .probes import Coverage, Trace

# A call of the math library takes about as long as this many iterations of a small loop.
MATH_CALL_STEPS = 10
# Python's parser refuses 200 nested brackets, so longer expressions are parsed in pieces.
_MAX_BRACKETS = 120
FILE_NAME = "<kernel>"
_RUNTIME = ("Invalid", "extent", "sliced", "stepped")


class Code(NamedTuple):
    """An expression that needs no parentheses, its value if that is known, and the node whose event it records."""

    text: str
    constant: Number | None = None
    traces: Node | None = None
    is_input: bool = False  # No compiler can know its value.


class Emitter:
    def __init__(
        self,
        mode: MathMode,
        meaning: Meaning | None = None,
        trace: Trace | None = None,
        coverage: Coverage | None = None,
        gaps: Sequence[Gap] = (),
    ) -> None:
        self.gaps = gaps
        self.meaning = meaning
        self.trace = trace
        self.coverage = coverage
        self.names = helpers(mode) | {name: getattr(runtime, name) for name in _RUNTIME}
        if coverage:
            self.names["hit"] = coverage.hits.add
        self.function = ""
        self.metered = False
        self.uses_math = False
        self.affected = False
        self._region: set[Operation] = set()
        self._pieces: dict[str, str] = {}

    def bind(self, value: object) -> str:
        name = f"k{len(self.names)}"
        self.names[name] = value
        return name

    def constant(self, value: Number) -> Code:
        writable = type(value) in (bool, int) or (type(value) is float and math.isfinite(value))
        return Code(f"({value!r})" if writable else self.bind(value), value)

    def code(self, text: str) -> Code:
        if len(text) > _MAX_BRACKETS and text.count("(") + text.count("[") > _MAX_BRACKETS:
            name = f"piece{len(self._pieces)}"
            self._pieces[name] = text
            return Code(name)
        return Code(text)

    def apply(self, op: Operation, *operands: Code, node: Node | None = None) -> Code:
        """The code for `op` on the operands, folded if it can be. `node` is its source, if a trace should show it."""
        self._region.add(op)
        constants = tuple(operand.constant for operand in operands)
        texts = [operand.text for operand in operands]
        inexact = op.is_inexact
        self.uses_math |= inexact
        compute = self._wrong(op, constants)
        has_input = any(operand.is_input for operand in operands)
        if gaps := [gap for gap in self.gaps if gap.applies(op) and not (gap.only_if_folded and has_input)]:
            compute = guarded(op, gaps, compute or computation(op, self.names))
        value = None
        if None not in constants and not inexact:
            # A gap counts only if it is reached.
            with contextlib.suppress(runtime.Unpromised):
                value = (compute or computation(op, self.names))(*constants)
            if value is not None and not self.trace:
                return self.constant(value)
        if self.trace and node:
            compute = self.trace.recording(node, self.function, op, compute or computation(op, self.names))
        if compute:
            text = f"{self.bind(compute)}({', '.join(texts)})"
        else:
            text = template(op, is_harmless(op, constants[-1])).format(*texts)
        if inexact and self.metered:
            text = f"(spend({MATH_CALL_STEPS}) or {text})"
        return Code(self.code(text).text, value, node)

    def traced(self, node: Node, op: Operation, code: Code) -> Code:
        """Records the value of a node that computes nothing itself."""
        if not self.trace or code.traces is node:
            return code
        record = self.trace.recording(node, self.function, op, lambda value: value)
        return code._replace(text=self.code(f"{self.bind(record)}({code.text})").text, traces=node)

    def note(self, op: Operation) -> None:
        """Counts an operation that is Python's own, such as a load."""
        self._region.add(op)

    def new_region(self) -> str:
        """Starts a coverage region. Returns the code that flags it as run, or "" if coverage is off."""
        if not self.coverage:
            return ""
        self._region = set()
        self.coverage.regions.append(self._region)
        return f"hit({len(self.coverage.regions) - 1})"

    def lazy(self, translate: Callable[..., Code], *args: Any) -> str:
        """Translates an expression that may be skipped at run time, in a coverage region of its own."""
        outer = self._region
        flag = self.new_region()
        text = translate(*args).text
        self._region = outer
        return f"({flag} or {text})" if flag else text

    def execute(self, lines: list[str]) -> None:
        source = "\n".join(lines)
        try:
            module = _Joiner(self._pieces).visit(ast.parse(source)) if self._pieces else source
            compiled = compile(module, FILE_NAME, "exec")
        except (SyntaxError, MemoryError, RecursionError) as error:
            raise KernelError("PP901", f"the kernel is nested too deeply for CPython to run: {error}") from None
        exec(compiled, self.names)

    def _wrong(self, op: Operation, constants: tuple[Number | None, ...]) -> Callable[..., Any] | None:
        if not self.meaning:
            return None
        compute = self.meaning.compute(Site(op, constants, lambda other: computation(other, self.names)))
        self.affected |= compute is not None
        return compute


class _Joiner(ast.NodeTransformer):
    def __init__(self, pieces: dict[str, str]) -> None:
        self.pieces = pieces

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self.pieces:
            return node
        return self.visit(ast.increment_lineno(ast.parse(self.pieces[node.id], mode="eval").body, node.lineno - 1))
