"""Runs a program as it grows, one statement at a time, on all its inputs. Only our own generated text is run."""

from __future__ import annotations

import ast
import functools
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ....oracles.ordinary.intercepting import Interceptor, parsed, site_of
from ....oracles.ordinary.operations import IN_PLACE, INDEX, STORE, Operation, names_for, operation_of
from ...features.steering import runs_into
from .features import Feature, Form, Origin, is_ufunc, origin_of, texts, uses_of
from .functions import SCALE, SORTS, Sort
from .inputs import Need
from .rules import Invalid, check_cost, check_exact, check_operation, numbers_in, require
from .statements import Statement
from .steering import Avoid

# Of the inputs that are not optional, a statement may cost a share, as long as a few are left.
_LOST_SHARE, FEWEST_INPUTS = 0.35, 5
# It is given up at once if it fails on the first few.
_FIRST_FEW = 2
_MOST_OPERATIONS = 600
_MAY_COPY = ("ravel", "reshape", "ascontiguousarray", "asfortranarray", "asarray")
# What NumPy raises for operands that do not fit.
_MISFITS = (Invalid, ArithmeticError, LookupError, TypeError, ValueError, AttributeError, Warning)


@dataclass(frozen=True, slots=True)
class State:
    """The input of this `number`, and the variables so far.

    `frozen` arrays may or may not be views, so nothing may write to them.
    `need` and `has_edges` are those of the Input. `met` are the operations of known faults that it has done.
    """

    number: int
    variables: Mapping[str, Any]
    need: Need = Need.MOSTLY
    has_edges: bool = False
    frozen: tuple[np.ndarray, ...] = ()
    met: frozenset[Operation] = frozenset()
    origins: dict[int, Origin] = field(default_factory=dict)

    def without(self, names: Sequence[str]) -> State:
        return replace(self, variables={name: value for name, value in self.variables.items() if name not in names})


@dataclass(frozen=True, slots=True)
class Step:
    """A statement that is valid on the inputs of `states`, with all its features."""

    statement: Statement
    features: frozenset[str]
    states: Sequence[State]


def try_statement(statement: Statement, states: Sequence[State], avoid: Avoid) -> Step | None:
    """Runs a statement on each input. None, with all arrays as they were, unless it is valid on most of them."""
    if runs_into(texts(statement.features), avoid.refused):
        return None
    given = list(states[0].variables)
    names = list(dict.fromkeys([*given, *statement.results]))
    body = textwrap.indent(f"{statement.text}\nreturn {', '.join(names)},", "    ")
    tree = parsed(f"{statement.helper}\ndef kernel({', '.join(given)}):\n{body}")
    checker = _Checker(avoid, statement, _rounded_sites(tree))
    kernel = checker.load(tree)
    kept: list[State] = []
    needed = sum(state.need is not Need.OPTIONAL for state in states)
    most_lost, uses = max(min(_LOST_SHARE * needed, needed - FEWEST_INPUTS), 0), 0
    # The optional inputs come last.
    for count, state in enumerate(states, 1):
        after = checker.run(kernel, state, names)
        if after and _has_steady_types(statement, states[0], kept[0] if kept else after, after):
            kept.append(after)
        elif state.need is Need.ALWAYS:
            break
        is_refused = len(checker.features) > uses and runs_into(texts(checker.features), avoid.refused)
        uses = len(checker.features)
        if is_refused or (count <= needed and count - len(kept) > most_lost) or (count == _FIRST_FEW and not kept):
            break
    else:
        if _has_run_all(tree, checker.sites):
            return Step(statement, texts(checker.features), kept)
    checker.undo()
    return None


def _rounded_sites(tree: ast.Module) -> set[int]:
    """Returns the sites of the operations whose last bits are rounded away, as a row that is approximate does."""
    sites = set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(attr="rint"), [ast.BinOp(inner, ast.Mult(), ast.Constant(scale))]):
                sites |= {site_of(inner)} if scale == SCALE else set()
    return sites


def _has_run_all(tree: ast.Module, sites: set[int]) -> bool:
    """Whether each assignment has run, since nothing is known of one that has not."""
    assignments = (list(ast.walk(node)) for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.AugAssign))
    busy = (nodes for nodes in assignments if any(isinstance(x, ast.Call | ast.BinOp | ast.Subscript) for x in nodes))
    return all(not sites.isdisjoint(map(site_of, nodes)) for nodes in busy)


def _has_steady_types(statement: Statement, before: State, first: State, state: State) -> bool:
    """Whether each variable has the type that it has on the `first` input, on every path, as a compiler needs."""
    for name in statement.results:
        values = [first.variables[name], state.variables[name]]
        if Form.REBIND_IN_BLOCK in statement.features and name in before.variables:
            values.append(before.variables[name])
        if Form.RETYPE_IN_BLOCK in statement.features:
            if any(isinstance(value, np.ndarray) for value in values):
                return False
        elif len({(type(x), getattr(x, "dtype", ""), getattr(x, "ndim", 0)) for x in values}) > 1:
            return False
    return True


class _Checker(Interceptor):
    """Raises Invalid at an operation that has no one right result, or is to be avoided. It can undo its writes."""

    def __init__(self, avoid: Avoid, statement: Statement, rounded: Set[int]) -> None:
        super().__init__(avoid.models)
        self.namespace |= {"np": np, "prange": range}
        self.features: set[Feature] = set(statement.features)
        self.sites: set[int] = set()
        self._faults, self._rounded = avoid.faults, rounded
        self._patterns = [each for fault in avoid.faults for each in fault.operations]
        self._watched = {each.name.partition(" with ")[0] for each in self._patterns}
        self._rebinds = Form.REBIND in statement.features
        # The iterations of a `prange` may be added up in any order, and a scalar of two types may be given a third.
        self._only_exact = avoid.only_exact or not {Form.PRANGE, Form.RETYPE_IN_BLOCK}.isdisjoint(statement.features)
        self._written: list[tuple[np.ndarray, np.ndarray]] = []
        self._state: State
        self._operations = 0

    def run(self, kernel: Callable[..., Any], state: State, names: Sequence[str]) -> State | None:
        self._state, self._operations = state, 0
        try:
            with warnings.catch_warnings(action="error"):
                values = kernel(*state.variables.values())
        except _MISFITS:
            return None
        return replace(self._state, variables=dict(zip(names, values, strict=True)))

    def undo(self) -> None:
        for array, before in reversed(self._written):
            array[...] = before

    def perform(self, site: int, name: str, function: Callable[..., Any], *operands: Any, named: Any = ()) -> Any:
        self._operations += 1
        require(self._operations <= _MOST_OPERATIONS, "a long loop")
        check_cost(name, operands)
        if site not in self.sites or not site or name.endswith(IN_PLACE):
            self.sites.add(site)
            self.features.update(uses_of(name, operands, function, self._state.origins))
        place = _written_place(name, function, operands)
        # The store that ends `a[1:] += b` has no site, and is no overlap to speak of.
        if site and (self._watched & names_for(name)):
            self._steer(operation_of(name, [*operands, *named]))
        with np.errstate(all="ignore" if self._state.has_edges and _may_leave_the_reals(name, operands) else "raise"):
            if place is not None:
                return self._write(name, function, operands, place)
            result = function(*operands)
            if self._models and name != INDEX:
                require(_same(result, super().perform(site, name, function, *operands)), "a documented departure")
        if name in ("empty", "empty_like"):
            result.fill(0)
        self._check(name, operands, result, function, site in self._rounded)
        if isinstance(result, np.ndarray):
            if origin := origin_of(name, operands, result):
                self._state.origins[id(result)] = origin
            if shared := _may_be_viewed(name, operands, result):
                self._state = replace(self._state, frozen=(*self._state.frozen, result, *shared))
        return result

    def _write(self, name: str, function: Callable[..., Any], operands: Sequence[Any], place: int) -> Any:
        """Does a write, and again on copies: NumPy itself is not always right about operands that overlap."""
        array = operands[place]
        require(array.flags.writeable, "a read-only array")
        require(not any(np.may_share_memory(array, each) for each in self._state.frozen), "whether it is a view")
        before, copies = _copied(tuple(operands)), _copied(tuple(operands))
        self._written.append((array, before[place]))
        result = function(*operands)
        super().perform(0, name, function, *copies)
        require(_same(array, copies[place]), "an overlap that NumPy does not resolve, or a documented departure")
        # In place, a ufunc is checked as if it made a new array.
        if isinstance(ufunc := getattr(np, base := name.removesuffix(IN_PLACE), None), np.ufunc):
            self._check(base, before[: ufunc.nin], array, ufunc)
        else:
            self._check(name, before, array, function)
        return result

    def _check(
        self, name: str, operands: Sequence[Any], result: Any, function: Callable[..., Any], is_rounded: bool = False
    ) -> None:
        with np.errstate(all="ignore"):
            check_operation(name, operands, result, function, is_rounded)
            if self._only_exact:
                check_exact(result)

    def _steer(self, operation: Operation) -> None:
        met = self._state.met.union(each for each in self._patterns if each.covers(operation))
        self._state = replace(self._state, met=met)
        for fault in self._faults:
            is_part = any(each.covers(operation) for each in fault.operations) and (self._rebinds or not fault.rebinds)
            require(not (is_part and met.issuperset(fault.operations)), "a known fault")


def _may_leave_the_reals(name: str, operands: Sequence[Any]) -> bool:
    """Whether an infinity or a NaN is a result like any other: IEEE 754 defines it, or it was passed on."""
    floats = [each for each in numbers_in(operands) if each.dtype.kind == "f"]
    return bool(floats) and (is_ufunc(name) or not all(np.isfinite(each).all() for each in floats))


def _written_place(name: str, function: Callable[..., Any], operands: Sequence[Any]) -> int | None:
    """Returns the position of the operand that an operation writes to, if there is one."""
    called = function.func if isinstance(function, functools.partial) else None
    if name == STORE or name.endswith(IN_PLACE) or SORTS.get(name) is Sort.WRITES or called is np.ndarray.sort:
        return 0
    return called.nin if isinstance(called, np.ufunc) and len(operands) > called.nin else None


def _may_be_viewed(name: str, operands: Sequence[Any], result: np.ndarray) -> list[np.ndarray]:
    """Returns the operands of which a result may be a view or a copy, as an implementation likes."""
    arrays = [each for each in operands if isinstance(each, np.ndarray)]
    if name == INDEX or SORTS.get(name) is Sort.VIEW or (name == "reshape" and arrays[0].flags.c_contiguous):
        return []
    return [each for each in arrays if name in _MAY_COPY or np.may_share_memory(each, result)]


def _copied(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_copied, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray | np.generic | int | float):
        one, other = np.asarray(one), np.asarray(other)
        return one.dtype == other.dtype and one.tobytes() == other.tobytes()
    return True
