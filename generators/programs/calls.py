"""Helper functions and calls of them. A helper is written at its first call, to suit the caller's arrays."""

from __future__ import annotations

from dataclasses import replace

from ...oracles import tree as t
from ...oracles.dtypes import INT64, ArrayType, DType
from ..features import vocabulary as feat
from .constants import literal
from .delivery import checksum_starts, close_function
from .expressions import bounded, convertible, element, expression, has_element, operation, some_array
from .operations import constant_expression
from .scope import Array, FunctionDraft, Helper, Scalar, Scope
from .statements import array_value, declare, early_return, local_dim, some_view, statements
from .sweeps import reduction

# A GPU compiler inlines them all, so the size of its input grows with the power of the depth.
_DEEPEST_CALL = 2
_MOST_CALLS = 10

Bound = dict[str, t.Expr]


def may_call(scope: Scope) -> bool:
    program = scope.program
    if program.weak_depth and not scope.choices.chance(0.2):
        return False
    return scope.function.call_depth < _DEEPEST_CALL and program.calls < _MOST_CALLS + scope.policy.size // 50


def _helper_scope(scope: Scope, kind: t.Kind, returns: DType | None, trips: int = 1) -> Scope:
    room = scope.choices.pick((2, 1, 3, 3, 4, 4, 10, 20))
    draft = FunctionDraft(kind, room, call_depth=scope.function.call_depth + 1, returns=returns)
    inner = Scope(scope.program, draft, scope.trips * trips)
    draft.most_trips = inner.trips
    if room > 4:
        # More arguments than there are registers for.
        inner.fill_inputs()
    return inner


def _pass_array(scope: Scope, inner: Scope, array: Array, is_whole: bool = False) -> Bound:
    """Gives the helper a parameter for the array: for some view of it, unless `is_whole`."""
    value, dims, writable = (array.node, array.dims, array.writable) if is_whole else some_view(scope, array)
    param = Array(scope.program.names.new("a"), array.dtype, dims, writable)
    inner.function.add(param)
    inner.known_lengths |= {dim: scope.least(dim) for dim in dims}
    return {param.name: value}


def _pass_arrays(scope: Scope, inner: Scope) -> Bound:
    """Gives the helper views of the caller's arrays, perhaps the same one twice."""
    choices, bound = scope.choices, {}
    while len(bound) < 3 and choices.chance(0.5) and scope.allows(feat.Call.VIEW):
        if array := some_array(scope):
            bound |= _pass_array(scope, inner, array)
        elif scope.allows(feat.Array.LOCAL) and (dim := local_dim(scope)):
            param = Array(scope.program.names.new("a"), scope.some_type(), (dim,), writable=True)
            inner.function.add(param)
            bound[param.name] = array_value(scope, param.dtype, dim.longest)
    return bound


def _body(inner: Scope) -> list[t.Stmt]:
    until = inner.program.operations + 4 + inner.policy.size // 8
    made: list[t.Stmt] = []
    for array in inner.function.arrays:
        if has_element(inner, array):
            made.append(declare(inner, array.dtype, element(inner, array))[1])
        elif inner.choices.chance(0.7):
            made += reduction(inner, array) or ()
    if inner.function.returns and inner.choices.chance(0.3) and inner.allows(feat.Flow.EARLY_RETURN):
        # A guard clause, which an inliner must turn into a branch.
        made += early_return(inner) or ()
    return made + statements(inner, 0.7, until)


def _params(scope: Scope, draft: FunctionDraft, name: str) -> tuple[t.Param, ...]:
    return tuple(t.Param(item.name, _annotation(scope, item, name)) for item in draft.params)


def _with_option(scope: Scope, params: tuple[t.Param, ...]) -> tuple[t.Param, ...]:
    """Perhaps gives the last parameter a default, or makes it keyword-only."""
    if not params or not isinstance(dtype := params[-1].type, DType):
        return params
    last = params[-1]
    if scope.choices.chance(0.3) and scope.allows(feat.Call.DEFAULT):
        last = replace(last, default=constant_expression(scope, dtype))
    if scope.choices.chance(0.1) and scope.allows(feat.Call.KEYWORD):
        last = replace(last, kind="keyword")
    return (*params[:-1], last)


def _finish(
    scope: Scope,
    inner: Scope,
    name: str,
    params: tuple[t.Param, ...],
    body: list[t.Stmt],
    layout: t.Layout | None = None,
) -> t.Function:
    draft = inner.function
    function = t.Function(name, params, draft.returns, (*checksum_starts(inner), *body), draft.kind, layout)
    scope.program.functions.append(function)
    scope.function.most_trips = max(scope.function.most_trips, draft.most_trips)
    return function


def _annotation(scope: Scope, param: Scalar | Array, function_name: str) -> DType | ArrayType:
    if isinstance(param, Scalar):
        return param.dtype
    # A private function can leave the rank to its caller.
    open_rank = function_name.startswith("_") and not scope.choices.chance(0.3)
    return ArrayType(param.dtype, None if open_rank else (None,) * len(param.dims))


def _call(scope: Scope, function: t.Function, bound: Bound, depth: int) -> t.Call:
    """A call that passes the arguments in `bound`, and new expressions for the other parameters."""
    choices = scope.choices
    scope.program.calls += 1
    params = [param for param in function.params if param.default is None or not choices.chance(0.6)]
    named = choices.below(len(params) + 1) if choices.chance(0.25) and scope.allows(feat.Call.KEYWORD) else 0
    positional = len(params) - max(named, sum(param.kind == "keyword" for param in params))

    def argument(param: t.Param) -> t.Expr:
        if isinstance(param.type, ArrayType) or param.name in bound:
            return bound[param.name]
        return convertible(scope, param.type, min(depth, 1) if len(params) < 6 else 0)

    args = tuple(argument(param) for param in params[:positional])
    keywords = tuple(t.Keyword(param.name, argument(param)) for param in choices.sample(params[positional:], named + 1))
    return t.Call(function.name, args, keywords)


def _new_name(scope: Scope) -> str:
    is_public = scope.choices.chance(0.6 if scope.constraints.has_dialect else 0.3)
    return scope.program.names.new("helper" if is_public else "_helper")


def _call_again(scope: Scope, dtype: DType | None, depth: int) -> t.Call | None:
    helpers = [item for item in scope.program.helpers if item.function.returns is dtype and scope.affords(item.trips)]
    if not helpers:
        return None
    helper, bound = scope.choices.pick(helpers), {}
    for param in helper.arrays:
        fitting = [
            array
            for array in scope.arrays()
            if (array.dtype, array.dims) == (param.dtype, param.dims) and array.writable >= param.writable
        ]
        if not fitting or any(scope.least(dim) < helper.known_lengths.get(dim, 0) for dim in param.dims):
            return None
        bound[param.name] = scope.choices.pick(fitting).node
    return _call(scope, helper.function, bound, depth)


def _call_new(scope: Scope, inner: Scope, bound: Bound, depth: int) -> t.Call:
    program = scope.program
    before = program.costly_left, program.calls
    body = _body(inner)
    body += close_function(inner)
    if inner.function.kind == "vectorize" and not inner.function.params:
        inner.new_input(scope.some_type())
    name = _new_name(scope)
    params = _params(scope, inner.function, name)
    params = _with_option(scope, params) if inner.function.kind == "plain" else params
    function = _finish(scope, inner, name, params, body)
    if before == (program.costly_left, program.calls):
        trips = inner.function.most_trips // inner.trips
        program.helpers.append(Helper(function, tuple(inner.function.arrays), inner.known_lengths, trips))
    return _call(scope, function, bound, depth)


def helper_call(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    if not may_call(scope):
        return None
    if scope.choices.chance(0.6) and (again := _call_again(scope, dtype, depth)):
        return again
    if scope.program.operations > scope.policy.size:
        return None
    is_kernel = scope.choices.chance(0.15) and scope.allows(feat.Call.KERNEL)
    inner = _helper_scope(scope, "vectorize" if is_kernel else "plain", dtype)
    return _call_new(scope, inner, {} if is_kernel else _pass_arrays(scope, inner), depth)


def call_on(scope: Scope, array: Array) -> t.Expr:
    """A call of a new helper that is given this array, or a row of it."""
    inner = _helper_scope(scope, "plain", array.dtype)
    return _call_new(scope, inner, _pass_array(scope, inner, array), 0)


def procedure_call(scope: Scope) -> list[t.Stmt] | None:
    """A call of a function that returns nothing, and stores through a view."""
    if not may_call(scope):
        return None
    if scope.choices.chance(0.5) and (again := _call_again(scope, None, 1)):
        return [t.Evaluate(again)]
    array = some_array(scope, writable=True)
    if array is None or not has_element(scope, array):
        return None
    inner = _helper_scope(scope, "plain", None)
    bound = _pass_array(scope, inner, array, is_whole=True)
    return [t.Evaluate(_call_new(scope, inner, bound | _pass_arrays(scope, inner), 1))]


def gufunc_call(scope: Scope) -> list[t.Stmt] | None:
    """A call of a `@guvectorize` kernel, which is passed local arrays for its outputs."""
    if not (may_call(scope) and scope.allows(feat.Array.LOCAL)):
        return None
    inner = _helper_scope(scope, "guvectorize", None)
    inner.new_input(scope.some_type()).unread = True
    bound = _pass_arrays(scope, inner)
    draft = inner.function
    for array in draft.arrays:
        array.writable = False
    body = _body(inner)
    body += close_function(inner)
    (output,) = draft.outputs
    names = {dim: f"d{number}" for number, dim in enumerate(dim for array in draft.arrays for dim in array.dims)}
    cores = tuple(tuple(names[dim] for dim in item.dims) if isinstance(item, Array) else () for item in draft.params)
    name = _new_name(scope)
    params = (*_params(scope, draft, name), t.Param(output.name, ArrayType(output.dtype)))
    function = _finish(scope, inner, name, params, body, t.Layout(cores, ((),)))

    cell = scope.program.names.new("b")
    call = _call(scope, function, bound | {output.name: t.Name(cell)}, 1)
    result = declare(scope, output.dtype, t.Index(t.Name(cell), (t.Literal(0),)))[1]
    return [t.Assign((t.Name(cell),), t.ArrayDisplay((literal(0, output.dtype),))), t.Evaluate(call), result]


def recursive_call(scope: Scope, dtype: DType, depth: int) -> t.Expr | None:
    """A call of a function that counts an argument down: calling itself once, twice, or by way of another."""
    choices = scope.choices
    branches = choices.pick((1, 1, 1, 2))
    deepest = choices.pick((2, 4, 4, 8, 12)) if branches == 1 else 3
    trips = deepest if branches == 1 else 2**deepest
    if scope.function.call_depth or not (may_call(scope) and scope.affords(trips)):
        return None
    inner = _helper_scope(scope, "plain", dtype, trips)
    draft = inner.function
    draft.call_depth = _DEEPEST_CALL
    fuel = inner.new_input(INT64)
    fuel.assignable = False
    inner.new_input(dtype).unread = True
    bound = _pass_arrays(scope, inner)
    body = [
        t.If(t.Compare(("<=",), (fuel.node, t.Literal(0))), (t.Return(expression(inner, dtype, 1)),)),
        *_body(inner),
    ]

    draft.input_room = 0
    name = _new_name(scope)
    partner = _new_name(scope) if choices.chance(0.25) else name
    results = tuple((t.Call(partner, _next_arguments(inner, fuel)), dtype) for _ in range(branches))
    if dtype.is_integer and choices.chance(0.4) and scope.allows(feat.binary(op := choices.pick("+*"), dtype)):
        # Nothing else is left to do, so the last call can become a jump.
        term = expression(inner, dtype, 0) if branches == 1 else results[1][0]
        results = ((t.Binary(op, term, results[0][0]), dtype),)
    elif not choices.chance(0.25):
        # With work left after the call, the caller's variables must outlive it.
        body += [declare(inner, dtype, call)[1] for call, _ in results]
        results = ((operation(inner, dtype, 2), dtype),)
    body += close_function(inner, results)
    function = _finish(scope, inner, name, _params(scope, draft, name), body)
    if partner != name:
        forward = t.Return(t.Call(name, tuple(item.node for item in draft.params)))
        scope.program.functions.append(t.Function(partner, _params(scope, draft, partner), dtype, (forward,)))
    return _call(scope, function, bound | {fuel.name: bounded(scope, deepest)}, depth)


def _next_arguments(inner: Scope, fuel: Scalar) -> tuple[t.Expr, ...]:
    def argument(param: Scalar | Array) -> t.Expr:
        if param is fuel:
            return t.Binary("-", fuel.node, t.Literal(1))
        return param.node if isinstance(param, Array) else expression(inner, param.dtype, 1)

    return tuple(map(argument, inner.function.params))
