"""Runs a module in CPython with some of its operations done by a compiler, each alone, in a function of its own.

If that gives the very bits of the whole function compiled, then those operations are all that the compiler gets wrong.
"""

from __future__ import annotations

import ast
import contextlib
import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from .calls import Call, Unrecordable
from .compare import differing_positions
from .intercepting import Interceptor, Model, hook, parsed, site_of
from .operations import Operation, any_overlap
from .scopes import bound_in, identifiers, rewritten
from .standalone import KERNEL, module_text

_STRUCTURE = (ast.Tuple, ast.List, ast.Slice, ast.Starred, ast.keyword)
_LARGEST_INSTANCE, _VISITS_RECORDED = 64 << 20, 12


class Symptom(StrEnum):
    """How two runs differ. An exception is told by "raises" and its type, and a death by its outcome."""

    VALUE = "value"
    TYPE = "type"
    ZERO_SIGN = "zero sign"
    ROUNDING = "rounding"
    STRAY_WRITE = "stray-write"


@dataclass(frozen=True, slots=True)
class Plan:
    """The compiler does the operations at `sites`: those that are nested together, if `is_compound`.

    Its answer is taken only where they are cases of all of `operations`, and it differs as `symptom` says, if that is
    given. `views` are the sites of slices. If it is `aliased`, the operations must also use some memory twice.
    """

    sites: frozenset[int]
    is_compound: bool = False
    operations: tuple[Operation, ...] = ()
    symptom: str = ""
    views: frozenset[int] = frozenset()
    aliased: bool = False


@dataclass(frozen=True, slots=True)
class Instance:
    """The module that the compiler was given for a plan, and the call of it whose answer was the furthest off."""

    text: str
    call: Call | None
    error: float


@dataclass(frozen=True, slots=True)
class _Fragment:
    plan: int
    text: str
    writes: bool


class Emulator(Interceptor):
    """`compiled(text, arguments)` returns the `kernel` of a text, or None if the compiler refuses it.

    `instances` has what the compiler got wrong, by the number of the plan and of the fragment.
    """

    def __init__(self, plans: Sequence[Plan], models: Sequence[Model], compiled: Callable[..., Any]) -> None:
        super().__init__(models)
        self.instances: dict[tuple[int, int], Instance] = {}
        self._plans, self._compiled = plans, compiled
        self._fragments: list[_Fragment] = []

    def emulating(self, text: str) -> Callable[..., Any]:
        """Returns the `kernel` of a module, as the plans and the models change it."""
        tree = parsed(text)
        imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        decorators = _plain_decorators(tree)
        for number, plan in enumerate(self._plans):
            cutter = _Cutter(tree, plan, len(self._fragments))
            tree = ast.Module([*rewritten(tree, cutter.visit).body, *(each for each, _ in cutter.functions)], [])
            for function, writes in cutter.functions:
                alone = ast.FunctionDef(KERNEL, function.args, function.body, decorators, None)
                # Equal fragments of different programs then have one text, and are compiled once.
                used = [each for each in imports if bound_in(ast.Module([each], [])) & {"np", *identifiers(alone)}]
                self._fragments.append(_Fragment(number, module_text(ast.Module([*used, alone], []))[0], writes))
        return self.load(tree)

    def fragment(self, number: int, *operands: Any) -> Any:
        fragment, outer = self._fragments[number], self.log
        plan = self._plans[fragment.plan]
        written = [each for each in operands if fragment.writes and _is_writable(each)]
        before = _saved(written)
        self.log = log = []
        try:
            right = self.namespace[_name(number)](*operands)
        finally:
            self.log = None if outer is None else outer + log
        if len(log) < len(plan.operations) or not all(any(map(each.covers, log)) for each in plan.operations):
            return right
        if plan.aliased and not uses_memory_twice(fragment.text, operands):
            return right
        if (function := self._compiled(fragment.text, operands)) is None:
            return right
        after = _saved(written)
        _restore(written, before)
        try:
            got = function(*operands)
        except Exception as error:
            _restore(written, before)
            if plan.symptom in ("", f"raises {type(error).__name__}"):
                self._note(number, operands, 0.0)
                raise
            _restore(written, after)
            return right
        # An array that was changed in place stays the object that it was.
        got = right if any(right is each for each in written) else got
        theirs = _saved(written)
        symptom, error = _difference([right, *after], [got, *theirs])
        if not symptom or not _is_a_case(symptom, plan.symptom):
            _restore(written, after)
            return right
        _restore(written, before)
        self._note(number, operands, error)
        _restore(written, theirs)
        return _typed_as(right, got)

    def _note(self, number: int, operands: Sequence[Any], error: float) -> None:
        fragment = self._fragments[number]
        if (known := self.instances.get((fragment.plan, number))) is None or error > known.error:
            call = None
            with contextlib.suppress(Unrecordable):
                call = Call.of(operands, largest=_LARGEST_INSTANCE)
            self.instances[fragment.plan, number] = Instance(fragment.text, call, error)


class Recorder(Emulator):
    """Compiles nothing. `recorded` has the text and the call of a plan's fragments, on their first visits."""

    def __init__(self, plan: Plan) -> None:
        super().__init__([plan], (), lambda *_: None)
        self.recorded: list[tuple[str, Call]] = []

    def fragment(self, number: int, *operands: Any) -> Any:
        if len(self.recorded) < _VISITS_RECORDED:
            with contextlib.suppress(Unrecordable):
                self.recorded.append((self._fragments[number].text, Call.of(operands, largest=_LARGEST_INSTANCE)))
        return self.namespace[_name(number)](*operands)


def uses_memory_twice(text: str, arguments: Sequence[Any]) -> bool:
    """Whether the first statement of a fragment has one array in two places, or two that may overlap."""
    kernel: Any = ast.parse(text).body[-1]
    given = dict(zip((each.arg for each in kernel.args.args), arguments, strict=False))
    used = [given.get(getattr(node, "id", "")) for node in ast.walk(kernel.body[0])]
    return any_overlap([each for each in used if isinstance(each, np.ndarray)])


def is_structure(node: ast.AST) -> bool:
    """Whether a node stays in a fragment as a part of the operation above it, and is no operand."""
    is_target = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
    return is_target or isinstance(node, _STRUCTURE) or getattr(node, "attr", "") in ("dtype", "shape")


def _name(number: int) -> str:
    return f"_fragment_{number}"


def _plain_decorators(tree: ast.Module) -> list[ast.expr]:
    """Returns `njit` with the kernel's options that bear on one operation, or nothing if it has none."""
    kernel = next(node for node in reversed(tree.body) if isinstance(node, ast.FunctionDef) and node.name == KERNEL)
    keywords = [each for decorator in kernel.decorator_list for each in getattr(decorator, "keywords", ())]
    kept = [each for each in keywords if each.arg in ("fastmath", "parallel", "error_model")]
    return [ast.Call(ast.Attribute(ast.Name("numba"), "njit"), [], kept)] if kept else []


class _Cutter:
    """Cuts a plan's fragments out of a tree. `functions` has each, and whether it may write to its operands."""

    def __init__(self, tree: ast.Module, plan: Plan, first: int) -> None:
        self.functions: list[tuple[ast.FunctionDef, bool]] = []
        self._plan, self._first = plan, first
        self._variables = {getattr(node, "arg", getattr(node, "name", "")) for node in ast.walk(tree) if _binds(node)}
        self._variables |= {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}

    def visit(self, node: ast.AST) -> Any:
        root = node.value if isinstance(node, ast.Expr) else node
        if site_of(root) not in self._plan.sites:
            return None
        writes = isinstance(node, ast.stmt) or any(each.arg == "out" for each in getattr(root, "keywords", ()))
        operands: list[ast.expr] = []
        inner = self._with_parameters(root, operands, writes)
        target = root.target if isinstance(root, ast.AugAssign) and isinstance(root.target, ast.Name) else None
        body: list[ast.stmt] = [ast.Return(inner)] if isinstance(inner, ast.expr) else [inner]
        body += [ast.Return(ast.Name("x0", ast.Load()))] if target else []
        number = self._first + len(self.functions)
        parameters = ast.arguments([], [ast.arg(f"x{n}") for n in range(len(operands))], None, [], [], None, [])
        self.functions.append((ast.FunctionDef(_name(number), parameters, body, [], None), writes))
        call = hook("fragment", number, *(self.visit(each) or rewritten(each, self.visit) for each in operands))
        return ast.Assign([target], call) if target else ast.Expr(call) if isinstance(node, ast.stmt) else call

    def _with_parameters(self, root: Any, operands: list[ast.expr], keeps_views: bool) -> Any:
        """Returns an operation with a parameter for each operand, which is added to `operands`."""
        kept = (self._plan.sites if self._plan.is_compound else frozenset()) | (
            self._plan.views if keeps_views else set()
        )
        called = {id(node.func) for node in ast.walk(root) if isinstance(getattr(node, "func", None), ast.Attribute)}  # pyright: ignore[reportAttributeAccessIssue]

        def change(node: ast.AST) -> ast.AST | None:
            is_kept = is_structure(node) or id(node) in called or site_of(node) in kept
            if not isinstance(node, ast.expr) or is_kept or self._is_constant(node):
                return None
            names = [getattr(each, "id", None) for each in operands]
            if not (isinstance(node, ast.Name) and node.id in names):
                operands.append(ast.Name(node.id, ast.Load()) if isinstance(node, ast.Name) else node)
            position = names.index(node.id) if isinstance(node, ast.Name) and node.id in names else len(names)
            return ast.Name(f"x{position}", getattr(node, "ctx", ast.Load()))

        return rewritten(root, change)

    def _is_constant(self, node: ast.AST) -> bool:
        """Whether it is a literal, or a name in a library. A compiler may treat those unlike a variable."""
        match node:
            case ast.Name(name):
                return name not in self._variables
            case ast.Attribute(inner) | ast.UnaryOp(operand=inner):
                return self._is_constant(inner)
        return isinstance(node, ast.Constant)


def _binds(node: ast.AST) -> bool:
    return isinstance(node, ast.arg | ast.FunctionDef)


def _is_writable(value: Any) -> bool:
    return type(value) is list or (isinstance(value, np.ndarray) and value.flags.writeable)


def _saved(containers: Sequence[Any]) -> list[Any]:
    return [copy.copy(each) for each in containers]


def _restore(containers: Sequence[Any], saved: Sequence[Any]) -> None:
    for container, old in zip(containers, saved, strict=True):
        container[slice(None) if type(container) is list else ...] = old


def _difference(right: Any, got: Any) -> tuple[str, float]:
    """Returns the symptom, which is "" if two values are the same, and the largest error over the largest value."""
    if isinstance(right, tuple | list) and isinstance(got, tuple | list) and len(right) == len(got):
        worst_last = ["", Symptom.ZERO_SIGN, Symptom.TYPE, Symptom.VALUE]
        parts = map(_difference, right, got)
        return max(parts, key=lambda part: (worst_last.index(part[0]), part[1]), default=("", 0.0))
    if not all(isinstance(each, int | float | complex | np.generic | np.ndarray) for each in (right, got)):
        return ("", 0.0) if type(right) is type(got) and right == got else (Symptom.VALUE, np.inf)
    a, b = np.asarray(right), np.asarray(got)
    if a.size != b.size:
        return Symptom.VALUE, np.inf
    has_another_type = a.shape != b.shape or (a.ndim and a.dtype != b.dtype)
    if not len(positions := differing_positions(a, b)):
        return Symptom.TYPE if has_another_type else "", 0.0
    x, y = a.flat[positions], b.flat[positions]
    if {x.dtype.kind, y.dtype.kind} - set("fc"):
        return Symptom.VALUE, np.inf
    with np.errstate(all="ignore"):
        error = np.nan_to_num(np.abs(x - y).max() / np.abs(x).max(), nan=np.inf, posinf=np.inf)
    return (Symptom.ZERO_SIGN, 0.0) if np.array_equal(x, y) else (Symptom.VALUE, float(error))


def _is_a_case(seen: str, planned: str) -> bool:
    """Whether a difference can be the planned one. Whether it is rounding is for the judge to say, of the instance."""
    return planned in ("", seen, Symptom.VALUE, Symptom.STRAY_WRITE) or (
        seen == Symptom.VALUE and planned in (Symptom.ROUNDING, Symptom.TYPE)
    )


def _typed_as(right: Any, got: Any) -> Any:
    """Returns the compiler's answer. It hands out Python's numbers, which get the type back that they had within."""
    if isinstance(right, np.generic) and type(got) in (int, float, complex):
        with contextlib.suppress(OverflowError, TypeError, ValueError), np.errstate(all="ignore"):
            if (narrowed := type(right)(got)).item() == got or got != got:
                return narrowed
    return got
