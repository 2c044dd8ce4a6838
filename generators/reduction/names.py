"""Who binds and who reads each name, and canonical renaming."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

from ...oracles import tree as t
from ...oracles.case import Case
from ...oracles.reach import is_called, names_in
from ..names import is_awkward

N = TypeVar("N", bound=t.Node)
_NAMING = (t.Name, t.Walrus, t.Declare, t.ForRange, t.ForEach, t.Param)


def targets_of(node: t.Node) -> list[t.Expr]:
    """The names and elements that an assignment stores to."""
    if isinstance(node, t.Assign):
        return [leaf for target in node.targets for leaf in _leaves(target)]
    return [node.target] if isinstance(node, t.AugAssign) else []


def _leaves(target: t.Expr) -> list[t.Expr]:
    return [leaf for part in target.elements for leaf in _leaves(part)] if isinstance(target, t.TupleOf) else [target]


def bound_names(root: t.Node) -> list[str]:
    """Parameters and locals, in order of first binding."""
    names: list[str] = []
    for node in t.walk(root):
        if isinstance(node, (t.Param, t.Declare, t.Walrus, t.ForRange, t.ForEach)):
            names.append(node.name)
        names += [target.name for target in targets_of(node) if isinstance(target, t.Name)]
    return list(dict.fromkeys(names))


def read_names(root: t.Node) -> set[str]:
    """Names whose value is used, other than by an augmented assignment to the same name."""
    if isinstance(root, t.Name):
        return {root.name}
    below = t.children(root)
    if isinstance(root, (t.Assign, t.AugAssign)):
        below = [root.value, *(target for target in targets_of(root) if not isinstance(target, t.Name))]
    return {name for child in below for name in read_names(child)}


def unused_names(root: t.Node, stem: str) -> Iterator[str]:
    taken = {name for node in t.walk(root) if (name := getattr(node, "name", None))}
    return (name for number in count() if (name := f"{stem}{number}") not in taken)


def rename(root: N, names: Mapping[str, str], kinds: tuple[type[t.Node], ...] = _NAMING) -> N:
    """Renames variables by `names`, or whatever the nodes of these `kinds` name."""

    def change(node: Any) -> t.Node:
        field = "function" if isinstance(node, t.Call) else "name"
        is_renamed = isinstance(node, kinds) and getattr(node, field) in names
        return replace(node, **{field: names[getattr(node, field)]}) if is_renamed else node

    return t.transform(root, change)


def substitute(root: N, values: Mapping[str, t.Expr]) -> N:
    return t.transform(root, lambda node: values.get(node.name, node) if isinstance(node, t.Name) else node)


def canonical_names(case: Case) -> Case:
    """The same case with names that depend on position only, so that equal failures look equal."""
    case = _in_order_of_use(case)
    program = case.program
    helpers = (function.name for function in program.functions if function.name != case.entry)
    functions = {case.entry: "kernel", **_numbered(helpers, "helper")}
    constants = _numbered((constant.name for constant in program.constants), "K")
    locals_ = {function.name: _local_names(function) for function in program.functions}

    def calls(node: t.Node) -> t.Node:
        if not isinstance(node, t.Call) or node.function not in functions:
            return node
        names = locals_[node.function]
        keywords = tuple(t.Keyword(names.get(keyword.name, keyword.name), keyword.value) for keyword in node.keywords)
        return t.Call(functions[node.function], node.args, keywords)

    def renamed(function: t.Function) -> t.Function:
        function = t.transform(rename(function, constants | locals_[function.name]), calls)
        return replace(function, name=functions[function.name], layout=function.layout and _dimensions(function.layout))

    renamed_constants = (replace(rename(item, constants), name=constants[item.name]) for item in program.constants)
    program = t.Program(tuple(map(renamed, program.functions)), tuple(renamed_constants), t.Style())
    return Case(program, "kernel", case.inputs)


def awkward_names(program: t.Program) -> list[str]:
    names = (node.name for node in t.walk(program) if isinstance(node, (*_NAMING, t.Function, t.Constant)))
    return [name for name in dict.fromkeys(names) if is_awkward(name)]


def without_one_awkward_name(case: Case) -> Iterator[Case]:
    """Renames one awkward name at a time, for a fault that needs some name and so rules out canonical names."""
    for old in awkward_names(case.program):
        new = "_" * old.startswith("_") + next(unused_names(case.program, "r"))
        yield Case(renamed_everywhere(case.program, {old: new}), new if case.entry == old else case.entry, case.inputs)


def renamed_everywhere(program: t.Program, names: Mapping[str, str]) -> t.Program:
    """The program with variables, constants and functions alike renamed by `names`."""
    return rename(program, names, (*_NAMING, t.Function, t.Constant, t.Keyword, t.Call))


def _in_order_of_use(case: Case) -> Case:
    function = case.function
    has_options = any(param != t.Param(param.name, param.type) for param in function.params)
    if function.layout or is_called(case.program, case.entry) or has_options:
        return case
    uses = names_in(function) + [param.name for param in function.params]
    order = sorted(range(len(function.params)), key=lambda position: uses.index(function.params[position].name))
    inputs = tuple(replace(each, arguments=tuple(each.arguments[n] for n in order)) for each in case.inputs)
    function = replace(function, params=tuple(function.params[n] for n in order))
    return Case(case.program.with_function(function), case.entry, inputs)


def _numbered(names: Iterable[str], stem: str, first: Iterable[str] = ()) -> dict[str, str]:
    preferred = list(first)
    return {name: preferred[n] if n < len(preferred) else f"{stem}{n}" for n, name in enumerate(names)}


def _local_names(function: t.Function) -> dict[str, str]:
    params = [param.name for param in function.params]
    inputs = len(function.ufunc_layout.inputs)
    counters = {node.name for node in t.walk(function) if isinstance(node, t.ForRange)}
    others = [name for name in bound_names(function) if name not in params]
    return {
        **_numbered(params[:inputs], "p", "abcdefgh"),
        **_numbered(params[inputs:], "out", ["out"]),
        **_numbered((name for name in others if name in counters), "i", "ijk"),
        **_numbered((name for name in others if name not in counters), "t", "tuvw"),
    }


def _dimensions(layout: t.Layout) -> t.Layout:
    used = dict.fromkeys(name for core in layout.cores for name in core if not name.isdigit())
    names = _numbered(used, "n", "nm")
    inputs, outputs = (
        tuple(tuple(names.get(name, name) for name in core) for core in side)
        for side in (layout.inputs, layout.outputs)
    )
    return t.Layout(inputs, outputs)
