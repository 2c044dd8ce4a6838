"""Reads Pythran's export comments, such as `# pythran export f(float64[:, :], int list)`, without Pythran."""

from __future__ import annotations

import contextlib
import io
import re
import tokenize
from collections import deque

import numpy as np

from .specs import Array, Choice, Constant, Container, Scalar, Signature, Spec, UnknownType, alternatives
from .subjects import Source

_START = re.compile(r"#\s*pythran\s+(export\b.*)")
_TOKEN = re.compile(r"\w+|::|\S")
_PLAIN = {"bool": bool, "int": int, "float": float, "complex": complex, "str": str}


def export_lines(source: Source) -> list[str]:
    """Returns each export of a module on one line, from its comments and from a `.pythran` file beside it."""
    lines: list[str] = []
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(source.read()).readline):
            if token.type != tokenize.COMMENT:
                continue
            if match := _START.match(token.string):
                lines.append(match[1].strip())
            elif lines and (lines[-1].count("(") > lines[-1].count(")") or lines[-1].endswith(",")):
                lines[-1] += " " + token.string.lstrip("#").strip()
    if source.path and (beside := source.path.with_suffix(".pythran")).is_file():
        text = re.sub(r"#.*", "", beside.read_text("utf-8-sig"))
        lines += [" ".join(f"export {item}".split()) for item in re.split(r"\bexport\b", text)[1:]]
    return lines


def exported_signatures(source: Source) -> dict[str, list[Signature]]:
    """Returns the signatures of each exported function. One with a type that no value can be made for is left out."""
    found: dict[str, list[Signature]] = {}
    for line in export_lines(source):
        tokens = deque(_TOKEN.findall(line)[1:])
        with contextlib.suppress(UnknownType, IndexError):
            while len(tokens) > 1 and tokens[1] == "(":
                signatures = found.setdefault(tokens.popleft(), [])
                signatures += alternatives(_listed(tokens))
                _took(tokens, ",")
    return found


def exported_parameters(source: Source, name: str) -> list[str]:
    """Returns the text between the brackets of each export of one function, such as "float64[:, :], int list"."""
    found = []
    for line in export_lines(source):
        text = "," + line.removeprefix("export")
        while start := re.match(r"\s*,\s*(\w+)\s*(\(?)", text):
            ends = (n for n in range(start.end(), len(text) + 1) if text.count("(", 0, n) == text.count(")", 0, n))
            end = next(ends, len(text))
            found += [text[start.end() : end - 1]] * (start.groups() == (name, "("))
            text = text[end:]
    return found


def _took(tokens: deque[str], wanted: str) -> bool:
    return bool(tokens) and tokens[0] == wanted and bool(tokens.popleft())


def _listed(tokens: deque[str]) -> Signature:
    tokens.popleft()
    specs = []
    while not _took(tokens, ")"):
        options = [_type(tokens)]
        while _took(tokens, "or"):
            options.append(_type(tokens))
        specs.append(options[0] if len(options) == 1 else Choice(tuple(options)))
        _took(tokens, "?")
        _took(tokens, ",")
    return tuple(specs)


def _type(tokens: deque[str]) -> Spec:
    spec = Container(tuple, _listed(tokens)) if tokens[0] == "(" else _named(tokens.popleft())
    while True:
        if _took(tokens, "["):
            spec = _array(spec, tokens)
        elif _took(tokens, "list"):
            spec = Container(list, (spec,))
        elif _took(tokens, "set"):
            spec = Container(set, (spec,))
        elif _took(tokens, ":"):
            spec = Container(dict, (spec, _type(tokens)))
            _took(tokens, "dict")
        elif isinstance(spec, Array) and _took(tokens, "order"):
            _, order, _ = (tokens.popleft() for _ in range(3))
            spec = Array(spec.dtype, spec.shape, order == "F")
        else:
            return spec


def _named(name: str) -> Spec:
    if name == "None":
        return Constant(None)
    if name not in _PLAIN and name not in np.sctypeDict:
        raise UnknownType
    return Scalar(_PLAIN.get(name) or np.dtype(name).type)


def _array(element: Spec, tokens: deque[str]) -> Array:
    inside = ""
    while not _took(tokens, "]"):
        inside += tokens.popleft()
    shape = tuple(int(extent) if extent.isdecimal() else "" for extent in inside.split(","))
    if isinstance(element, Array):
        return Array(element.dtype, (*(element.shape or ()), *shape))
    if not isinstance(element, Scalar):
        raise UnknownType
    return Array(np.dtype(element.type), shape)
