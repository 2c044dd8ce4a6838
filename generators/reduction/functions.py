"""Passes over signatures: inlining, parameters, what the kernel returns, and its kind."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...oracles import tree as t
from ...oracles.case import Case, contiguous_input
from ...oracles.dtypes import ArrayType, DType, array_of
from ...oracles.elements import outer_ranks
from ...oracles.reach import names_in
from .names import bound_names, read_names, rename, substitute, unused_names
from .numbers import constant
from .operands import array_at, assemble, with_array
from .subject import Subject, chunks


def inline_calls(subject: Subject) -> Iterator[Case]:
    """Puts a helper's body in front of the statement that calls it."""
    for path, call in subject.expressions:
        if not isinstance(call, t.Call) or call.function == subject.function_at(path).name:
            continue
        callee = subject.program.function(call.function)
        callee = rename(callee, dict(zip(bound_names(callee), unused_names(subject.program, "t"), strict=False)))
        arguments = _arguments(subject.program.function(call.function), call)
        body, result = callee.body, None
        if body and isinstance(body[-1], t.Return):
            body, result = body[:-1], body[-1].value
        if any(t.contains(statement, t.Return) for statement in body):
            continue
        if callee.returns and result and subject.dtype_at(path, call):
            result = t.Cast(callee.returns, result)
        yield subject.with_program(_spliced(subject, path, callee, arguments, body, result))


def _spliced(
    subject: Subject, path: t.Path, callee: t.Function, arguments: list[t.Expr], body: t.Block, result: t.Expr | None
) -> t.Program:
    rebound = {name for statement in body for name in bound_names(statement)}
    values: dict[str, t.Expr] = {}
    before: list[t.Node] = []
    for param, argument in zip(callee.params, arguments, strict=True):
        if isinstance(param.type, DType) and subject.dtype_at(path, argument) is not param.type:
            argument = t.Cast(param.type, argument)
        if param.name in rebound:
            before.append(t.Assign((t.Name(param.name),), argument))
        else:
            values[param.name] = argument
    before += [substitute(statement, values) for statement in body]
    depth = max(n for n in range(len(path)) if isinstance(t.node_at(subject.program, path[:n]), t.Stmt))
    statement = t.node_at(subject.program, path[:depth])
    if result is not None and not (isinstance(statement, t.Evaluate) and depth == len(path) - 1):
        before.append(t.replace_at(statement, path[depth:], substitute(result, values)))
    return t.replace_at(subject.program, path[:depth], tuple(before))


def _arguments(callee: t.Function, call: t.Call) -> list[t.Expr]:
    """The expression that each parameter receives."""
    given = dict(zip((param.name for param in callee.params), call.args, strict=False))
    given |= {keyword.name: keyword.value for keyword in call.keywords}
    return [value for param in callee.params if (value := given.get(param.name, param.default)) is not None]


def simplify_helpers(subject: Subject) -> Iterator[Case]:
    """Makes a helper undecorated and its arguments positional, and drops the parameters that it does not read."""
    for helper in subject.program.functions:
        read = names_in(helper)
        if helper.name == subject.case.entry:
            params = tuple(t.Param(param.name, param.type) for param in helper.params)
            yield subject.with_function(replace(helper, params=params))
            continue
        for kept in ([param.name in read for param in helper.params], [True] * len(helper.params)):
            yield subject.with_program(_with_plain_helper(subject.program, helper, kept))


def _with_plain_helper(program: t.Program, helper: t.Function, kept: list[bool]) -> t.Program:
    def change(node: t.Node) -> t.Node:
        if isinstance(node, t.Call) and node.function == helper.name:
            arguments = zip(_arguments(helper, node), kept, strict=True)
            return t.Call(helper.name, tuple(argument for argument, keep in arguments if keep))
        return node

    params = tuple(t.Param(param.name, param.type) for param, keep in zip(helper.params, kept, strict=True) if keep)
    return t.transform(program.with_function(replace(helper, params=params, kind="plain", layout=None)), change)


def drop_helper_parameters(subject: Subject) -> Iterator[Case]:
    """Drops runs of parameters that a helper does not read, with their arguments. The others are passed as before."""
    for helper in subject.program.functions:
        if helper.name == subject.case.entry or helper.layout:
            continue
        read = names_in(helper)
        unread = [param.name for param in helper.params if param.name not in read]
        for start, end in chunks(len(unread)):
            yield subject.with_program(_without_parameters(subject.program, helper, unread[start:end]))


def _without_parameters(program: t.Program, helper: t.Function, names: list[str]) -> t.Program:
    def change(node: t.Node) -> t.Node:
        if not isinstance(node, t.Call) or node.function != helper.name:
            return node
        args = tuple(arg for param, arg in zip(helper.params, node.args, strict=False) if param.name not in names)
        return t.Call(helper.name, args, tuple(keyword for keyword in node.keywords if keyword.name not in names))

    params = tuple(param for param in helper.params if param.name not in names)
    return t.transform(program.with_function(replace(helper, params=params)), change)


def simplify_kind(subject: Subject) -> Iterator[Case]:
    """Makes a gufunc that runs once an undecorated function, and an undecorated function of scalars a ufunc."""
    function, input_ = subject.case.function, subject.input
    if function.layout:
        if not any(outer_ranks(function, input_)):
            yield _undecorated(subject)
    elif function.kind == "plain" and function.returns and not any(operand.shape for operand in input_.arguments):
        arrays = [array_at(input_, position) for position in range(len(input_.arguments))]
        program = subject.program.with_function(replace(function, kind="vectorize"))
        yield Case(program, function.name, (contiguous_input(arrays, [(function.returns, ())]),))


def _undecorated(subject: Subject) -> Case:
    function, input_ = subject.case.function, subject.input
    params, operands = list(function.params), list(input_.operands)
    for position, (param, operand) in enumerate(zip(function.params, input_.operands, strict=True)):
        if isinstance(param.type, ArrayType):
            if not operand.shape:
                operands[position] = replace(operand, shape=(1,), strides=(operand.dtype.size,))
            if len(operand.shape) > 1 and param.type.rank is None:
                params[position] = replace(param, type=array_of(operand.dtype, len(operand.shape)))
    plain = assemble(input_.buffers, operands, len(operands), None)
    for position in range(len(input_.arguments), len(operands)):
        operand = operands[position]
        if operand.dtype.is_bool or sum(other.buffer == operand.buffer for other in operands) > 1:
            plain = with_array(plain, position, np.zeros(operand.shape, operand.dtype.numpy_name))
    function = replace(function, params=tuple(params), kind="plain", layout=None)
    return Case(subject.program.with_function(function), function.name, (plain,))


def return_early(subject: Subject) -> Iterator[Case]:
    """Ends the kernel at one of its statements, and returns what that statement computed."""
    function = subject.case.function
    if function.layout or function.kind == "workgroup":
        return
    path: t.Path = (("functions", subject.program.functions.index(function)),)
    for position, statement in enumerate(function.body):
        endings: list[tuple[t.Block, t.Expr]] = []
        if isinstance(statement, (t.Assign, t.AugAssign, t.Declare, t.Return)) and statement.value is not None:
            endings.append((function.body[:position], statement.value))
        if not isinstance(statement, (t.Assign, t.Declare)):
            live = [name for name in bound_names(statement) if name in read_names(function)]
            endings += [(function.body[: position + 1], t.Name(name)) for name in live]
        for body, value in endings:
            if dtype := subject.dtype_at(path, value):
                yield _returning(subject, (*body, t.Return(value)), dtype)


def _returning(subject: Subject, body: t.Block, dtype: DType) -> Case:
    def retyped(node: t.Node) -> t.Node:
        if not isinstance(node, t.Return) or (node.value is not None and subject.case.function.returns is dtype):
            return node
        return t.Return(constant(dtype, 0) if node.value is None else t.Cast(dtype, node.value))

    return with_result(subject, (*(t.transform(statement, retyped) for statement in body[:-1]), body[-1]), dtype)


def with_result(subject: Subject, body: t.Block, dtype: DType) -> Case:
    """The kernel with another body, which returns another type."""
    function, input_ = replace(subject.case.function, body=body, returns=dtype), subject.input
    if input_.outputs:
        input_ = with_array(input_, len(input_.arguments), np.zeros(input_.outputs[0].shape, dtype.numpy_name))
    return Case(subject.program.with_function(function), function.name, (input_,))
