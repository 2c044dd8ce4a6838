"""Other ways to write a kernel of one statement. Where one fails too, the fault owes nothing to what was changed."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator

import numpy as np

from ....generators.ordinary.reduction.programs import edited, parameter_list
from ....generators.ordinary.reduction.suspects import kernel_in
from ....oracles.ordinary.calls import Call
from ....oracles.ordinary.families import ufunc_named
from ....oracles.ordinary.intercepting import OPERATORS, parsed, site_of
from ....oracles.ordinary.operations import IN_PLACE, OVERLAP
from ....oracles.ordinary.scopes import bound_in, identifiers, rewritten
from .cases import Case
from .sites import views_in

_SYNTAX = {name: kind for kind, (name, _) in OPERATORS.items()}


def plainer_spellings(case: Case) -> Iterator[Case]:
    """Yields a fragment with no write, fewer arguments, no operand used twice, its views as operands, or scalars."""
    if case.source is None or case.observation is None:
        return
    tree = parsed(case.source.read())
    kernel, operations = kernel_in(tree), case.observation.all
    statement = kernel.body[0]
    if [each.arg for each in kernel.args.args] != [f"x{n}" for n in range(len(case.call.arguments))]:
        return
    match statement:
        case ast.Assign([ast.Subscript() as target]) | ast.AugAssign(ast.Subscript() as target):
            # Where the index is unusual, the fault may be in finding the place, and not in writing there.
            if any(each.has_an_unusual_index for each in operations):
                views = [target, *[statement.value] * isinstance(statement.value, ast.Subscript)]
                yield from (_with_body(case, tree, [ast.Return(each)]) for each in views)
    if isinstance(statement, ast.AugAssign):
        yield (
            plain := _with_body(case, tree, [ast.Return(ast.BinOp(statement.target, statement.op, statement.value))])
        )
        if OVERLAP not in case.needs and "np" in bound_in(tree):
            # A compiler may do `a // b` in one way, and both `a //= b` and the ufunc in another.
            ufunc = ast.Attribute(ast.Name("np"), OPERATORS[type(statement.op)][0])
            yield _with_body(case, tree, [ast.Return(ast.Call(ufunc, [statement.target, statement.value], []))])
        if isinstance(statement.target, ast.Subscript) and OVERLAP not in case.needs:
            yield from _updating_a_whole_array(plain)
    match statement:
        case ast.Return(ast.Call(function, arguments, keywords)):
            is_method = ast.unparse(function).startswith("x")
            shorter = (
                [(arguments, keywords[:-1])] if keywords else [(arguments[:-1], [])] * (len(arguments) > 1 - is_method)
            )
            yield from (_with_body(case, tree, [ast.Return(ast.Call(function, *each))]) for each in shorter)
    if not isinstance(statement, ast.Return) or any(OVERLAP in each.layout for each in operations):
        yield from _with_a_parameter_for_each_use(case, tree)
    yield from _with_a_whole_axis(case, tree)
    computing = frozenset(case.observation.operations) - views_in(case.observation)
    if isinstance(statement, ast.Return) and len(computing) == 1 < len(operations):
        yield from (each for each in case.fragments(computing) if each.subject != case.subject)
    if len(operations) == 1 and operations[0].on_arrays and not operations[0].name.endswith(IN_PLACE):
        yield from _on_the_wrong_element(case)


def with_operation(case: Case, site: int, name: str) -> Case | None:
    """Returns the case with another operation at a site, if the one there can be swapped for it."""
    assert case.source is not None
    tree = parsed(case.source.read())
    node = next(each for each in ast.walk(tree) if site_of(each) == site)
    syntax, ufunc = _SYNTAX.get(name), ufunc_named(name)
    match node:
        case ast.AugAssign(target, _, value) if syntax and issubclass(syntax, ast.operator):
            return case.rewritten(lambda _: edited(tree, (node, ast.AugAssign(target, syntax(), value))))
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
            operands, keywords = [left, right], []
        case ast.UnaryOp(_, operand):
            operands, keywords = [operand], []
        case ast.Call(ast.Attribute(owner), operands, keywords) if ast.unparse(owner) != "np":
            new = ast.Call(ast.Attribute(owner, name), operands, keywords)
            return case.rewritten(lambda _: edited(tree, (node, new)))
        case ast.Call(ast.Name(), operands, keywords) if name.startswith("builtins."):
            new = ast.Call(ast.Name(name.removeprefix("builtins.")), operands, keywords)
            return case.rewritten(lambda _: edited(tree, (node, new)))
        case ast.Call(_, operands, keywords) if operands:
            pass
        case _:
            return None
    if ufunc and (len(operands) < ufunc.nin or ufunc.nin == 1):
        operands = operands[:1] * ufunc.nin
    new = ast.Call(ast.Attribute(ast.Name("np"), name), operands, keywords)
    # A call stays a call, since a compiler may do an operator in another way than its ufunc.
    if syntax and len(operands) == 2 and not isinstance(node, ast.Call):
        operator, (left, right) = syntax(), operands
        new = (
            ast.Compare(left, [operator], [right])
            if isinstance(operator, ast.cmpop)
            else ast.BinOp(left, operator, right)
        )
    imports = [] if "import numpy as np" in case.source.read() else ast.parse("import numpy as np").body
    return case.rewritten(lambda _: ast.Module([*imports, *edited(tree, (node, new)).body], []))


def _with_body(case: Case, tree: ast.Module, body: list[ast.stmt], values: list[object] | None = None) -> Case:
    """Returns the case with another body, whose parameters are those of x0, x1 and so on that it uses."""
    kernel, given = kernel_in(tree), values or case.call.values()
    used = [n for n in range(len(given)) if f"x{n}" in identifiers(ast.Module(body, []))]
    names = {f"x{old}": f"x{new}" for new, old in enumerate(used)}

    def renamed(node: ast.AST) -> ast.AST | None:
        return ast.Name(names[node.id], node.ctx) if isinstance(node, ast.Name) and node.id in names else None

    body = rewritten(ast.Module(body, []), renamed).body
    new = ast.FunctionDef(kernel.name, parameter_list(list(names.values())), body, kernel.decorator_list, None)
    other = case.with_call(Call.of([given[n] for n in used]))
    return other.rewritten(lambda _: edited(tree, (kernel, new)))


def _with_a_parameter_for_each_use(case: Case, tree: ast.Module) -> Iterator[Case]:
    values, seen = list(case.call.values()), set()
    arrays = {f"x{n}": n for n, value in enumerate(values) if isinstance(value, np.ndarray)}

    def change(node: ast.AST) -> ast.AST | None:
        if not isinstance(node, ast.Name) or node.id not in arrays:
            return None
        if node.id not in seen:
            return seen.add(node.id)
        values.append(case.call.values()[arrays[node.id]])
        return ast.Name(f"x{len(values) - 1}", node.ctx)

    statement, *rest = kernel_in(tree).body
    body = [rewritten(statement, change), *rest]
    if len(values) > len(case.call.arguments):
        yield _with_body(case, tree, body, values)


def _updating_a_whole_array(plain: Case) -> Iterator[Case]:
    """Yields `x0 += x1` for `return a[i] + b`, on copies of the operands."""
    outermost = frozenset(list(plain.observation.operations)[-1:]) if plain.observation else frozenset()
    for case in plain.fragments(outermost)[:1] if outermost else ():
        tree = parsed(case.subject.source.read())
        match kernel_in(tree).body:
            case [ast.Return(ast.BinOp(ast.Name() as left, op, right))] if np.ndim(case.call.values()[0]):
                yield _with_body(case.in_c_order(), tree, [ast.AugAssign(left, op, right), ast.Return(left)])


def _with_a_whole_axis(case: Case, tree: ast.Module) -> Iterator[Case]:
    """Yields the case with `:` for one axis in all its subscripts, where that has a step and another has one too."""
    statement, *rest = kernel_in(tree).body
    indices = [node.slice for node in ast.walk(statement) if isinstance(node, ast.Subscript)]
    axes = itertools.zip_longest(*(each.elts for each in indices if isinstance(each, ast.Tuple)))
    slices = ([part for part in parts if isinstance(part, ast.Slice)] for parts in axes)
    stepping = [parts for parts in slices if any(part.step for part in parts)]
    for parts in stepping if len(stepping) > 1 else ():
        yield _with_body(case, tree, [edited(statement, *((part, ast.Slice()) for part in parts)), *rest])


def _on_the_wrong_element(case: Case) -> Iterator[Case]:
    path = case.comparison.mismatches[0].path if case.comparison.differing else ""
    values = case.call.values()
    if path.startswith("result["):
        index = tuple(ast.literal_eval(path.removeprefix("result")))
        shape = np.broadcast_shapes(*map(np.shape, values))
        if len(index) == len(shape):
            scalars = [np.broadcast_to(x, shape)[index] if isinstance(x, np.ndarray) else x for x in values]
            yield case.with_call(Call.of(scalars))
