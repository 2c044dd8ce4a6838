"""Reads a function's decorator, parameters and body."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import replace

from .. import tree as t
from ..dtypes import ArrayType, DType
from ..errors import KernelError
from ..gpunames import GPU_MODULE
from .bodies import BodyReader
from .modules import Definition, Member
from .scopes import Scope
from .subset import excerpt

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_CORE = rf"\((?:{_NAME}(?:,{_NAME})*)?\)"
_LAYOUT = re.compile(rf"({_CORE}(?:,{_CORE})*)->({_CORE}(?:,{_CORE})*)")


def read_function(node: ast.FunctionDef, name: str, scope: Scope, refer: Callable[[Definition], str]) -> t.Function:
    kind, layout = _decorator(node, scope)
    params = _params(node.args, BodyReader(scope, refer))
    returns = _returns(node, scope)
    body = BodyReader(replace(scope, local_names=local_names(node)), refer).block(node.body)
    return t.Function(name, params, returns, body, kind, layout, file=scope.module.source.file, line=node.lineno)


def local_names(function: ast.FunctionDef) -> frozenset[str]:
    return frozenset(
        node.arg if isinstance(node, ast.arg) else node.id
        for node in ast.walk(function)
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    )


def parse_layout(text: str) -> t.Layout:
    found = _LAYOUT.fullmatch("".join(text.split()))
    if not found:
        raise KernelError("PP301", f"{text!r} is not a layout signature")
    inputs, outputs = (
        tuple(tuple(re.findall(_NAME, core)) for core in re.findall(_CORE, side)) for side in found.groups()
    )
    return t.Layout(inputs, outputs)


def _params(args: ast.arguments, reader: BodyReader) -> tuple[t.Param, ...]:
    if args.vararg or args.kwarg:
        raise KernelError("PP022" if args.vararg else "PP023", "a function cannot take any number of arguments")
    positional = args.posonlyargs + args.args
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults + args.kw_defaults
    params = []
    for arg, default in zip(positional + args.kwonlyargs, defaults, strict=True):
        if arg.annotation is None:
            raise KernelError("PP020", f"the parameter {arg.arg} has no annotation")
        kind = "positional" if arg in args.posonlyargs else "keyword" if arg in args.kwonlyargs else "either"
        params.append(t.Param(arg.arg, reader.scope.annotation(arg.annotation), default and reader.expr(default), kind))
    return tuple(params)


def _returns(node: ast.FunctionDef, scope: Scope) -> DType | None:
    if node.returns is None:
        raise KernelError("PP021", f"{node.name} has no return annotation")
    if isinstance(node.returns, ast.Constant) and node.returns.value in (None, "None"):
        return None
    returns = scope.annotation(node.returns)
    if isinstance(returns, ArrayType):
        raise KernelError("PP900", "a function returns a scalar or None")
    return returns


def _decorator(node: ast.FunctionDef, scope: Scope) -> tuple[t.Kind, t.Layout | None]:
    if not node.decorator_list:
        return "plain", None
    decorator, *others = node.decorator_list
    call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
    found = scope.entity(call.func)
    if found == Member(GPU_MODULE, "kernel") and not others and call is not decorator:
        return "workgroup", None
    name = found.name if isinstance(found, Member) and found.module in ("postpyc", "postpyc.ufunc") else ""
    if name == "vectorize" and not others:
        return "vectorize", None
    given = call.args[:2] + [keyword.value for keyword in call.keywords if keyword.arg != "target"]
    texts = [arg.value for arg in given if isinstance(arg, ast.Constant) and isinstance(arg.value, str)]
    if name == "guvectorize" and texts and not others:
        return "guvectorize", parse_layout(texts[0 if len(call.args) < 2 else len(texts) - 1])
    raise KernelError("PP301", f"a kernel cannot be decorated with @{excerpt((others or [decorator])[0])}")
