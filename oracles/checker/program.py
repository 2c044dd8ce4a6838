"""Checks a whole program: its constants, and each function at every choice of ranks that is used."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .. import tree as t
from ..dtypes import ArrayType, DType, Type, array_of
from ..errors import KernelError, located
from ..nesting import deep_recursion
from ..reach import needs_a_launch, reaching
from .expressions import ExpressionChecker
from .flow import check_flow
from .instances import Instance, RankError
from .signatures import MAX_RANK, declared_params, plain_type
from .statements import StatementChecker
from .workgroups import check_workgroups


@deep_recursion()
def check(program: t.Program) -> Checked:
    """Checks the program and returns it with its types. Raises KernelError for the first thing that is wrong."""
    try:
        return Checked(program)
    except RecursionError:
        raise KernelError("PP901", "the program is nested too deeply") from None


def first_error(program: t.Program) -> KernelError | None:
    try:
        check(program)
    except KernelError as error:
        return error
    return None


class Checked:
    """A valid program with its types."""

    def __init__(self, program: t.Program) -> None:
        self.program = program
        self.functions = {function.name: function for function in program.functions}
        self.constants = {constant.name: constant for constant in program.constants}
        self.constant_types: dict[str, Type] = {}
        self.top_level = Instance()
        self._instances: dict[tuple[str, tuple[Type, ...]], Instance] = {}
        self._declared: dict[str, tuple[Type, ...]] = {}
        for constant in program.constants:
            with located(constant.file, constant.line):
                self._check_constant(constant)
        for function in program.functions:
            with located(function.file, function.line):
                self._check_signature(function)
        # Each function as it is exported.
        self.entries = {function.name: self._lowest_instance(function) for function in program.functions}
        # The functions that reach `print` or a function of `gpu`.
        self.needing_a_launch: set[str] = set()
        if any(self.entries[each.name].needs_a_launch or each.kind == "workgroup" for each in program.functions):
            self.needing_a_launch = reaching(program, needs_a_launch)
            check_workgroups(program, self.needing_a_launch)

    def locals(self, function: str) -> dict[str, Type]:
        """The type of each local, parameters first."""
        instance = self.entries[function]
        return instance.locals | {
            name: kind for name, kind in instance.annotations.items() if name not in instance.locals
        }

    @deep_recursion()
    def type_of(self, function: str, expr: t.Expr) -> Type | None:
        """The type of any expression over the function's locals. Raises KernelError if it has none."""
        instance = self.entries[function]
        scratch = replace(instance, locals=dict(instance.locals), types={}, callees={})
        return ExpressionChecker(self, scratch).expr(expr)

    def declared_params(self, function: t.Function) -> tuple[Type, ...]:
        return self._declared[function.name]

    def instance(self, function: t.Function, params: tuple[Type, ...]) -> Instance:
        if (known := self._instances.get((function.name, params))) is not None:
            return known
        local_names, declarations = check_flow(function)
        typed = {param.name: kind for param, kind in zip(function.params, params, strict=True)}
        instance = Instance(function, params, local_names, _annotations(function, typed, declarations), typed)
        earlier = len(self._instances)
        # Entered before its body is checked, so that a recursive call finds it.
        self._instances[function.name, params] = instance
        checker = StatementChecker(self, instance, function)
        try:
            checker.block(function.body)
        except KernelError as error:
            while len(self._instances) > earlier:
                self._instances.popitem()
            if isinstance(error, RankError):
                error.progress = (checker.progress, *error.progress)
            raise
        return instance

    def _lowest_instance(self, function: t.Function) -> Instance:
        """Checks a function at the lowest ranks that work: open ranks start at 1, and rise while that helps."""
        declared = self._declared[function.name]
        open_ranks = [n for n, kind in enumerate(declared) if isinstance(kind, ArrayType) and kind.rank is None]
        params = _raised(declared, open_ranks, 1)
        best = self._attempt(function, params)
        while isinstance(best, RankError):
            for candidate in _higher_ranks(params, open_ranks):
                attempt = self._attempt(function, candidate)
                if isinstance(attempt, Instance) or (
                    isinstance(attempt, RankError) and attempt.progress > best.progress
                ):
                    params, best = candidate, attempt
                    break
            else:
                raise best
        if isinstance(best, KernelError):
            raise best
        return best

    def _attempt(self, function: t.Function, params: tuple[Type, ...]) -> Instance | KernelError:
        try:
            return self.instance(function, params)
        except KernelError as error:
            return error

    def _check_constant(self, constant: t.Constant) -> None:
        if constant.name in self.constant_types or constant.name in self.functions:
            raise KernelError("PP501", f"{constant.name} is bound twice")
        checker = ExpressionChecker(self, self.top_level)
        if isinstance(constant.type, ArrayType):  # A table of the runtime library.
            self.constant_types[constant.name] = checker.value(constant.value, constant.type.dtype)
        else:
            self.constant_types[constant.name] = self._constant_value(constant.value, constant.type)

    def _constant_value(self, value: t.Expr, annotated: Type | None) -> Type:
        checker = ExpressionChecker(self, self.top_level)
        checker.need_constant(value)
        found = checker.scalar(value)
        checker.convert(found, annotated or found)
        return annotated or found

    def _check_signature(self, function: t.Function) -> None:
        if function.name in self._declared:
            raise KernelError("PP501", f"{function.name} is bound twice")
        self._declared[function.name] = declared_params(function)
        for param in function.params:
            if param.default is not None:
                self._constant_value(param.default, param.type)


def _annotations(function: t.Function, params: dict[str, Type], declarations: list[t.Declare]) -> dict[str, Type]:
    annotations = dict(params)
    for declaration in declarations:
        new = plain_type(declaration.type)
        old = annotations.setdefault(declaration.name, new)
        if isinstance(old, ArrayType) and isinstance(new, ArrayType) and old.dtype is new.dtype:
            if old.rank is None:
                annotations[declaration.name] = old = new
            new = old if new.rank is None else new
        if old != new:
            message = f"{declaration.name} is both {old} and {new}"
            raise RankError("PP107", message, function.file, declaration.line)
    return annotations


def _raised(params: tuple[Type, ...], which: list[int], by: int) -> tuple[Type, ...]:
    return tuple(
        kind if isinstance(kind, DType) or n not in which else array_of(kind.dtype, (kind.rank or 0) + by)
        for n, kind in enumerate(params)
    )


def _higher_ranks(params: tuple[Type, ...], open_ranks: list[int]) -> Iterator[tuple[Type, ...]]:
    """Yields the types with open ranks raised: singly, then all at once, for arrays that meet in one variable."""
    groups = [[n] for n in open_ranks] + ([open_ranks] if len(open_ranks) > 1 else [])
    for by in range(1, MAX_RANK):
        for group in groups:
            candidate = _raised(params, group, by)
            if all(isinstance(kind, DType) or (kind.rank or 0) <= MAX_RANK for kind in candidate):
                yield candidate
