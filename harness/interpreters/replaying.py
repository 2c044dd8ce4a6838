"""Calls an export on a staged input in an interpreter, as NumPy or the Vulkan host would call compiled code."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ...compiler.backends.native.entries import call_entry, loop_entry
from ...compiler.backends.vulkan.entries import element_name, main_name
from ...compiler.ir.nodes import Module
from ...compiler.ir.types import F32, I64
from ...oracles.dtypes import FLOAT16
from .arithmetic import bits_of, extend, number
from .ir import IrInterpreter, Watcher
from .machine import BASE_ADDRESS, Machine, MathFunctions, Replay
from .staging import Staged

Call = Callable[[Sequence[int]], list[int]]


def replay_ir(
    module: Module, staged: Staged, math: MathFunctions, steps: int, watcher: Watcher | None = None
) -> Replay:
    export = staged.export
    entries = (main_name(export), element_name(export), loop_entry(export), call_entry(export), export.core)
    entry = next(name for name in entries if name in module.functions)
    is_shader = entry in entries[:2]
    # A shader has one buffer, and reaches a narrow element through the whole word that holds it.
    machine = Machine(staged.image, math, steps, () if is_shader else staged.guards)
    interpreter = IrInterpreter(module, machine, watcher)
    if is_shader:
        status = machine.allocate(4 * staged.most_invocations)
        for dispatch in staged.shader_arguments(0, status, 0, 0, BASE_ADDRESS):
            for interpreter.invocation in range(dispatch.invocations):
                interpreter.arguments = dispatch.arguments
                interpreter.call(entry, ())
    elif entry == entries[2]:
        call_loop(machine, staged, partial(interpreter.call, entry))
    else:
        call_function(machine, staged, partial(interpreter.call, entry), module, entry)
    return machine.result()


def call_loop(machine: Machine, staged: Staged, call: Call) -> None:
    """Calls a ufunc's inner loop as NumPy does."""

    def array(items: Sequence[int]) -> int:
        address = machine.allocate(8 * len(items))
        for index, item in enumerate(items):
            machine.store(address + 8 * index, 8, item)
        return address

    for loop in staged.loops():
        addresses = [BASE_ADDRESS + address for address in loop.addresses]
        call([array(addresses), array([loop.count, *loop.extents]), array(loop.steps + loop.strides)])


def call_function(machine: Machine, staged: Staged, call: Call, module: Module, name: str) -> None:
    """Calls the function `name`, a core or an entry that takes the same: once, or for each outer element."""
    params, half_as_bits = module.functions[name].params, name != staged.export.core
    for places in _places(staged):
        args: list[int] = []
        for parameter, operand, place in zip(staged.export.parameters, staged.operands, places, strict=False):
            offset, shape, strides = place
            if parameter.shape:
                args += [BASE_ADDRESS + offset, *(bits_of(I64, each) for each in (*shape, *strides))]
                continue
            size = operand.dtype.part.size
            for start in range(offset, offset + operand.dtype.size, size):
                bits = machine.load(BASE_ADDRESS + start, size)
                if operand.dtype is FLOAT16:
                    args.append(bits if half_as_bits else bits_of(F32, np.uint16(bits).view(np.float16)))
                else:
                    args.append(extend(parameter.dtype.type, params[len(args)].type, bits))
        for index, bits in enumerate(call(args)):
            dtype = staged.operands[-1].dtype
            if dtype is FLOAT16 and not half_as_bits:
                bits = int(np.float16(number(F32, bits)).view(np.uint16))
            machine.store(BASE_ADDRESS + places[-1][0] + index * dtype.part.size, dtype.part.size, bits)


def _places(staged: Staged) -> Iterator[list[tuple[int, Sequence[int], Sequence[int]]]]:
    """Yields, for each call of the core, every operand's offset, shape and strides."""
    layout = staged.export.layout
    if not layout:
        yield [(operand.offset, operand.shape, operand.strides) for operand in staged.operands]
        return
    for loop in staged.loops():
        extents = dict(zip(layout.dimensions, loop.extents, strict=True))
        for index in range(loop.count):
            strides = iter(loop.strides)
            yield [
                (address + index * step, [extents[name] for name in core] or [1], [next(strides) for _ in core] or [0])
                for address, step, core in zip(loop.addresses, loop.steps, layout.cores, strict=True)
            ]
