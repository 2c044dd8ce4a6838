"""A case on disk: a folder with `kernel.py` and `case.json`. Findings and the corpus share the format."""

from __future__ import annotations

import json
import math
import tokenize
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, ValidationError, convert, to_builtins

from .case import Case, Input, Launch, Operand, Result
from .dtypes import BY_NUMPY_NAME, DType
from .errors import CaseError
from .gpunames import MAX_GROUP_SIZE, SUBGROUP_SIZES
from .printer import print_program
from .reader import read_text

FORMAT = 1
MAX_ELEMENTS = 1 << 26
_MAX_RANK = 32

# For each input, its results, or None if it has none.
Outcomes = tuple[tuple[Result, ...] | None, ...]


@dataclass(frozen=True)
class StoredCase:
    """A case as it is on disk. `math` is the mode in which `expected` holds, or None if it holds in both."""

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


class _Array(Struct):
    dtype: str
    shape: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=_MAX_RANK)]


class _Operand(_Array):
    strides: tuple[Annotated[int, Meta(gt=-(1 << 62), lt=1 << 62)], ...]
    buffer: Annotated[int, Meta(ge=0)]
    offset: int


class _Result(_Array):
    bits: str


class _Input(Struct, omit_defaults=True):
    buffers: list[str]
    arguments: list[_Operand]
    outputs: list[_Operand]
    launch: Launch | None = None
    expected: list[_Result] | None = None
    got: list[_Result] | None = None


class _Versioned(Struct):
    format: int


class _Document(_Versioned, kw_only=True):
    """The content of case.json."""

    entry: str
    math: Literal["libm", "portable"] | None = None
    notes: dict[str, Any] = {}
    inputs: list[_Input]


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
    source, text = read_texts(folder)
    try:
        return loads(text, source)
    except CaseError as error:
        raise CaseError(f"{folder}: {error}") from None


def read_texts(folder: Path) -> tuple[str, str]:
    """Returns the texts of `kernel.py` and `case.json`."""
    try:
        with tokenize.open(folder / "kernel.py") as stream:
            source = stream.read()
        return source, (folder / "case.json").read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CaseError(f"cannot read {error.filename}: {error.strerror}") from None
    except (ValueError, SyntaxError, LookupError) as error:
        raise CaseError(f"{folder}: {error}") from None


def dumps(case: StoredCase) -> str:
    inputs = [
        _Input(
            [buffer.hex(" ", -8) for buffer in given.buffers],
            [_stored_operand(operand) for operand in given.arguments],
            [_stored_operand(operand) for operand in given.outputs],
            given.launch,
            _stored_results(case.expected, number),
            _stored_results(case.got, number),
        )
        for number, given in enumerate(case.inputs)
    ]
    document = {"format": FORMAT, "entry": case.entry, "math": case.math, "notes": case.notes}
    return _layout(document | {"inputs": to_builtins(inputs)}) + "\n"


def loads(text: str, source: str) -> StoredCase:
    """Parses the text of case.json, for the kernel `source`. Raises CaseError, and nothing else, on bad text."""
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CaseError(f"case.json is not JSON: {error}") from None
    try:
        if (version := convert(record, _Versioned).format) != FORMAT:
            raise CaseError(f"case.json has format {version}, and this version of samebits reads format {FORMAT}")
        document = convert(record, _Document)
    except (ValidationError, UnicodeError) as error:
        raise CaseError(f"case.json is not valid: {error}") from None
    inputs = tuple(map(_input, document.inputs))
    expected = tuple(_results(each.expected) for each in document.inputs)
    got = tuple(_results(each.got) for each in document.inputs)
    got = got if any(results is not None for results in got) else ()
    return StoredCase(source, document.entry, inputs, expected, document.math, got, document.notes)


def _layout(value: Any, indent: str = "") -> str:
    """JSON with one operand, launch or result to a line."""
    inner = indent + "  "
    if isinstance(value, dict) and value and "dtype" not in value and "subgroup_size" not in value:
        lines = [f"{inner}{json.dumps(str(key))}: {_layout(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value)


def _stored_operand(operand: Operand) -> _Operand:
    return _Operand(operand.dtype.numpy_name, operand.shape, operand.strides, operand.buffer, operand.offset)


def _stored_results(outcomes: Outcomes, number: int) -> list[_Result] | None:
    results = outcomes[number] if outcomes else None
    return None if results is None else [_stored_result(result) for result in results]


def _stored_result(result: Result) -> _Result:
    size, part = result.dtype.size, result.dtype.part.size
    words = []
    for n in range(len(result.data) // size):
        element = result.data[n * size : (n + 1) * size]
        parts = (element[start : start + part][::-1].hex() for start in range(0, size, part))
        words.append(",".join(parts) if result.written is None or result.written[n] else "-")
    return _Result(result.dtype.numpy_name, result.shape, " ".join(words))


def _bytes(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        raise CaseError(f"case.json has {text[:40]!r} where hexadecimal bytes are needed") from None


def _dtype(array: _Array) -> DType:
    if array.dtype not in BY_NUMPY_NAME:
        raise CaseError(f"case.json has the unknown dtype {array.dtype[:40]!r}")
    if math.prod(filter(None, array.shape)) > MAX_ELEMENTS:
        raise CaseError("case.json has a shape that is too large")
    return BY_NUMPY_NAME[array.dtype]


def _operand(record: _Operand, buffers: tuple[bytes, ...]) -> Operand:
    operand = Operand(_dtype(record), record.shape, record.strides, record.buffer, record.offset)
    if len(operand.strides) != len(operand.shape):
        raise CaseError("case.json has strides that do not fit their shape")
    low, high = operand.span()
    if operand.buffer >= len(buffers) or (operand.size and (low < 0 or high > len(buffers[operand.buffer]))):
        raise CaseError("case.json has an operand that lies outside its buffer")
    return operand


def _input(record: _Input) -> Input:
    buffers = tuple(map(_bytes, record.buffers))
    arguments, outputs = (
        tuple(_operand(item, buffers) for item in items) for items in (record.arguments, record.outputs)
    )
    launch = record.launch
    if launch and not (
        min(launch.groups) >= 0
        and min(launch.size) >= 1
        and math.prod(launch.size) <= MAX_GROUP_SIZE
        and launch.subgroup_size in (None, *SUBGROUP_SIZES)
    ):
        raise CaseError(f"case.json has the impossible launch {launch}")
    return Input(buffers, arguments, outputs, launch)


def _results(records: list[_Result] | None) -> tuple[Result, ...] | None:
    return None if records is None else tuple(map(_result, records))


def _result(record: _Result) -> Result:
    dtype, shape, words = _dtype(record), record.shape, record.bits.split()
    elements = [
        bytes(dtype.size) if word == "-" else b"".join(_bytes(part)[::-1] for part in word.split(",")) for word in words
    ]
    if len(words) != math.prod(shape) or any(len(element) != dtype.size for element in elements):
        raise CaseError(f"case.json has bits that do not fit {dtype} of shape {shape}")
    return Result(dtype, shape, b"".join(elements), bytes(word != "-" for word in words) if "-" in words else None)
