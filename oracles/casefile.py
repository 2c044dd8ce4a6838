"""A case on disk: a folder with `kernel.py` and `case.json`. Findings and the corpus share the format."""

from __future__ import annotations

import json
import math
import tokenize
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from .case import Case, Input, Operand, Result
from .dtypes import BY_NUMPY_NAME, DType
from .errors import CaseError
from .printer import print_program
from .reader import read_text

FORMAT = 1
MAX_ELEMENTS = 1 << 26
_MAX_RANK = 32

T = TypeVar("T")
# For each input, its results, or None if it has none.
Outcomes = tuple[tuple[Result, ...] | None, ...]


@dataclass(frozen=True)
class StoredCase:
    """`math` is the mode in which `expected` holds, or None if it holds in both."""

    source: str
    entry: str
    inputs: tuple[Input, ...]
    expected: Outcomes
    math: str | None = None
    got: Outcomes = ()
    notes: dict[str, Any] = field(default_factory=dict)

    def case(self) -> Case:
        unit = read_text(self.source)
        if self.entry not in unit.exports:
            raise CaseError(f"kernel.py does not export {self.entry}")
        return Case(unit.program, unit.exports[self.entry], self.inputs)


def stored(
    case: Case,
    expected: Sequence[tuple[Result, ...] | None],
    math: str | None = None,
    got: Sequence[tuple[Result, ...] | None] = (),
    notes: Mapping[str, Any] | None = None,
) -> StoredCase:
    source = print_program(case.program)
    return StoredCase(source, case.entry, case.inputs, tuple(expected), math, tuple(got), dict(notes or {}))


def write_case(folder: Path, case: StoredCase) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.py").write_text(case.source, encoding="utf-8")
    (folder / "case.json").write_text(dumps(case), encoding="utf-8")


def read_case(folder: Path) -> StoredCase:
    try:
        with tokenize.open(folder / "kernel.py") as stream:
            source = stream.read()
        return loads((folder / "case.json").read_text(encoding="utf-8-sig"), source)
    except OSError as error:
        raise CaseError(f"cannot read {error.filename}: {error.strerror}") from None
    except (ValueError, SyntaxError, LookupError) as error:
        raise CaseError(f"{folder}: {error}") from None


def dumps(case: StoredCase) -> str:
    inputs = []
    for number, given in enumerate(case.inputs):
        record: dict[str, Any] = {
            "buffers": [buffer.hex(" ", -8) for buffer in given.buffers],
            "arguments": [_operand_json(operand) for operand in given.arguments],
            "outputs": [_operand_json(operand) for operand in given.outputs],
        }
        for key, outcomes in (("expected", case.expected), ("got", case.got)):
            if outcomes and (results := outcomes[number]) is not None:
                record[key] = [_result_json(result) for result in results]
        inputs.append(record)
    return (
        _layout({"format": FORMAT, "entry": case.entry, "math": case.math, "notes": case.notes, "inputs": inputs})
        + "\n"
    )


def loads(text: str, source: str) -> StoredCase:
    """Raises CaseError, and nothing else, whatever the text."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CaseError(f"case.json is not JSON: {error}") from None
    if (version := _field(document, "format", int)) != FORMAT:
        raise CaseError(f"case.json has format {version}, and this version of samebits reads format {FORMAT}")
    if document.get("math") not in (None, "libm", "portable"):
        raise CaseError('"math" must be "libm", "portable" or null')
    records = _list(document, "inputs", dict)
    expected, got = (tuple(_results(record, key) for record in records) for key in ("expected", "got"))
    return StoredCase(
        source,
        _field(document, "entry", str),
        tuple(map(_input, records)),
        expected,
        document.get("math"),
        got if any(results is not None for results in got) else (),
        _field(document, "notes", dict) if "notes" in document else {},
    )


def _layout(value: Any, indent: str = "") -> str:
    """JSON with one operand or result to a line."""
    inner = indent + "  "
    if isinstance(value, dict) and value and "dtype" not in value:
        lines = [f"{inner}{json.dumps(str(key))}: {_layout(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value)


def _operand_json(operand: Operand) -> dict[str, Any]:
    place = {"strides": operand.strides, "buffer": operand.buffer, "offset": operand.offset}
    return {"dtype": operand.dtype.numpy_name, "shape": operand.shape, **place}


def _result_json(result: Result) -> dict[str, Any]:
    size, part = result.dtype.size, result.dtype.part.size
    words = []
    for n in range(len(result.data) // size):
        element = result.data[n * size : (n + 1) * size]
        parts = (element[start : start + part][::-1].hex() for start in range(0, size, part))
        words.append(",".join(parts) if result.written is None or result.written[n] else "-")
    return {"dtype": result.dtype.numpy_name, "shape": result.shape, "bits": " ".join(words)}


def _field(record: Any, key: str, kind: type[T]) -> T:
    value = record.get(key) if isinstance(record, dict) else None
    if type(value) is not kind:
        raise CaseError(f'case.json needs "{key}" to be of type {kind.__name__}')
    return cast(T, value)


def _list(record: Any, key: str, kind: type[T]) -> list[T]:
    return [_field({key: item}, key, kind) for item in _field(record, key, list)]


def _bytes(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        raise CaseError(f"case.json has {text[:40]!r} where hexadecimal bytes are needed") from None


def _form(record: dict[str, Any]) -> tuple[DType, tuple[int, ...]]:
    name, shape = _field(record, "dtype", str), tuple(_list(record, "shape", int))
    if name not in BY_NUMPY_NAME:
        raise CaseError(f"case.json has the unknown dtype {name[:40]!r}")
    if len(shape) > _MAX_RANK or min(shape, default=0) < 0 or math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise CaseError("case.json has a shape that is negative or too large")
    return BY_NUMPY_NAME[name], shape


def _operand(record: dict[str, Any], buffers: tuple[bytes, ...]) -> Operand:
    strides = tuple(_list(record, "strides", int))
    operand = Operand(*_form(record), strides, _field(record, "buffer", int), _field(record, "offset", int))
    if len(strides) != len(operand.shape) or any(abs(stride) >= 1 << 62 for stride in strides):
        raise CaseError("case.json has strides that do not fit their shape")
    low, high = operand.span()
    if not 0 <= operand.buffer < len(buffers) or (operand.size and (low < 0 or high > len(buffers[operand.buffer]))):
        raise CaseError("case.json has an operand that lies outside its buffer")
    return operand


def _input(record: dict[str, Any]) -> Input:
    buffers = tuple(map(_bytes, _list(record, "buffers", str)))
    arguments, outputs = (
        tuple(_operand(item, buffers) for item in _list(record, key, dict)) for key in ("arguments", "outputs")
    )
    return Input(buffers, arguments, outputs)


def _results(record: dict[str, Any], key: str) -> tuple[Result, ...] | None:
    return None if record.get(key) is None else tuple(map(_result, _list(record, key, dict)))


def _result(record: dict[str, Any]) -> Result:
    dtype, shape = _form(record)
    words = _field(record, "bits", str).split()
    elements = [
        bytes(dtype.size) if word == "-" else b"".join(_bytes(part)[::-1] for part in word.split(",")) for word in words
    ]
    if len(words) != math.prod(shape) or any(len(element) != dtype.size for element in elements):
        raise CaseError(f"case.json has bits that do not fit {dtype} of shape {shape}")
    return Result(dtype, shape, b"".join(elements), bytes(word != "-" for word in words) if "-" in words else None)
