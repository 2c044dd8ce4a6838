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
_OPERATIONS = {"add": np.add, "mul": np.multiply, "div": np.divide, "sqrt": np.sqrt, "floor": np.floor}


class Exactness(NamedTuple):
    flushes: frozenset[Type]
    inexact: frozenset[Type]


def measure_exactness(device: Device) -> Exactness:
    """A device is trusted only as far as it matched NumPy on every sample."""
    flushes, inexact = set(), set()
    for dtype in (FLOAT32, FLOAT64):
        a, b = _samples(np.dtype(dtype.numpy_name))
        expected, subnormal = _expected(a, b)
        wrong = _run(device, dtype, a, b) != expected
        if wrong[subnormal].any():
            flushes.add(dtype.type)
        if wrong[~subnormal].any():
            inexact.add(dtype.type)
    return Exactness(frozenset(flushes), frozenset(inexact))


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
    """The hash that `_hash_of_results` should give, and whether a subnormal takes part in it."""
    with np.errstate(all="ignore"):
        results = [operation(*(a, b)[: operation.nin]) for operation in _OPERATIONS.values()]
        # A result that was rounded up to the smallest normal number may be flushed as well.
        subnormal = np.any([(each != 0) & (abs(each) <= np.finfo(a.dtype).tiny) for each in (a, b, *results)], axis=0)
        total = (a < b).astype(np.uint64)
    for result in results:
        total = total * np.uint64(_MULTIPLIER) + np.where(np.isnan(result), 1, result.view(f"u{a.itemsize}"))
    return total, subnormal


def _hash_of_results(builder: Builder, a: Value, b: Value) -> list[Operand]:
    """One result stands for all the operations, because each store costs the driver time to compile."""
    integer = UNSIGNED_OF_WIDTH[a.type.bits]
    total = builder.op("convert", U64, builder.binary("lt", a, b))
    for name, operation in _OPERATIONS.items():
        result = builder.op(name, a.type, *(a, b)[: operation.nin])
        is_nan = builder.binary("ne", result, result)
        bits = builder.select(is_nan, const(integer, 1), builder.op("bitcast", integer, result))
        wide = bits if integer is U64 else builder.op("convert", U64, bits)
        total = builder.binary("add", builder.binary("mul", total, _MULTIPLIER), wide)
    return [total]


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
