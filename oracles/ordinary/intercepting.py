"""Runs a module in CPython with each operation of its functions going through one method, to watch it or change it.

Only a worker may run a module.
"""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import unjit
from .descriptions import python_of
from .operations import IN_PLACE, INDEX, STORE, Operation, operation_of
from .scopes import rewritten
from .standalone import KERNEL
from .subjects import positional

# What an operation gives, from its name, its operands and the function that does it as Python would.
Model = Callable[[str, Sequence[Any], Callable[..., Any]], Any]

HOOKS = "_samebits_"
# Each operator's name, and its function in the module `operator`.
OPERATORS = {
    **{ast.Add: ("add", "add"), ast.Sub: ("subtract", "sub"), ast.Mult: ("multiply", "mul")},
    **{ast.Div: ("divide", "truediv"), ast.FloorDiv: ("floor_divide", "floordiv"), ast.Mod: ("remainder", "mod")},
    **{ast.Pow: ("power", "pow"), ast.MatMult: ("matmul", "matmul"), ast.BitXor: ("bitwise_xor", "xor")},
    **{ast.LShift: ("left_shift", "lshift"), ast.RShift: ("right_shift", "rshift")},
    **{ast.BitAnd: ("bitwise_and", "and"), ast.BitOr: ("bitwise_or", "or"), ast.Invert: ("invert", "invert")},
    **{ast.USub: ("negative", "neg"), ast.UAdd: ("positive", "pos"), ast.Eq: ("equal", "eq")},
    **{ast.NotEq: ("not_equal", "ne"), ast.Lt: ("less", "lt"), ast.LtE: ("less_equal", "le")},
    **{ast.Gt: ("greater", "gt"), ast.GtE: ("greater_equal", "ge")},
}
_FUNCTIONS = dict(OPERATORS.values())
_SYNONYMS = {"abs": "absolute", "pow": "power", "amax": "max", "amin": "min", "around": "round", "conj": "conjugate"}
_DECORATORS = {"njit": unjit.JIT, **{name: name for name in (unjit.JIT, unjit.VECTORIZE, unjit.GUVECTORIZE)}}
_VISITS_DESCRIBED, _ACCESSES_KEPT = 64, 400


@dataclass(frozen=True, slots=True)
class Observation:
    """The operations at each site, on its first visits, in the order in which they first ran.

    `arrays` are the sites that gave an array. It has `big_integers` if one gave an integer of more than 64 bits. `race`
    is the first site, if any, at which two iterations of a `prange` used one element, and one of them wrote it.
    """

    operations: Mapping[int, frozenset[Operation]]
    arrays: frozenset[int] = frozenset()
    big_integers: bool = False
    race: int = 0

    @property
    def all(self) -> list[Operation]:
        return [each for own in self.operations.values() for each in sorted(own)]


def parsed(text: str) -> ast.Module:
    """Returns a tree whose nodes each have a `site`: a number that stays with them when they are copied."""
    tree = ast.parse(text)
    for site, node in enumerate(ast.walk(tree), 1):
        if isinstance(node, ast.stmt | ast.expr):
            vars(node)["site"] = site
    return tree


def site_of(node: ast.AST) -> int:
    return getattr(node, "site", 0)


def hook(name: str, *arguments: ast.expr | int | str, keywords: Sequence[ast.keyword] = ()) -> ast.Call:
    """Returns a call of a method of the Interceptor."""
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load()), nodes, list(keywords))


@dataclass(frozen=True, slots=True)
class _Modelled:
    model: Model
    name: str
    inner: Callable[..., Any]

    def __call__(self, *operands: Any) -> Any:
        return self.model(self.name, operands, self.inner)


def calls_a_ufunc(apply: Callable[..., Any]) -> bool:
    """Whether the function that a Model is given stands for `np.add(x, y)`, say, and not for `x + y`."""
    while isinstance(apply, _Modelled):
        apply = apply.inner
    return isinstance(getattr(apply, "func", None), np.ufunc)


class Interceptor:
    """Does each operation as the `models` say, and adds it to `log` while there is one."""

    subscript = np.s_

    def __init__(self, models: Sequence[Model] = ()) -> None:
        self.log: list[Operation] | None = None
        self.namespace: dict[str, Any] = {"__name__": HOOKS, HOOKS: self}
        self._models = models

    def load(self, tree: ast.Module) -> Callable[..., Any]:
        """Runs a module, and returns its `kernel`. Nothing in it is jitted."""
        body = [_hooked(node) if isinstance(node, ast.FunctionDef) else node for node in tree.body]
        exec(ast.unparse(ast.fix_missing_locations(ast.Module(body, []))), self.namespace)
        return positional(self.namespace[KERNEL], python_of(self.namespace[KERNEL]))

    def perform(self, site: int, name: str, function: Callable[..., Any], *operands: Any, named: Any = ()) -> Any:
        """Does one operation. `named` are the values of the keywords that `function` already has."""
        if self.log is not None:
            self.log.append(operation_of(name, [*operands, *named]))
        for model in self._models:
            function = _Modelled(model, name, function)
        return function(*operands)

    def operator(self, site: int, name: str, *operands: Any) -> Any:
        return self.perform(site, name, getattr(operator, f"__{_FUNCTIONS[name]}__"), *operands)

    def in_place(self, site: int, name: str, left: Any, right: Any) -> Any:
        function = getattr(operator, f"__i{_FUNCTIONS[name]}__")
        return self.perform(site, name + IN_PLACE * isinstance(left, np.ndarray), function, left, right)

    def attribute(self, site: int, name: str, value: Any) -> Any:
        return self.perform(site, name, operator.attrgetter(name), value)

    def index(self, site: int, container: Any, index: Any) -> Any:
        return self.perform(site, INDEX, operator.getitem, container, index)

    def store(self, site: int, value: Any, container: Any, index: Any) -> None:
        self.perform(site, STORE, operator.setitem, container, index, value)

    def update(self, site: int, name: str, container: Any, index: Any, value: Any) -> None:
        # Putting the result back is no operation of its own, which the negative site says.
        self.store(-site, self.in_place(site, name, self.index(site, container, index), value), container, index)

    def call(self, site: int, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", type(function).__name__)
        # A method that is written in C has no module, and nor has a ufunc.
        home = getattr(function, "__module__", None) or ("numpy" if owner is None else type(owner).__module__)
        module = home.partition(".")[0]
        if module == HOOKS:
            return function(*arguments, **keywords)
        if isinstance(owner, np.ndarray | np.generic | list | dict | set | str):
            prefix = "" if isinstance(owner, np.ndarray | np.generic) else f"{type(owner).__name__}."
            function, arguments, name = getattr(type(owner), name), (owner, *arguments), prefix + name
        elif function in (builtins.min, builtins.max, builtins.sum, builtins.round, builtins.any, builtins.all):
            name = f"builtins.{name}"
        elif inspect.isbuiltin(function) and isinstance(owner, np.ufunc):
            name = f"{owner.__name__}.{name}"
        elif module not in ("numpy", "builtins"):
            name = f"{module}.{name}"
        elif "linalg" in home:
            name = f"linalg.{name}"
        bound = functools.partial(function, **keywords)
        return self.perform(site, _SYNONYMS.get(name, name), bound, *arguments, named=keywords.values())

    def decorator(self, name: str) -> Callable[..., Any]:
        return unjit.stand_in(_DECORATORS[name])


class Watcher(Interceptor):
    """Makes an Observation."""

    def __init__(self) -> None:
        super().__init__()
        self._operations: defaultdict[int, set[Operation]] = defaultdict(set)
        self._visits: Counter[int] = Counter()
        self._arrays: set[int] = set()
        self._big_integers, self._race = False, 0
        self._iteration: int | None = None
        self._accesses: list[tuple[int, bool, np.ndarray]] = []

    def observation(self) -> Observation:
        operations = {site: frozenset(each) for site, each in self._operations.items() if site > 0}
        return Observation(operations, frozenset(self._arrays), self._big_integers, self._race)

    def perform(self, site: int, name: str, function: Callable[..., Any], *operands: Any, named: Any = ()) -> Any:
        self._visits[site] += 1
        if self._visits[site] <= _VISITS_DESCRIBED:
            self._operations[site].add(operation_of(name, [*operands, *named]))
        result = function(*operands)
        if isinstance(result, np.ndarray):
            self._arrays.add(site)
        self._big_integers |= type(result) is int and not -(2**63) <= result < 2**63
        if self._iteration is None:
            return self._iterations(result) if name == "numba.prange" else result
        is_element = name == INDEX and not isinstance(result, np.ndarray)
        if (is_element or name == STORE) and isinstance(operands[0], np.ndarray):
            self._note_access(abs(site), self._iteration, name == STORE, *operands[:2])
        return result

    def _iterations(self, loop: Any) -> Iterator[Any]:
        self._accesses = []
        try:
            for iteration in loop:
                self._iteration = iteration
                yield iteration
        finally:
            self._iteration = None

    def _note_access(self, site: int, iteration: int, writes: bool, array: np.ndarray, index: Any) -> None:
        parts = index if type(index) is tuple else (index,)
        if self._race or len(self._accesses) >= _ACCESSES_KEPT:
            return
        view = array[parts if any(part is ... for part in parts) else (*parts, ...)]
        self._race = site * any(
            other != iteration and (writes or wrote) and np.shares_memory(view, seen)
            for other, wrote, seen in self._accesses
        )
        self._accesses.append((iteration, writes, view))


def _hooked(node: Any) -> Any:
    """Returns a copy of a function, or of a part of one, in which each operation calls a hook."""
    if isinstance(node, ast.pattern | ast.JoinedStr):
        return node
    new, site = rewritten(node, _hooked), site_of(node)
    if isinstance(node, ast.FunctionDef):
        new.decorator_list = [each for each in map(_unjitted, node.decorator_list) if each]
    match new if site else None:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
            return hook("operator", site, OPERATORS[type(op)][0], left, right)
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS and not isinstance(operand, ast.Constant):
            return hook("operator", site, OPERATORS[type(op)][0], operand)
        case ast.Call(function, arguments, keywords):
            return hook("call", site, function, *arguments, keywords=keywords)
        case ast.Attribute(value, "T" | "real" | "imag" as name, ast.Load()) if ast.unparse(value) != "np":
            return hook("attribute", site, name, value)
        case ast.Subscript(container, index, ast.Load()):
            return hook("index", site, container, _subscript(index))
        case ast.Assign([ast.Subscript(container, index)], value):
            return ast.Expr(hook("store", site, value, container, _subscript(index)))
        case ast.AugAssign(ast.Subscript(container, index), op, value):
            return ast.Expr(hook("update", site, OPERATORS[type(op)][0], container, _subscript(index), value))
        case ast.AugAssign(ast.Name(name) as target, op, value):
            return ast.Assign([target], hook("in_place", site, OPERATORS[type(op)][0], ast.Name(name), value))
    return new


def _subscript(index: ast.expr) -> ast.expr:
    return ast.Subscript(ast.Attribute(ast.Name(HOOKS), "subscript"), index)


def _unjitted(decorator: ast.expr) -> ast.expr | None:
    """Returns the stand-in for one of Numba's decorators, or None for `register_jitable`, which changes nothing."""
    name = ast.unparse(getattr(decorator, "func", decorator)).rpartition(".")[2]
    if name not in _DECORATORS:
        return None if name == "register_jitable" else decorator
    stand_in = hook("decorator", name)
    return ast.Call(stand_in, decorator.args, decorator.keywords) if isinstance(decorator, ast.Call) else stand_in
