"""The public C ABI, as legal IR. It is what `native/wrapper.py` gives the backends that have a C compiler.

Each export gets a function that takes C's arguments apart and calls the entry point. In a debug build a failed check
returns a status up the calls, and that function hands it to the error handler.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...errors import FAILURE_EXCEPTIONS
from ...ir.builder import Builder, Fill
from ...ir.dtypes import COMPLEX64
from ...ir.exports import Export, Parameter
from ...ir.nodes import Failure, Function, Module
from ...ir.types import BOOL, F32, F64, I32, I64, PTR, U8, U32, U64, Const, Operand, Type, const, zero
from ...passes.statuses import failing_functions, return_statuses
from ...passes.widen import WIDER
from ..native.entries import abi_parts, call_entry, loop_entry
from ..native.spelling import FAILURE_KINDS, mangle
from ..native.wrapper import PACKED_BYTES, PYTHON_HANDLER_SYMBOL, SET_HANDLER_SYMBOL, packed_symbol
from .assembly import slot_label
from .elf import Interface
from .intrinsics import CALL_POINTER, AddressOf, CallC, Text
from .platforms import Platform

_HANDLER = "postc_handler"
_REPORT, _ABORT = "postc.report", "postc.abort"
_EXCEPTIONS = [f"PyExc_{exception.__name__}" for exception in FAILURE_EXCEPTIONS.values()]
# Weak, so that plain C programs link too.
_PYTHON = frozenset({"PyGILState_Ensure", "PyGILState_Release", "PyErr_SetString", *_EXCEPTIONS})
_STANDARD_ERROR = const(I32, 2)
# The fields of `__pp_array`, and its size. NumPy's own array has its data, shape and strides in the same places.
_DATA, _SHAPE, _STRIDES, _OFFSET_BYTES, _ARRAY_BYTES = 0, 16, 24, 32, 40


class _Build(NamedTuple):
    module: Module  # with statuses in place of `fail`
    failing: set[str]
    platform: Platform
    debug: bool


def add_exports(module: Module, platform: Platform, debug: bool) -> tuple[Module, Interface]:
    """The legal module with its public functions and with no `fail`, and what the linker must know of it."""
    # A status is where its failure starts in `records`: a byte for the kind, and then the message.
    records = bytearray(1)
    statuses: dict[Failure, int] = {}

    def status_of(_: Builder, failure: Failure) -> Const:
        if failure not in statuses:
            statuses[failure] = len(records)
            records.extend(bytes([FAILURE_KINDS[failure.kind]]) + _c_string(failure.message))
        return const(U32, statuses[failure])

    build = _Build(return_statuses(module, status_of), failing_functions(module), platform, debug)
    public = {each.symbol: _call_wrapper(each, build) for each in module.callable_exports}
    public |= {each.loop_symbol: _loop_wrapper(each, build) for each in module.exports if each.layout}
    for export in (each for each in module.callable_exports if not each.layout):
        public[packed_symbol(export)] = _packed_wrapper(export, public[export.symbol], platform)
    if debug:
        public |= {SET_HANDLER_SYMBOL: _set_handler(), PYTHON_HANDLER_SYMBOL: _raise_in_python()}
    added = [*public.values(), *([_report(bytes(records))] if build.failing else [])]
    if build.failing or any(each.static_extents for each in module.exports):
        added.append(_abort())
    functions = {**build.module.functions, **{each.name: each for each in added}}
    labels = {symbol: mangle(function.name) for symbol, function in public.items()}
    return replace(module, functions=functions), Interface(platform, labels, [_HANDLER] * debug, _PYTHON)


def _function(name: str, params: Sequence[Type], body: Fill) -> Function:
    """A function made by `body(builder, *params)`, which returns its results."""
    builder = Builder()
    region = builder.region(params, lambda *values: body(builder, *values), "return")
    return Function(name, region, tuple(each.type for each in region.ops[-1].args), exported=True)


def _c_string(text: str) -> bytes:
    return text.encode(errors="replace").replace(b"\0", b" ") + b"\0"


def _call_c(builder: Builder, name: str, result: Type, *args: Operand) -> Operand:
    return builder.op("intrinsic", result, *args, attr=CallC(name))


def _address(builder: Builder, of: AddressOf | Text) -> Operand:
    return builder.op("intrinsic", PTR, attr=of)


def _field(builder: Builder, type_: Type, address: Operand, offset: int) -> Operand:
    return builder.load(type_, builder.offset(address, const(I64, offset)))


def _call_entry(builder: Builder, name: str, args: Sequence[Operand], build: _Build) -> Sequence[Operand]:
    """Call an entry point and return its results, which are 0 if it has failed."""
    results = builder.call(name, args, build.module.functions[name].results)
    if name not in build.failing:
        return results
    builder.if_(builder.binary("ne", results[-1], 0), lambda: builder.call(_REPORT, results[-1:], ()))
    return results[:-1]


def _require_extents(builder: Builder, export: Export, extent_of: Callable[..., Operand], build: _Build) -> None:
    """Abort unless the static extents hold. In a debug build the core function checks them itself."""
    for extent in () if build.debug else export.static_extents:
        problem = Text(_c_string(extent.problem(export.name, export.parameters[extent.position].name)))
        builder.if_(
            builder.binary("ne", extent_of(extent), extent.size),
            lambda problem=problem: builder.call(_ABORT, [_address(builder, problem)], ()),
        )


def _loop_wrapper(export: Export, build: _Build) -> Function:
    """Kernels raise nothing, so a loop hides the floating-point flags that it set: NumPy would make them warnings."""
    assert export.layout
    names, reported = export.layout.dimensions, const(I32, build.platform.reported_exceptions)

    def body(builder: Builder, args: Operand, dimensions: Operand, steps: Operand) -> None:
        _require_extents(
            builder,
            export,
            lambda extent: _field(builder, I64, dimensions, 8 + 8 * names.index(extent.dimension)),
            build,
        )
        before = _call_c(builder, "fetestexcept", I32, reported)
        _call_entry(builder, loop_entry(export), (args, dimensions, steps), build)
        raised = builder.binary("xor", _call_c(builder, "fetestexcept", I32, reported), before)
        builder.if_(
            builder.binary("ne", raised, 0), lambda: builder.effect("intrinsic", raised, attr=CallC("feclearexcept"))
        )

    return _function(f"{export.name}.public-loop", (PTR, PTR, PTR), body)


def _call_wrapper(export: Export, build: _Build) -> Function:
    types, positions = _c_parameters(export.parameters, build.platform)

    def body(builder: Builder, *params: Operand) -> Sequence[Operand]:
        given = [[params[position] for position in each] for each in positions]
        args = [_unpack(builder, *pair) for pair in zip(export.parameters, given, strict=True)]
        _require_extents(builder, export, lambda extent: args[extent.position][1 + extent.axis], build)
        results = _call_entry(builder, call_entry(export), [arg for each in args for arg in each], build)
        return [_pack(builder, results)] if export.result is COMPLEX64 and build.platform.packs_complex64 else results

    return _function(f"{export.name}.public", types, body)


def _packed_wrapper(export: Export, public: Function, platform: Platform) -> Function:
    types, positions = _c_parameters(export.parameters, platform)

    def view(builder: Builder, numpy_array: Operand) -> Operand:
        array = builder.op("alloc", PTR, attr=_ARRAY_BYTES)
        for offset in (_DATA, _SHAPE, _STRIDES, _OFFSET_BYTES):
            field = zero(I64) if offset == _OFFSET_BYTES else _field(builder, PTR, numpy_array, offset)
            builder.store(builder.offset(array, const(I64, offset)), field)
        return array

    def body(builder: Builder, packed: Operand) -> Sequence[Operand]:
        args: list[Operand] = [zero(type_) for type_ in types]
        for index, (parameter, places) in enumerate(zip(export.parameters, positions, strict=True)):
            for part, place in enumerate(places):
                word = _field(builder, types[place], packed, PACKED_BYTES * index + part * types[place].size)
                args[place] = view(builder, word) if parameter.shape else word
        return builder.call(public.name, args, public.results)

    return _function(f"{export.name}.packed", (PTR,), body)


def _c_parameters(parameters: Sequence[Parameter], platform: Platform) -> tuple[list[Type], list[list[int]]]:
    """IR parameters that lie where C puts these, and the positions among them of each one's words.

    Selection gives each IR parameter the next register of its bank, and then the next 8 bytes of the stack. C does the
    same, but never splits a complex between the two. So those that C puts in registers come first, then one for each
    register that it skips, and then those on the stack.
    """
    free = {False: platform.general_arguments, True: platform.float_arguments}
    in_registers: list[tuple[int, Type]] = []
    on_stack: list[tuple[int, Type]] = []
    skipped = 0
    for index, parameter in enumerate(parameters):
        parts = [PTR] if parameter.shape else [WIDER.get(each, each) for each in abi_parts(parameter.dtype)]
        in_memory = [F64] if parts == [F32, F32] else [U32] if parts == [BOOL] else parts
        words = parts if parts == [F32, F32] and not platform.packs_complex64 else in_memory
        is_float = words[0].is_float
        if len(words) <= free[is_float]:
            free[is_float] -= len(words)
            in_registers += [(index, word) for word in words]
        else:
            on_stack += [(index, word) for word in in_memory]
            if is_float and not platform.backfills:
                skipped, free[True] = skipped + free[True], 0
    padding = [(-1, F64)] * (skipped + free[True] if on_stack else 0)
    words = [*in_registers, *padding, *on_stack]
    positions: list[list[int]] = [[] for _ in range(len(parameters) + 1)]
    for position, (index, _) in enumerate(words):
        positions[index].append(position)
    return [type_ for _, type_ in words], positions[:-1]


def _unpack(builder: Builder, parameter: Parameter, words: Sequence[Operand]) -> Sequence[Operand]:
    """The entry point's arguments for one parameter. C leaves unspecified the bits above those of a type."""
    word = words[0]
    if parameter.shape:
        first = builder.offset(_field(builder, PTR, word, _DATA), _field(builder, I64, word, _OFFSET_BYTES))
        vectors = [_field(builder, PTR, word, offset) for offset in (_SHAPE, _STRIDES)]
        return [
            first,
            *(_field(builder, I64, each, 8 * axis) for each in vectors for axis in range(len(parameter.shape))),
        ]
    parts = abi_parts(parameter.dtype)
    if len(words) < len(parts):
        bits = builder.op("bitcast", U64, word)
        halves = (bits, builder.binary("shr", bits, 32))
        return [builder.op("bitcast", F32, builder.op("convert", U32, half)) for half in halves]
    if parts[0] is BOOL:
        return [builder.binary("ne", builder.op("narrow", U32, word, attr=U8), 0)]
    return [builder.op("narrow", word.type, word, attr=parts[0])] if parts[0] in WIDER else words


def _pack(builder: Builder, parts: Sequence[Operand]) -> Operand:
    real, imaginary = (builder.op("convert", U64, builder.op("bitcast", U32, part)) for part in parts)
    return builder.op("bitcast", F64, builder.binary("or", real, builder.binary("shl", imaginary, 32)))


def _abort() -> Function:
    def body(builder: Builder, message: Operand) -> None:
        _call_c(builder, "write", I64, _STANDARD_ERROR, message, _call_c(builder, "strlen", I64, message))
        _call_c(builder, "write", I64, _STANDARD_ERROR, _address(builder, Text(b"\n")), const(I64, 1))
        builder.effect("intrinsic", attr=CallC("abort"))

    return _function(_ABORT, (PTR,), body)


def _report(records: bytes) -> Function:
    def body(builder: Builder, status: Operand) -> None:
        record = builder.offset(_address(builder, Text(records)), builder.op("convert", I64, status))
        kind, message = builder.op("load", U32, record, attr=U8), builder.offset(record, const(I64, 1))
        handler = builder.load(PTR, _address(builder, AddressOf(_HANDLER)))
        builder.if_(
            builder.binary("eq", handler, zero(PTR)),
            lambda: builder.call(_ABORT, [message], ()),
            lambda: builder.effect("intrinsic", handler, kind, message, attr=CALL_POINTER),
        )

    return _function(_REPORT, (U32,), body)


def _set_handler() -> Function:
    def body(builder: Builder, handler: Operand) -> None:
        builder.store(_address(builder, AddressOf(_HANDLER)), handler)

    return _function(SET_HANDLER_SYMBOL, (PTR,), body)


def _raise_in_python() -> Function:
    """The handler that the Python loader installs."""

    def body(builder: Builder, kind: Operand, message: Operand) -> None:
        variable, *others = (builder.load(PTR, _address(builder, AddressOf(slot_label(each)))) for each in _EXCEPTIONS)
        for number, other in enumerate(others, 1):
            variable = builder.select(builder.binary("eq", kind, number), other, variable)
        state = _call_c(builder, "PyGILState_Ensure", I32)
        builder.effect("intrinsic", builder.load(PTR, variable), message, attr=CallC("PyErr_SetString"))
        builder.effect("intrinsic", state, attr=CallC("PyGILState_Release"))

    return _function(PYTHON_HANDLER_SYMBOL, (I32, PTR), body)
