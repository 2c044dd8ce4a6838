"""Calls an export on a staged input in an interpreter, as NumPy or the Vulkan host would call compiled code."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ...compiler.backends.native.entries import call_entry, loop_entry
from ...compiler.backends.native.workgroups import launch_block, read_outcome
from ...compiler.backends.vulkan.entries import element_name, main_name
from ...compiler.backends.vulkan.groups.kernel import ControlBlock
from ...compiler.ir.nodes import Failure, Module
from ...compiler.ir.types import F32, I64
from ...compiler.ir.workgroups import Workgroup
from ...compiler.launch import Printed, printed_text
from ...compiler.lowering.workgroups.block import Header
from ...oracles.dtypes import FLOAT16
from .arithmetic import bits_of, extend, number
from .ir import IrInterpreter, Watcher
from .machine import BASE_ADDRESS, Fault, Machine, MathFunctions, Replay
from .staging import Staged

Call = Callable[[Sequence[int]], list[int]]
_LONGEST_BLOCK = 1 << 27
_ANY_FAILURE = Failure("", "")  # The interpreter gives every failure the status 1.


def replay_ir(
    module: Module, staged: Staged, math: MathFunctions, steps: int, watcher: Watcher | None = None
) -> Replay:
    export = staged.export
    on_cpu = export.as_function
    entries = (
        main_name(export),
        element_name(export),
        loop_entry(export),
        call_entry(on_cpu),
        on_cpu.core,
        export.core,
    )
    entry = next(name for name in entries if name in module.functions)
    is_shader = entry in entries[:2]
    # A shader has one buffer, and reaches a narrow element through the whole word that holds it.
    machine = Machine(staged.image, math, steps, () if is_shader else staged.guards)
    interpreter = IrInterpreter(module, machine, watcher)
    if is_shader and export.workgroup:
        _launch_shader(interpreter, machine, staged, entry)
    elif is_shader:
        status = machine.allocate(4 * staged.most_invocations)
        for dispatch in staged.shader_arguments(0, status, 0, 0, BASE_ADDRESS):
            for interpreter.invocation in range(dispatch.invocations):
                interpreter.arguments = dispatch.arguments
                interpreter.call(entry, ())
    elif entry == entries[2]:
        call_loop(machine, staged, partial(interpreter.call, entry))
    elif export.workgroup and entry == export.core:
        call_function(machine, staged, partial(launch_ir, interpreter, machine, staged, entry), module, entry)
    else:
        call_function(machine, staged, partial(interpreter.call, entry), module, entry)
    return machine.result()


def launch_ir(
    interpreter: IrInterpreter, machine: Machine, staged: Staged, name: str, args: Sequence[int]
) -> list[int]:
    """Runs a function that is the code of one invocation, and leaves in `machine` what its `print` operations say."""
    workgroup = staged.export.workgroup
    assert workgroup and staged.launch
    interpreter.launch(name, args, staged.launch)
    words = np.zeros((len(interpreter.prints), workgroup.record_words), np.uint32)
    for record, (invocation, op, values) in zip(words, interpreter.prints, strict=True):
        high, low = divmod(invocation.group_index, 1 << 32)
        fields = [low, high, invocation.local_index, workgroup.lines.index(op.attr), *values]
        record[: len(fields)] = fields
    machine.printed = printed_text(workgroup, Printed(len(words), words.ravel()))
    return []


def _launch_shader(interpreter: IrInterpreter, machine: Machine, staged: Staged, entry: str) -> None:
    """Launches an entry point of the Vulkan backend, which may or may not have expanded `print` by now."""
    assert staged.export.workgroup
    control = ControlBlock(staged.export.workgroup, [_ANY_FAILURE])
    start = machine.allocate(control.words.nbytes)
    ((_, interpreter.arguments),) = staged.shader_arguments(0, start + control.offset, 0, 0, BASE_ADDRESS)
    launch_ir(interpreter, machine, staged, entry, ())
    read_control_block(machine, staged, control, start)


def read_control_block(machine: Machine, staged: Staged, control: ControlBlock, address: int) -> None:
    """Raises Fault if a shader has reported a failure, and adds to `machine` what it has printed."""
    assert staged.export.workgroup
    start = address - BASE_ADDRESS
    control.words[:] = np.frombuffer(machine.memory[start : start + control.words.nbytes], np.uint32)
    if control.first_cause():
        raise Fault("it reports a failure")
    machine.printed += _text(staged.export.workgroup, control.printed())


def _text(workgroup: Workgroup, printed: Printed | None) -> str:
    try:
        return printed_text(workgroup, printed) if printed else ""
    except (ValueError, IndexError):
        raise Fault("it leaves malformed records of `print`") from None


def _launch_on_cpu(machine: Machine, staged: Staged, call: Call, args: Sequence[int]) -> list[int]:
    """Calls the function that `serialize` made, as the loader does: first to learn how long a block it needs."""
    workgroup = staged.export.workgroup
    assert workgroup and staged.launch
    header = launch_block(staged.launch, Header.END).tobytes()

    def attempt(length: int) -> tuple[int, int]:
        address = machine.allocate_local(8 * length)
        machine.store(address, len(header), int.from_bytes(header, "little"))
        return address - BASE_ADDRESS, number(I64, call([*args, address, length, 8])[0])

    start, status = attempt(Header.END)
    if -_LONGEST_BLOCK < status < 0:
        start, status = attempt(-status)
    if status:
        raise Fault(f"its launch ends with the status {status}")
    printed = read_outcome(workgroup, status, np.frombuffer(machine.memory[start:], np.int64))
    machine.printed = _text(workgroup, printed)
    return []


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
    export = staged.export
    params, half_as_bits = module.functions[name].params, name not in (export.core, export.as_function.core)
    if export.workgroup and name != export.core:
        call = partial(_launch_on_cpu, machine, staged, call)
    for places in _places(staged):
        args: list[int] = []
        for parameter, operand, place in zip(export.parameters, staged.operands, places, strict=False):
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
