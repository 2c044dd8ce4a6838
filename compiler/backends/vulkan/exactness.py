"""Finds out whether the float arithmetic of a device is exact. Vulkan lets it flush subnormals, and round badly."""

from typing import NamedTuple

import numpy as np

from ...dtypes import FLOAT32, FLOAT64, UINT64, Dtype
from ...errors import Location
from ...exports import Export, Layout, Parameter
from ...ir.builder import Builder
from ...ir.nodes import Function, Module
from ...ir.types import U64, UNSIGNED_OF_WIDTH, Operand, Type, Value, const
from .device.api import VulkanError
from .device.logical import Device
from .emitter import emit_shader
from .entries import add_elements, add_mains
from .loop import InnerLoop
from .shader import Shader
from .spirv.writer import DEFAULT_WORKGROUP_SIZE

_SAMPLES = 2048
_MULTIPLIER = 0x9E3779B97F4A7C15
_HALF = np.uint64(32)
# The runtime library can replace the second group, but is itself built on the first.
_GROUPS = ({"add": np.add, "mul": np.multiply, "floor": np.floor}, {"div": np.divide, "sqrt": np.sqrt})


class Exactness(NamedTuple):
    flushes: frozenset[Type]  # wrong where a subnormal takes part
    inexact: frozenset[Type]  # division or square root is wrong
    unusable: frozenset[Type]  # addition, multiplication, floor or comparison is wrong


def measure_exactness(device: Device) -> Exactness:
    """A device is trusted only as far as it matched NumPy on every sample."""
    found: tuple[set[Type], ...] = set(), set(), set()
    for dtype in (FLOAT32, FLOAT64):
        a, b = _samples(np.dtype(dtype.numpy_name))
        expected, subnormal = _expected(a, b)
        wrong = _run(device, dtype, a, b) ^ expected
        normal = wrong[~subnormal]
        for types, differences in zip(found, (wrong[subnormal], normal << _HALF, normal >> _HALF), strict=True):
            if differences.any():
                types.add(dtype.type)
    return Exactness(*map(frozenset, found))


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


def _expected(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What `_hash_of_results` should give, and whether a subnormal takes part in it."""
    with np.errstate(all="ignore"):
        groups = [[operation(*(a, b)[: operation.nin]) for operation in group.values()] for group in _GROUPS]
        # A result that was rounded up to the smallest normal number may be flushed as well.
        tiny = [(each != 0) & (abs(each) <= np.finfo(a.dtype).tiny) for each in (a, b, *groups[0], *groups[1])]
        totals = [(a < b).astype(np.uint64), np.zeros(len(a), np.uint64)]
    for index, results in enumerate(groups):
        for result in results:
            bits = np.where(np.isnan(result), 1, result.view(f"u{a.itemsize}"))
            totals[index] = (totals[index] + bits) * np.uint64(_MULTIPLIER)
    return totals[0] >> _HALF << _HALF | totals[1] >> _HALF, np.any(tiny, axis=0)


def _hash_of_results(builder: Builder, a: Value, b: Value) -> list[Operand]:
    """A hash of each group's results, in one word, because each store costs the driver time to compile."""
    integer = UNSIGNED_OF_WIDTH[a.type.bits]
    totals: list[Operand] = [builder.op("convert", U64, builder.binary("lt", a, b)), const(U64, 0)]
    for index, group in enumerate(_GROUPS):
        for name, operation in group.items():
            result = builder.op(name, a.type, *(a, b)[: operation.nin])
            is_nan = builder.binary("ne", result, result)
            bits = builder.select(is_nan, const(integer, 1), builder.op("bitcast", integer, result))
            wide = bits if integer is U64 else builder.op("convert", U64, bits)
            totals[index] = builder.binary("mul", builder.binary("add", totals[index], wide), _MULTIPLIER)
    high, low = (builder.binary("shr", total, 32) for total in totals)
    return [builder.binary("or", builder.binary("shl", high, 32), low)]


def _run(device: Device, dtype: Dtype, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    builder = Builder()
    body = builder.region([dtype.type] * 2, lambda x, y: _hash_of_results(builder, x, y), "return")
    parameters = Parameter("a", dtype), Parameter("b", dtype)
    export = Export("probe", "probe", parameters, UINT64, Layout(((), ()), ((),)), Location("probe"))
    module = add_mains(add_elements(Module({"probe": Function("probe", body, (U64,))}, (export,))))
    code, layout = emit_shader(module.functions, export, device.info.features)
    got = np.zeros(len(a), np.uint64)
    if device.info.features.issuperset(layout.features):  # If not, kernels of this type are refused anyway.
        shader = Shader(device, code, layout, DEFAULT_WORKGROUP_SIZE, VulkanError)
        arrays = a, b, got
        InnerLoop(export, shader)([each.ctypes.data for each in arrays], [len(a)], [each.itemsize for each in arrays])
        shader.close()
    return got
