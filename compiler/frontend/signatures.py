"""A function's parameters, result and decorator, and the matching of a call's arguments to them."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from .. import limits
from ..ir.dtypes import Dtype
from ..ir.exports import Core, Layout, StaticExtent, static_extents
from .names import Annotations, is_none
from .refusal import AlreadyReported, Refusal, unsupported
from .structure import parameters_of
from .symbols import GPU_KERNEL, ArrayType, Builtin, Constant

T = TypeVar("T")

_CORE = r"\((?:[A-Za-z_]\w*(?:,[A-Za-z_]\w*)*)?\)"
_LAYOUT = re.compile(rf"{_CORE}(?:,{_CORE})*->{_CORE}(?:,{_CORE})*", re.ASCII)
# Numba's options that change nothing in a kernel's meaning.
_HARMLESS_OPTIONS = ("nopython", "cache")
_LAYOUT_KEYWORDS = ("signature", "layout", "sig")
RESULT = "return"  # no parameter can have this name


class Formal(NamedTuple):
    name: str
    type: Dtype | ArrayType
    default: Constant | None = None
    by_position: bool = True
    by_keyword: bool = True


class Signature(NamedTuple):
    formals: tuple[Formal, ...]
    result: Dtype | None
    layout: Layout | None
    is_sound: bool = True  # if not, it holds what could be read, which serves only to check the body
    unknown: tuple[str, ...] = ()  # the parameters that have no type, and RESULT if the result has none
    is_workgroup: bool = False  # it is a `@gpu.kernel`

    @property
    def static_extents(self) -> list[StaticExtent]:
        shapes = [formal.type.shape if isinstance(formal.type, ArrayType) else None for formal in self.formals]
        return list(static_extents(shapes, self.layout))


def read_signature(
    node: ast.FunctionDef, annotations: Annotations, constant: Callable[[ast.expr, Dtype], Constant]
) -> Signature:
    """Read a function's signature. An error is reported, and marks the signature as unsound."""
    unit = annotations.scope.unit
    failed: list[ast.AST] = [each for each in (node.args.vararg, node.args.kwarg) if each]

    def attempt(where: ast.AST, step: Callable[[], T]) -> T | None:
        try:
            return step()
        except Refusal as refusal:
            unit.report(refusal, where)
        except AlreadyReported:
            pass
        failed.append(where)
        return None

    def formal(parameter: ast.arg) -> Formal:
        if parameter.annotation is None:
            raise Refusal("PP020", f"parameter `{parameter.arg}` has no type annotation")
        if parameter is not first_named[parameter.arg]:
            raise Refusal("PP000", f"two parameters are named `{parameter.arg}`")
        type_, default = annotations.type_of(parameter.annotation), defaults.get(parameter)
        if default and not isinstance(type_, Dtype):
            raise unsupported(default, "a default for an array")
        value = constant(default, type_) if default and isinstance(type_, Dtype) else None
        return Formal(parameter.arg, type_, value, parameter not in keyword_only, parameter not in positional_only)

    arguments = node.args
    parameters = parameters_of(arguments)
    first_named = {parameter.arg: parameter for parameter in reversed(parameters)}
    positional_only, keyword_only = set(arguments.posonlyargs), set(arguments.kwonlyargs)
    defaults: dict[ast.arg, ast.expr | None] = {
        **dict(zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False)),
        **dict(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)),
    }
    formals = tuple(filter(None, [attempt(each, lambda each=each: formal(each)) for each in parameters]))
    result = attempt(node, lambda: _result(node, annotations))
    unknown = tuple(each.arg if isinstance(each, ast.arg) else RESULT for each in failed)
    decorator = attempt(node, lambda: _decorator(node, annotations))
    # A name that is given twice has neither type.
    signature = Signature(tuple(each for each in formals if each.name not in unknown), result, None)
    if decorator == "workgroup":
        signature = signature._replace(is_workgroup=True)
        attempt(node, lambda: _require_no_result(node, result))
    elif decorator and not failed:
        signature = attempt(node.decorator_list[0], lambda: _decorate(formals, result, decorator)) or signature
    return signature._replace(is_sound=not failed, unknown=unknown)


def _result(node: ast.FunctionDef, annotations: Annotations) -> Dtype | None:
    if getattr(node, "type_params", None):
        raise unsupported(node, "a generic function")
    returns = node.returns
    if returns is None:
        raise AlreadyReported
    if is_none(returns) or (isinstance(returns, ast.Constant) and returns.value == "None"):
        return None
    result = annotations.type_of(returns)
    if isinstance(result, ArrayType):
        raise unsupported(returns, "returning an array")
    return result


def _require_no_result(node: ast.FunctionDef, result: Dtype | None) -> None:
    if result:
        raise Refusal("PP301", "a `@gpu.kernel` returns None, and stores its results to arrays", node.returns)


def _decorator(function: ast.FunctionDef, annotations: Annotations) -> Layout | str | None:
    """The layout of a `@guvectorize`, or "vectorize", or "workgroup"."""
    if not function.decorator_list:
        return None
    node, *others = function.decorator_list
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    symbol = annotations.scope.lookup(call.func)
    if symbol not in (Builtin("vectorize"), Builtin("guvectorize"), GPU_KERNEL):
        raise unsupported(node, "this decorator")
    if others:
        raise unsupported(others[0], "a second decorator")
    if symbol == GPU_KERNEL:
        if call is node:
            raise Refusal("PP301", "write `@gpu.kernel` with no parentheses: sizes are given at the launch", node)
        return "workgroup"
    args = list(call.args)
    for keyword in call.keywords:
        value = keyword.value.value if isinstance(keyword.value, ast.Constant) else None
        if keyword.arg in _LAYOUT_KEYWORDS and symbol == Builtin("guvectorize"):
            args.append(keyword.value)
        elif keyword.arg not in _HARMLESS_OPTIONS and (keyword.arg, value) not in (
            ("target", "cpu"),
            ("fastmath", False),
        ):
            raise unsupported(keyword, f"this value of the option `{keyword.arg}`")
    match symbol, args:
        case Builtin("vectorize"), [] | [ast.List() | ast.Tuple() | ast.Name() | ast.Constant(value=str())]:
            return "vectorize"
        case Builtin("guvectorize"), [ast.Constant(value=str(text)) as at] | [_, ast.Constant(value=str(text)) as at]:
            return _parse_layout(text, at)
    forms = '`@vectorize`, `@vectorize([…])`, `@guvectorize("layout")` or `@guvectorize([…], "layout")`'
    raise Refusal("PP301", f"expected {forms}", node)


def _parse_layout(text: str, node: ast.expr) -> Layout:
    text = re.sub(r"\s*([(),]|->)\s*", r"\1", " ".join(text.split()))
    if not _LAYOUT.fullmatch(text):
        raise Refusal("PP301", 'this is not a layout signature such as "(m,k),(k,n)->(m,n)"', node)
    sides = [re.findall(r"\((.*?)\)", side) for side in text.split("->")]
    return Layout(*(tuple(tuple(filter(None, core.split(","))) for core in side) for side in sides))


def _decorate(formals: tuple[Formal, ...], result: Dtype | None, decorator: Layout | str) -> Signature:
    if isinstance(decorator, Layout):
        layout = decorator
        if result:
            raise Refusal("PP301", "a `@guvectorize` kernel returns None, and stores to its last parameters")
        if len(layout.cores) != len(formals):
            raise Refusal("PP301", f"the layout has {len(layout.cores)} operands, the function {len(formals)}")
        formals = tuple(
            _with_core(formal, core, is_output=index >= len(layout.inputs))
            for index, (formal, core) in enumerate(zip(formals, layout.cores, strict=True))
        )
    elif not result or not formals or any(isinstance(formal.type, ArrayType) for formal in formals):
        raise Refusal("PP301", "a `@vectorize` kernel takes one or more scalars, and returns one")
    else:
        layout = Layout(((),) * len(formals), ((),))
    if len(layout.cores) > limits.UFUNC_OPERANDS:
        raise Refusal("PP901", f"a ufunc has at most {limits.UFUNC_OPERANDS} operands")
    signature = Signature(formals, result, layout)
    sizes: dict[str | None, int] = {}
    for _, _, size, name in signature.static_extents:
        if sizes.setdefault(name, size) != size:
            raise Refusal("PP301", f"the dimension `{name}` is {sizes[name]} in one `Shape`, and {size} in another")
    return signature


def _with_core(formal: Formal, core: Core, is_output: bool) -> Formal:
    if isinstance(formal.type, Dtype):
        if core or is_output:
            raise Refusal("PP301", f"`{formal.name}` is an output or has core dimensions, so must be an `Array`")
        return formal
    if len(core) > limits.RANK:
        raise Refusal("PP901", f"the rank of `{formal.name}` is past the limit of {limits.RANK}")
    by_layout = (None,) * len(core) if core else (1,)
    shape = formal.type.shape or by_layout
    if len(shape) != len(by_layout):
        raise Refusal("PP301", f"`{formal.name}` has rank {len(shape)}, but the layout gives it {len(by_layout)}")
    if not core and shape[0] not in (None, 1):
        raise Refusal("PP301", f"`{formal.name}` has {shape[0]} elements, but its core `()` gives it 1")
    return formal._replace(type=ArrayType(formal.type.dtype, shape))


def match_arguments(name: str, formals: Sequence[Formal], call: ast.Call) -> list[tuple[Formal, ast.expr]]:
    """Each argument with its parameter, in evaluation order. The other parameters all have defaults."""
    positional = [formal for formal in formals if formal.by_position]
    if len(call.args) > len(positional):
        raise Refusal("PP108", f"`{name}` takes {len(positional)} arguments by position, not {len(call.args)}", call)
    given = {formal.name: (formal, arg) for formal, arg in zip(positional, call.args, strict=False)}
    by_name = {formal.name: formal for formal in formals if formal.by_keyword}
    for keyword in call.keywords:
        if keyword.arg is None or keyword.arg not in by_name:
            raise Refusal("PP108", f"`{name}` takes no keyword `{keyword.arg}`", keyword)
        if keyword.arg in given:
            raise Refusal("PP108", f"`{keyword.arg}` is given twice", keyword)
        given[keyword.arg] = (by_name[keyword.arg], keyword.value)
    if absent := [formal.name for formal in formals if formal.name not in given and not formal.default]:
        raise Refusal("PP108", f"the call of `{name}` lacks `{'`, `'.join(absent)}`", call)
    return list(given.values())
