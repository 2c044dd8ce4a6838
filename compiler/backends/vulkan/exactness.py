"""Finds out whether the float arithmetic of a device is exact. Vulkan lets it flush subnormals, and round badly.

One shader for each float type runs three groups of operations on sample pairs, and returns a hash of each group's
results. Which group differs from NumPy, and whether only where a subnormal takes part, says what the device needs.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...errors import Location
from ...ir.builder import Builder
from ...ir.dtypes import FLOAT32, FLOAT64, UINT64, Dtype
from ...ir.exports import Export, Layout, Parameter
from ...ir.nodes import Function, Module
from ...ir.types import BOOL, F32, F64, U64, UNSIGNED_OF_WIDTH, Operand, Type, Value, const
from .device.api import VulkanError
from .device.logical import Device
from .emitter import Emitter
from .entries import add_elements, add_mains
from .features import lacking_types
from .glsl import guard_glsl
from .loop import InnerLoop
from .shader import Shader
from .spirv.writer import DEFAULT_WORKGROUP_SIZE
from .words import split_into_words

_SAMPLES = 2048
_MULTIPLIER = 0x9E3779B97F4A7C15
_HASH_BITS = 21


class Exactness(NamedTuple):
    flushes: frozenset[Type]  # an operation other than division and square root is wrong on subnormals only
    inexact: frozenset[Type]  # division or square root is wrong, and `flushes` does not account for it
    unusable: frozenset[Type]  # addition, multiplication or `<` is wrong on normal numbers


class _Operation(NamedTuple):
    emit: Callable[[Builder, Value, Value], Value]
    expected: Callable[[np.ndarray, np.ndarray], np.ndarray]


def _basic(name: str, ufunc: np.ufunc) -> _Operation:
    return _Operation(
        lambda builder, a, b: builder.binary(name, a, b) if ufunc.nin == 2 else builder.unary(name, a),
        lambda a, b: ufunc(*(a, b)[: ufunc.nin]),
    )


def _widen_and_narrow(builder: Builder, a: Value, _: Value) -> Value:
    return builder.op("convert", F32, builder.unary("opaque", builder.op("convert", F64, a)))


# The runtime library is built on these, so it cannot stand in for them.
_ARITHMETIC = (_basic("add", np.add), _basic("mul", np.multiply), _basic("lt", np.less))
# A driver may divide by a constant in another way than by a variable.
_BY_CONSTANT = _Operation(lambda builder, a, _: builder.binary("div", a, 3.0), lambda a, _: a / 3)
_DIVISIONS = (_basic("div", np.divide), _BY_CONSTANT, _basic("sqrt", np.sqrt))
# These are only asked whether they flush. Any other error breaks Vulkan's promises, and is for the harness to report.
_OTHERS = (_basic("sub", np.subtract), _basic("neg", np.negative), _basic("eq", np.equal), _basic("le", np.less_equal))
_CONVERSIONS = _Operation(_widen_and_narrow, lambda a, _: a)


def measure_exactness(device: Device) -> Exactness:
    """Compares the device with NumPy. A type that the device lacks is in none of the sets."""
    flushes, inexact, unusable = set[Type](), set[Type](), set[Type]()
    lacks = lacking_types(device.info.features)
    for dtype in (each for each in (FLOAT32, FLOAT64) if each.type not in lacks):
        converts = dtype is FLOAT32 and F64 not in lacks
        groups = _ARITHMETIC, _DIVISIONS, (*_OTHERS, _CONVERSIONS) if converts else _OTHERS
        a, b = _samples(np.dtype(dtype.numpy_name))
        got = _run(device, dtype, groups, a, b)
        arithmetic, divisions, others = (
            _errors(group, a, b, got >> index * _HASH_BITS & (1 << _HASH_BITS) - 1)
            for index, group in enumerate(groups)
        )
        if arithmetic.on_normals:
            unusable.add(dtype.type)
            continue
        if arithmetic.on_subnormals or (others.on_subnormals and not others.on_normals):
            flushes.add(dtype.type)
        if divisions.on_normals or (divisions.on_subnormals and dtype.type not in flushes):
            inexact.add(dtype.type)
    return Exactness(frozenset(flushes), frozenset(inexact), frozenset(unusable))


def _samples(dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of some edge values, and scrambled bits that cover all exponents."""
    limits = np.finfo(dtype)
    edges = [0, limits.smallest_subnormal, limits.tiny * 0.75, limits.tiny, limits.tiny * 1.5, 0.3, 1, 3, limits.max]
    signed = np.array([*edges, np.inf, np.nan], dtype)
    first, second = np.meshgrid(*[np.concatenate([signed, -signed])] * 2)
    counter = np.arange(2 * _SAMPLES, dtype=np.uint64) * np.uint64(_MULTIPLIER)
    scrambled = ((counter ^ counter >> np.uint64(31)) * np.uint64(_MULTIPLIER)).view(dtype)
    return np.concatenate([first.ravel(), scrambled[:_SAMPLES]]), np.concatenate(
        [second.ravel(), scrambled[-_SAMPLES:]]
    )


class _Errors(NamedTuple):
    on_normals: bool
    on_subnormals: bool


def _errors(group: Sequence[_Operation], a: np.ndarray, b: np.ndarray, hashes: np.ndarray) -> _Errors:
    """Whether `hashes` are wrong on some pair where no subnormal takes part, and on some where one does."""
    total = np.zeros(len(a), np.uint64)
    with np.errstate(all="ignore"):
        results = [operation.expected(a, b) for operation in group]
        floats = [a, b, *(result for result in results if result.dtype == a.dtype)]
        # A result that was rounded up to the smallest normal number may be flushed as well.
        subnormal = np.any([(each != 0) & (abs(each) <= np.finfo(a.dtype).tiny) for each in floats], axis=0)
        for result in results:
            total = (total + np.where(np.isnan(result), 1, result.view(f"u{result.itemsize}"))) * np.uint64(_MULTIPLIER)
    wrong = hashes != total >> 64 - _HASH_BITS
    return _Errors(wrong[~subnormal].any(), wrong[subnormal].any())


def _hashes(builder: Builder, groups: Sequence[Sequence[_Operation]], a: Value, b: Value) -> list[Operand]:
    """A hash of each group's results, in one word, because each store costs the driver time to compile."""
    word: Operand = const(U64, 0)
    for index, group in enumerate(groups):
        total: Operand = const(U64, 0)
        for operation in group:
            bits = _bits(builder, operation.emit(builder, a, b))
            total = builder.binary("mul", builder.binary("add", total, bits), _MULTIPLIER)
        top = builder.binary("shr", total, 64 - _HASH_BITS)
        word = builder.binary("or", word, builder.binary("shl", top, index * _HASH_BITS))
    return [word]


def _bits(builder: Builder, value: Value) -> Value:
    """The bits of a float or a bool, as a u64. Every NaN gives 1."""
    if value.type is not BOOL:
        integer = UNSIGNED_OF_WIDTH[value.type.bits]
        is_nan = builder.binary("ne", value, value)
        value = builder.select(is_nan, const(integer, 1), builder.op("bitcast", integer, value))
    return value if value.type is U64 else builder.op("convert", U64, value)


def _run(
    device: Device, dtype: Dtype, groups: Sequence[Sequence[_Operation]], a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """The device's hashes for each pair."""
    builder = Builder()
    body = builder.region([dtype.type] * 2, lambda x, y: _hashes(builder, groups, x, y), "return")
    parameters = Parameter("a", dtype), Parameter("b", dtype)
    export = Export("probe", "probe", parameters, UINT64, Layout(((), ()), ((),)), Location("probe"))
    module = add_mains(guard_glsl(add_elements(Module({"probe": Function("probe", body, (U64,))}, (export,)))))
    module = split_into_words(module) if U64 in lacking_types(device.info.features) else module
    code, layout = Emitter(module.functions, export, device.info.features).emit()
    shader = Shader(lambda: device, code, layout, DEFAULT_WORKGROUP_SIZE, VulkanError)
    arrays = a, b, np.zeros(len(a), np.uint64)
    InnerLoop(export, shader)([each.ctypes.data for each in arrays], [len(a)], [each.itemsize for each in arrays])
    shader.close()
    return arrays[-1]
