"""numba-vulkan: Numba's decorators with `target="vulkan"`, on the first Vulkan device."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from ....compiler.backends.vulkan.session import device_info
from ....compiler.options import Options
from ....oracles import tree as t
from ....oracles.case import Launch
from ....oracles.cpython import gaps
from ....oracles.mathnames import INEXACT, SYNONYMS
from ..arm import Arm, Call, Ufunc
from ..base import BaseTarget, InvalidOutput, Kernel, Unanswered, Unsupported
from ..dialect import Dialect
from ..kit import calls, print_kernel
from ..kit.idiom import type_name
from ..outcomes import Outcome, Trouble
from ..settings import TargetSettings
from ..witness import BuiltOn, StandIn, Witness
from . import numba
from .numba_vulkan_workgroups import BALLOT, GPU_ROWS, LACKS, LAUNCHES, why_other_subgroups, with_helpers

# Integers have 32 bits unless asked otherwise, and a ufunc can be asked only in this way.
_SETTINGS = {"NUMBA_VULKAN_INT64": "1", "NUMBA_VULKAN_WARNINGS": "0", "NUMBA_VULKAN_CACHE": "0"}
_IMPORTS = f"""\
import os

os.environ.update({", ".join(f'{name}="{value}"' for name, value in _SETTINGS.items())})
import numba
import numba_vulkan as nv"""
_LAUNCH = """\
core = kernel


@nv.jit
def launch(result, {params}):
    # A launch runs a whole workgroup.
    if nv.global_id(0) == 0:
        {statement}


def compiled(*args):
    result = np.zeros(1, {dtype})
    launch.forall(1)(result, *args)
    return result[0]
"""
_WITH_OUT = """\
def compiled(*operands, ufunc=kernel):
    ufunc(*operands[:-1], out=operands[-1])
"""
# It copies a strided NumPy array to C order, so only a view on the device puts strides before its compiled code.
_WITH_STRIDES = '''\
def on_device(array, strides):
    """A view whose steps have the signs and the order of these strides."""
    strides = ((0,) * array.ndim + strides)[-array.ndim :]
    order = sorted(range(array.ndim), key=lambda axis: -abs(strides[axis]))
    steps = tuple(slice(None, None, -2) if strides[axis] < 0 else slice(1, None, 2) for axis in order)
    whole = np.zeros([2 * array.shape[axis] for axis in order], array.dtype)
    whole[steps] = array.transpose(order)
    return nv.to_device(whole)[steps].transpose(np.argsort(order))


def with_strides(call, copies, originals):
    if all(a.flags.c_contiguous for a in originals) or not all(a.size for a in copies):
        return call(*copies)
    views = [on_device(copy, a.strides) if copy.ndim else copy for copy, a in zip(copies, originals)]
    result = call(*views)
    for copy, view in zip(copies, views):
        if copy.ndim:
            copy[...] = view.copy_to_host()
    return result
'''
# Numba may have wrapped a refusal in an error of its own, and a choice between arrays is refused by the backend.
_REFUSALS = ("VulkanUnsupportedError", "Vulkan shaders cannot express")
_REMAINDERS = ("op:mod:Float*", "op:floordiv:Float*", "math:fmod:*")
_INTERPRETED = "On an interpreter of SPIR-V, its shader gives the"

IDIOM = replace(
    numba.IDIOM,
    imports=_IMPORTS,
    helper="@nv.jit\n{definition}",
    entries={"*": "@nv.jit\n{definition}", **numba.ufunc_entries(', target="vulkan"')},
    gpu=GPU_ROWS,
    reserved=(*numba.IDIOM.reserved, BALLOT),
)
DIALECT = Dialect(
    lacks=(
        "type:Float16",
        "type:Complex*",
        "op:pow:Float*",
        # They come from libclc, whose bits are not libm's.
        *(f"math:{name}:*" for name in (*INEXACT, *SYNONYMS)),
        "call:recursive",
        "array:local",
        # Each array is copied to a buffer of its own.
        "layout:overlap",
        "kind:plain layout:broadcast",
        "kind:workgroup layout:broadcast",
        *LACKS,
    ),
    gaps=(*numba.DIALECT.gaps, gaps.ZERO_DIVISOR, gaps.SUBNORMAL),
    # It cannot launch a gufunc of over 30 operands, which a longer table of operators would have.
    largest=17,
)


@dataclass(frozen=True)
class NumbaVulkan(BaseTarget):
    """The target. Unless `interpreted_without` is None, shaders run on an interpreter that lacks those opcodes."""

    interpreted_without: tuple[str, ...] | None = None

    dialect: ClassVar[Dialect] = DIALECT
    packages: ClassVar[tuple[str, ...]] = ("numba-vulkan", "numba", "llvmlite")
    forks = False
    # A kernel is compiled by its first call.
    run_seconds = 30.0
    compile_scale = 4.0
    batch = 1

    @property
    def subgroup_sizes(self) -> tuple[int, ...]:
        return (_subgroup_size(),)

    def missing(self) -> str | None:
        return super().missing() or _device()[1]

    def versions(self) -> dict[str, str]:
        return super().versions() | {"device": _device()[0]}

    def translate(self, program: t.Program, entry: str) -> str:
        numba.need_sized_outputs(program.function(entry))
        return with_helpers(print_kernel(program, entry, IDIOM))

    def script(self, kernel: Kernel) -> str:
        function, is_plain = kernel.function, not kernel.function.is_ufunc
        is_strided = not kernel.in_c_order and (not is_plain or calls.takes_arrays(function))
        if not is_plain:
            call = "with_strides(compiled, flat, operands)" if is_strided else "compiled(*flat)"
            calling = calls.flattened(function, call)
        elif is_strided:
            calling = calls.copied(function, "with_strides(compiled, args, given)")
        else:
            calling = calls.direct(function)
        launches = [LAUNCHES] * (function.kind == "workgroup")
        return "\n\n".join((kernel.text, _launching(function), *[_WITH_STRIDES] * is_strided, calling, *launches))

    def load(self, kernel: Kernel) -> Any:
        loaded = _compiled(self.script(kernel))
        if kernel.function.kind == "workgroup":
            return _Launches(loaded, self._on_its_machine)
        return self._on_its_machine(loaded)

    def _on_its_machine(self, call: Callable[..., Any]) -> Callable[..., Any]:
        if self.interpreted_without is None:
            return call
        # The interpreter's package imports the targets.
        from .numba_vulkan_reference import interpreted

        return interpreted(call, self.interpreted_without)

    def witnesses(self) -> Sequence[Witness]:
        wrong = f"{_INTERPRETED} wrong result too, so the fault is not the driver's."
        return (
            StandIn(
                replace(self, interpreted_without=("OpFRem",)),
                "Vulkan driver",
                f"{_INTERPRETED} right result, so it is the driver that departs from IEEE 754 or from the shader.",
                wrong,
            ),
            StandIn(
                replace(self, interpreted_without=()),
                self.name,
                "Its shader is right only if OpFRem is exact. Vulkan lets that be `x - y * trunc(x / y)`, as rounded.",
                wrong,
                _REMAINDERS,
                "`%`, `//` and `fmod` on floats, which it leaves to OpFRem",
            ),
            BuiltOn(numba.target(None)),
        )

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        errors = import_module("numba_vulkan.errors")
        explained = numba.explained(error)
        refusals = (errors.VulkanUnsupportedError, errors.VulkanSupportError)
        if isinstance(error, refusals) or any(words in str(error) for words in _REFUSALS):
            explained = Unsupported(explained)
        elif isinstance(error, errors.SpirvCodegenError):
            explained = InvalidOutput(str(explained).partition("SpirvCodegenError: ")[2])
        is_compiling = any(
            frame.name.startswith("compile")
            for frame in traceback.extract_tb(error.__traceback__)
            if "numba" in frame.filename
        )
        return super().classify(explained, Outcome.COMPILER_CRASH if is_compiling else otherwise)

    def flags(self) -> str:
        return " ".join(f"{name}={value}" for name, value in _SETTINGS.items())


@dataclass(frozen=True)
class NumbaVulkanArm(numba.NumbaArm):
    """It runs on the device that `options` give our backend, and starts with its default, faster, 32-bit integers."""

    options: Options
    has_int64: bool = False

    @property
    def worker(self) -> str:
        return f"{self.name}\nNUMBA_VULKAN_CACHE=0\nNUMBA_VULKAN_INT64={self.has_int64:d}"

    def missing(self) -> str | None:
        # The target's own `missing` and `versions` would import it with the settings for fuzzing.
        try:
            return BaseTarget.missing(self.target) or (device_info(self.options) and None)
        except RuntimeError as error:
            return str(error)

    def versions(self) -> dict[str, str]:
        return BaseTarget.versions(self.target)

    def identity(self) -> str:
        return device_info(self.options).name

    def device_kind(self) -> str | None:
        return device_info(self.options).kind

    def has_workgroups(self) -> bool:
        return True

    def more_careful(self) -> Arm | None:
        return None if self.has_int64 else replace(self, has_int64=True)

    def source(self, kernel: Kernel) -> str:
        imports = f"import numba\nimport numba_vulkan as nv\n\nnv.select_device({self.identity()!r})"
        return with_helpers(numba.timed_source(kernel, replace(IDIOM, imports=imports)))

    def bind(self, ufunc: Ufunc, kernel: Kernel, arrays: Sequence[np.ndarray]) -> Call:
        call = partial(ufunc, *arrays) if kernel.function.layout else partial(ufunc, *arrays[:-1], out=arrays[-1])
        call()  # which is when it compiles
        return Call(call)

    def bind_launch(
        self, loaded: Any, kernel: Kernel, launch: Launch, arrays: Sequence[np.ndarray]
    ) -> Callable[[], object]:
        if why := why_other_subgroups(launch, device_info(self.options).subgroup_size):
            raise Unsupported(why)
        return partial(loaded[launch.subscript[:2]], *(each if each.ndim else each[()] for each in arrays))


@dataclass(frozen=True)
class _Launches:
    """A workgroup kernel that declines a launch whose subgroups may be others than the oracle's."""

    kernel: Any
    wrap: Callable[[Callable[..., Any]], Callable[..., Any]]

    def __getitem__(self, subscript: tuple[Any, ...]) -> Callable[..., Any]:
        if why := why_other_subgroups(Launch(*subscript), _subgroup_size()):
            raise Unanswered(why)
        return self.wrap(self.kernel[subscript])


# A reduction tries one kernel on many inputs.
@lru_cache(maxsize=16)
def _compiled(script: str) -> Callable[..., Any]:
    return calls.execute(script, np=np)["kernel"]


def _launching(function: t.Function) -> str:
    """Returns Python that defines `compiled`, which runs the kernel and takes all its operands by position."""
    if function.kind == "workgroup":
        return "core = kernel\n"
    if function.is_ufunc:
        return "compiled = kernel\n" if function.layout else _WITH_OUT
    params = ", ".join(f"a{n}" for n in range(len(function.params)))
    statement = ("result[0] = " if function.returns else "") + f"core({params})"
    dtype = type_name(function.returns) if function.returns else "np.int32"
    return _LAUNCH.format(params=params, statement=statement, dtype=dtype)


def _device() -> tuple[str, str | None]:
    """The device's name, or why there is none."""
    try:
        return calls.execute(_IMPORTS)["nv"].get_device().info.name, None
    except Exception as error:
        return "", f"numba-vulkan finds no Vulkan device ({error}): `samebits setup` installs one"


def _subgroup_size() -> int:
    return calls.execute(_IMPORTS)["nv"].get_device().info.subgroup_size


def target(_: object) -> NumbaVulkan:
    return NumbaVulkan("numba-vulkan")


def arm(settings: TargetSettings) -> Arm:
    return NumbaVulkanArm(target(settings), Options("vulkan", device=settings.device, tools=settings.tools))
