"""Passes that take statements, helpers, parameters and options away."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from ....oracles.ordinary.calls import Call
from ....oracles.ordinary.literals import unused_name
from ....oracles.ordinary.scopes import bound_in, identifiers, in_scope, rewritten
from ....oracles.ordinary.tracing import LARGEST_BYTES, origin_of
from .flow import exposed, reads, sliced, writes
from .programs import Observer, Program, all_blocks, blocks_of, edited, is_ufunc, substituted


def _blocks(program: Program) -> Iterator[list[ast.stmt]]:
    for function in program.functions.values():
        yield from all_blocks(function)


def without_dead_code(program: Program) -> Program:
    return program.edited(*((function, sliced(function)) for function in program.functions.values()))


def without_unused_parameters(program: Program) -> Program:
    used = exposed(program.kernel.body)
    numbers = [number for number, name in enumerate(program.parameters) if name in used]
    if not program.is_plain or len(numbers) == len(program.parameters) or program.call.size > LARGEST_BYTES:
        return program
    values = program.call.values()
    return program.with_parameters([program.parameters[n] for n in numbers], Call.of([values[n] for n in numbers]))


def prune(program: Program, observer: Observer) -> Iterator[Program]:
    """Drops what CPython did not run: with the tests that always went one way, and then without."""
    trace = observer.trace(program)
    if trace is None or not trace.complete:
        return

    def ran(block: list[ast.stmt]) -> bool:
        return bool(block) and (not origin_of(block[0]) or origin_of(block[0]) in trace.counts)

    def pruned(node: ast.AST, unwraps: bool) -> list[ast.stmt] | None:
        if not isinstance(node, ast.stmt) or any(node is each for each in program.tree.body):
            return None
        if not ran([node]) or (isinstance(node, ast.If | ast.For | ast.While) and not ran(node.body)):
            taken = getattr(node, "orelse", []) if ran([node]) else []
        elif (
            isinstance(node, ast.If)
            and unwraps
            and trace.counts[origin_of(node)] == trace.counts[origin_of(node.body[0])]
        ):
            taken = node.body
        else:
            return None
        return rewritten(ast.Module(taken, []), lambda child: pruned(child, unwraps)).body

    for unwraps in (True, False):
        tree = rewritten(program.tree, lambda node, unwraps=unwraps: pruned(node, unwraps))
        yield replace(program, tree=edited(tree), same_values=False)


def delete(program: Program) -> Iterator[Program]:
    """Deletes runs of statements, the longest first."""
    for block in _blocks(program):
        size = len(block)
        while size:
            for end in range(len(block), 0, -size):
                yield program.with_block(block[max(0, end - size) : end], [])
            size //= 2


def unwrap(program: Program) -> Iterator[Program]:
    """Puts a branch or a loop's body in the place of the whole, and a value in the place of a store at the end."""
    for block in _blocks(program):
        for node in block:
            for inner in [] if isinstance(node, ast.FunctionDef) else blocks_of(node):
                yield program.edited((node, inner))
            if isinstance(node, ast.For) and isinstance(node.target, ast.Name):
                for index in (0, 1):
                    value = ast.Constant(index)
                    is_count = "range" in ast.unparse(node.iter)
                    first = {node.target.id: value if is_count else ast.Subscript(node.iter, value, ast.Load())}
                    yield program.edited((node, [substituted(each, first) for each in node.body]))
    match program.kernel.body[-1]:
        case ast.Assign(value=value) | ast.AugAssign(value=value) | ast.If(value) | ast.For(iter=value) as last:
            yield program.edited((last, ast.Return(value)))


def inline_helpers(program: Program) -> Iterator[Program]:
    """Puts the body of a helper that returns only at its end before the statement that calls it."""
    helpers = program.helpers
    for statement in (node for block in _blocks(program) for node in block if not blocks_of(node)):
        for call in in_scope(statement):
            helper = helpers.get(getattr(call.func, "id", "")) if isinstance(call, ast.Call) else None
            if isinstance(call, ast.Call) and helper and (parts := _inlined(program, helper, call)):
                body, result = parts
                is_alone = isinstance(statement, ast.Expr) and statement.value is call
                yield program.edited((statement, body if is_alone else [*body, edited(statement, (call, result))]))


def _inlined(program: Program, helper: ast.FunctionDef, call: ast.Call) -> tuple[list[ast.stmt], ast.expr] | None:
    names = [each.arg for each in helper.args.args]
    given = dict(zip(reversed(names), reversed(helper.args.defaults), strict=False))
    given |= dict(zip(names, call.args, strict=False)) | {each.arg or "": each.value for each in call.keywords}
    last = helper.body[-1]
    exits = [node for node in in_scope(helper) if isinstance(node, ast.Return | ast.Yield) and node is not last]
    if exits or set(given) != set(names) or any(map(is_ufunc, helper.decorator_list)):
        return None
    others = [each for each in program.tree.body if each is not helper]
    taken, assigned = identifiers(ast.Module(others, [])), writes(helper.body)
    values: dict[str, ast.expr] = {}
    body: list[ast.stmt] = []
    for name in sorted(bound_in(helper)):
        if name in given and name not in assigned:
            values[name] = given[name]
            continue
        fresh = unused_name(name, taken | identifiers(helper) - {name})
        taken.add(fresh)
        values[name] = ast.Name(fresh, ast.Load())
        body += [ast.Assign([ast.Name(fresh, ast.Store())], given[name])] if name in given else []
    body += [substituted(each, values) for each in helper.body]
    result = body.pop() if isinstance(last, ast.Return) else None
    return body, getattr(result, "value", None) or ast.Constant(None)


def inline_variables(program: Program) -> Iterator[Program]:
    """Puts a value in the place of its variable: a global number everywhere, and a local in its next reader."""
    for node in program.tree.body:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant() | ast.UnaryOp() as value):
                users = [each for each in program.functions.values() if name not in bound_in(each)]
                yield program.edited(*((each, substituted(each, {name: value})) for each in users))
    for block in _blocks(program):
        for index, node in enumerate(block):
            match node:
                case ast.Assign([ast.Name(name)], value):
                    reader = next((each for each in block[index + 1 :] if name in reads(each)), None)
                    uses = [each for each in ast.walk(reader or node) if getattr(each, "id", "") == name]
                    uses = [each for each in uses if isinstance(getattr(each, "ctx", None), ast.Load)]
                    if reader and (len(uses) == 1 or isinstance(value, ast.Name | ast.Constant)):
                        yield program.edited((node, []), *((each, edited(value)) for each in uses))


def drop_options(program: Program) -> Iterator[Program]:
    """Drops each option of a decorator, and the signatures of `njit`."""
    for function in program.functions.values():
        for old in function.decorator_list:
            if isinstance(old, ast.Call):
                fewer = [(old.args, [each for each in old.keywords if each is not gone]) for gone in old.keywords]
                for arguments, keywords in [*fewer, ([], old.keywords)]:
                    yield program.edited(
                        (old, ast.Call(old.func, arguments, keywords) if arguments or keywords else old.func)
                    )
