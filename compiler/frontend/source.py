"""Reads and parses one file."""

import ast
import codecs
import io
import tokenize
import warnings
from dataclasses import dataclass
from pathlib import Path

from .. import limits
from ..errors import CompileError, Diagnostic, Location

_LEAVES = frozenset({ast.Name, ast.Constant})


@dataclass(frozen=True, eq=False)
class Source:
    file: str
    text: str
    lines: list[str]
    tree: ast.Module

    def locate(self, node: ast.AST) -> Location:
        number, offset = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        line = self.lines[number - 1]
        if not line.isascii():  # the parser counts UTF-8 bytes
            offset = len(line.encode()[:offset].decode(errors="ignore"))
        return Location(self.file, number, offset + 1, line)


def children(node: ast.AST) -> list[ast.AST]:
    """What `ast.iter_child_nodes` gives, without the contexts and operators, which are half of all nodes."""
    found = []
    for field in () if type(node) in _LEAVES else node._fields:
        value = getattr(node, field, None)
        if type(value) is list:
            found += [item for item in value if getattr(item, "_fields", None) or isinstance(item, ast.stmt)]
        elif getattr(value, "_fields", None):
            found.append(value)
    return found


def descendants(root: ast.AST) -> list[ast.AST]:
    """`root` and its `children` at every depth, in the order of `ast.walk`."""
    nodes = [root]
    for node in nodes:
        nodes += children(node)
    return nodes


def _refuse(location: Location, code: str, message: str) -> CompileError:
    return CompileError([Diagnostic.at(location, code, message)])


def _too_large(file: str) -> CompileError:
    return _refuse(Location(file), "PP901", f"the file is larger than the limit of {limits.SOURCE_BYTES >> 20} MiB")


def read_source(path: Path) -> Source:
    file = str(path)
    try:
        with path.open("rb") as stream:
            data = stream.read(limits.SOURCE_BYTES + 1)
    except OSError as error:
        raise _refuse(Location(file), "PP000", f"cannot read the file: {error.strerror}") from None
    if len(data) > limits.SOURCE_BYTES:
        raise _too_large(file)
    return parse_source(_decode(data, file), file)


def _decode(data: bytes, file: str) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise _refuse(Location(file), "PP000", "the file is saved as UTF-16, which Python cannot read; use UTF-8")
    # Only ASCII can spell an encoding line, and the rest must not stop us from finding one.
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    head = mark + data[:4096].decode("ascii", "ignore").encode()
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")).readline)
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        location = Location(file, data.count(b"\n", 0, error.start) + 1)
        message = f"the file is not {error.encoding} text; save it as UTF-8, or name its encoding on the first line"
        raise _refuse(location, "PP000", message) from None
    except (SyntaxError, LookupError, ValueError) as error:
        raise _refuse(Location(file), "PP000", f"the encoding line is wrong: {error}") from None


def parse_source(text: str, file: str) -> Source:
    if len(text) > limits.SOURCE_BYTES:
        raise _too_large(file)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    if "\0" in text:
        location = Location(file, text.count("\n", 0, text.index("\0")) + 1)
        raise _refuse(location, "PP000", "the file holds a NUL byte, so it is not Python text")
    try:
        with warnings.catch_warnings(action="ignore"):
            # The name must not be a real file's, or the parser reads that file to place its errors.
            return Source(file, text, lines, ast.parse(text, "<kernel>"))
    except SyntaxError as error:
        number = min(max(error.lineno or 1, 1), len(lines))
        location = Location(file, number, max(error.offset or 1, 1), lines[number - 1])
        raise _refuse(location, "PP901" if "too many" in error.msg else "PP000", error.msg) from None
    except ValueError as error:
        raise _refuse(Location(file), "PP000", f"the file is not Python text: {error}") from None
    except (RecursionError, MemoryError):
        message = (
            f"the nesting is past the limits: {limits.EXPRESSION_DEPTH} in an expression, {limits.STATEMENT_DEPTH}"
        )
        raise _refuse(Location(file), "PP901", f"{message} in statements") from None
