"""Runs an export on a staged input, in whichever interpreter fits the form that its code has reached."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...compiler.backends.native.entries import call_entry, loop_entry
from ...compiler.backends.native.spelling import mangle
from ...compiler.backends.vulkan.artifact import LAYOUT_FILE
from ...compiler.backends.vulkan.entries import element_name, main_name
from ...compiler.backends.vulkan.layout import ShaderLayout, align
from ...compiler.ir.nodes import Module
from ...compiler.ir.types import F32, I64, Type
from ...compiler.options import find_program
from ...oracles.cpython import MathMode
from ...oracles.dtypes import FLOAT16
from ..interpreters.arithmetic import bits_of, extend, number
from ..interpreters.ir import IrInterpreter, Watcher
from ..interpreters.machine import BASE_ADDRESS, Machine, NotUnderstood
from ..interpreters.qbe import QbeInterpreter
from ..interpreters.spirv import SpirvInterpreter
from .staging import Dispatch, Staged

Call = Callable[[Sequence[int]], list[int]]


class Replay(NamedTuple):
    """The memory as the interpreted code left it, and the steps that it took."""

    memory: bytes
    steps: int


class ShaderImage(NamedTuple):
    """A shader's whole buffer, which holds the staged image from `shift` on."""

    buffer: bytes
    shift: int
    dispatches: list[Dispatch]


def replay_ir(module: Module, staged: Staged, math: MathMode, steps: int, watcher: Watcher | None = None) -> Replay:
    export = staged.export
    entries = (main_name(export), element_name(export), loop_entry(export), call_entry(export), export.core)
    entry = next(name for name in entries if name in module.functions)
    is_shader = entry in entries[:2]
    # A shader has one buffer, and reaches a narrow element through the whole word that holds it.
    machine = Machine(staged.image, math, steps, () if is_shader else staged.guards)
    interpreter = IrInterpreter(module, machine, watcher)
    if is_shader:
        status = machine.allocate(4 * max((loop.count for loop in staged.loops()), default=0) if export.layout else 4)
        for dispatch in staged.shader_arguments(0, status, 0, 0, BASE_ADDRESS):
            for interpreter.invocation in range(dispatch.invocations):
                interpreter.arguments = dispatch.arguments
                interpreter.call(entry, ())
    elif entry == entries[2]:
        _call_loop(machine, staged, lambda args: interpreter.call(entry, args))
    else:
        types = [param.type for param in module.functions[entry].params]
        _call_function(machine, staged, lambda args: interpreter.call(entry, args), types, entry != export.core)
    return Replay(bytes(machine.memory), steps - machine.steps_left)


def replay_il(text: str, module: Module, staged: Staged, math: MathMode, steps: int) -> Replay:
    machine, export = Machine(staged.image, math, steps, staged.guards), staged.export
    interpreter = QbeInterpreter(text, machine)
    if export.layout:
        _call_loop(machine, staged, lambda args: interpreter.call(mangle(loop_entry(export)), args))
    else:
        types = [param.type for param in module.functions[export.core].params]
        _call_function(machine, staged, lambda args: interpreter.call(mangle(export.core), args), types, False)
    return Replay(bytes(machine.memory), steps - machine.steps_left)


def replay_spirv(files: Mapping[str, bytes], staged: Staged, math: MathMode, steps: int) -> Replay:
    buffer, shift, dispatches = shader_image(files, staged, BASE_ADDRESS)
    machine = Machine(buffer, math, steps)
    interpreter = SpirvInterpreter(disassemble(files[f"{staged.export.name}.spv"], "--raw-id"), machine)
    for dispatch in dispatches:
        machine.memory[: len(dispatch.arguments)] = interpreter.arguments = dispatch.arguments
        for interpreter.invocation in range(dispatch.invocations):
            interpreter.run()
    return Replay(bytes(machine.memory[shift:]), steps - machine.steps_left)


def shader_image(files: Mapping[str, bytes], staged: Staged, base: int) -> ShaderImage:
    layout = ShaderLayout.from_json(json.loads(files[LAYOUT_FILE])["shaders"][staged.export.name])
    count = max((loop.count for loop in staged.loops()), default=0) if staged.export.layout else 1
    status = align(layout.tables_offset + len(layout.tables))
    scratch = status + align(4 * count)
    shift = scratch + align(count * layout.scratch_bytes)
    buffer = (bytes(layout.tables_offset) + layout.tables).ljust(shift, b"\0") + staged.image
    return ShaderImage(buffer, shift, staged.shader_arguments(base, status, scratch, len(buffer) - 8, shift))


def disassemble(code: bytes, *flags: str) -> str:
    command = [find_program("spirv-dis") or "spirv-dis", *flags, "-"]
    try:
        return subprocess.run(command, input=code, capture_output=True, check=True).stdout.decode()
    except (OSError, subprocess.CalledProcessError) as error:
        raise NotUnderstood(f"spirv-dis failed: {error}") from None


def _call_loop(machine: Machine, staged: Staged, call: Call) -> None:
    def array(items: Sequence[int]) -> int:
        address = machine.allocate(8 * len(items))
        for index, item in enumerate(items):
            machine.store(address + 8 * index, 8, item)
        return address

    for loop in staged.loops():
        addresses = [BASE_ADDRESS + address for address in loop.addresses]
        call([array(addresses), array([loop.count, *loop.extents]), array(loop.steps + loop.strides)])


def _call_function(machine: Machine, staged: Staged, call: Call, types: list[Type], half_as_bits: bool) -> None:
    """Calls a core function, or an entry point that takes the same: once, or for each outer element of a ufunc."""
    export = staged.export
    if not export.layout:
        places = [(operand.offset, operand.shape, operand.strides) for operand in staged.operands]
        return _call_on(machine, staged, call, types, half_as_bits, places)
    for loop in staged.loops():
        extents = dict(zip(export.layout.dimensions, loop.extents, strict=True))
        for index in range(loop.count):
            strides = iter(loop.strides)
            places = [
                (address + index * step, [extents[name] for name in core] or [1], [next(strides) for _ in core] or [0])
                for address, step, core in zip(loop.addresses, loop.steps, export.layout.cores, strict=True)
            ]
            _call_on(machine, staged, call, types, half_as_bits, places)
    return None


def _call_on(
    machine: Machine,
    staged: Staged,
    call: Call,
    types: list[Type],
    half_as_bits: bool,
    places: Sequence[tuple[int, Sequence[int], Sequence[int]]],
) -> None:
    args: list[int] = []
    for parameter, operand, (offset, shape, strides) in zip(staged.export.parameters, staged.operands, places):  # noqa: B905
        if parameter.shape:
            args += [BASE_ADDRESS + offset, *(bits_of(I64, each) for each in (*shape, *strides))]
            continue
        size = operand.dtype.part.size
        for start in range(offset, offset + operand.dtype.size, size):
            bits = machine.load(BASE_ADDRESS + start, size)
            if operand.dtype is FLOAT16:
                args.append(bits if half_as_bits else bits_of(F32, np.uint16(bits).view(np.float16)))
            else:
                args.append(extend(parameter.dtype.type, types[len(args)], bits))
    dtype = staged.operands[-1].dtype if staged.operands else None
    for index, bits in enumerate(call(args)):
        assert dtype is not None
        if dtype is FLOAT16 and not half_as_bits:
            bits = int(np.float16(number(F32, bits)).view(np.uint16))
        machine.store(BASE_ADDRESS + places[-1][0] + index * dtype.part.size, dtype.part.size, bits)
