"""Runs numba-vulkan's shaders on an interpreter in place of the driver, to tell which of the two is at fault."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np

from ....compiler.launch import Launch
from ....oracles.cpython import LibmMath
from ...interpreters.logical_spirv import LogicalGroupInterpreter
from ...interpreters.machine import BASE_ADDRESS, Fault, Machine, NotUnderstood, OutOfSteps
from ...interpreters.spirv import disassemble
from ..base import Unanswered

_STEPS = 1_000_000


def interpreted(kernel: Callable[..., Any], refused: tuple[str, ...]) -> Callable[..., Any]:
    """Wraps `kernel` so that its shaders are interpreted, not sent to the device. An opcode in `refused` raises."""
    runtime = import_module("numba_vulkan.runtime")
    # Its probes of the device, which decide what code it makes, are for the real driver to answer.
    runtime.get_device()

    def launch(device: Any, *args: Any) -> None:
        try:
            _launch(refused, device, *args)
        except OutOfSteps:
            raise Unanswered("the shader is too slow to interpret") from None
        except Fault:
            raise
        except NotUnderstood as error:
            raise Unanswered(f"the interpreter does not know {error}") from None
        except Exception as error:
            # These are numba-vulkan's insides, which may change with any version.
            raise Unanswered(f"the launch could not be interpreted ({type(error).__name__}: {error})") from error

    return partial(_with_launches, runtime.Device, launch, kernel)


def _with_launches(device: type, launch: object, kernel: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    with mock.patch.multiple(device, run=launch, launch=launch):
        return kernel(*args, **named)


def _launch(
    refused: tuple[str, ...], device: Any, shader: Any, groups: tuple[int, ...], arrays: list[Any], push: bytes = b""
) -> None:
    bound = {binding: array for binding, array in enumerate(arrays) if array is not None} | shader.constants
    contents = {binding: _bytes_of(device, array) for binding, array in bound.items()}
    machine = Machine(push, LibmMath(), _STEPS)
    addresses = {binding: machine.allocate(len(data)) for binding, data in contents.items()}
    places = {
        binding: slice(at - BASE_ADDRESS, at - BASE_ADDRESS + len(contents[binding]))
        for binding, at in addresses.items()
    }
    for binding, place in places.items():
        machine.memory[place] = contents[binding].tobytes()
    assembly = disassemble(shader.spirv, "--raw-id", "--no-header", "--no-color")
    interpreter = LogicalGroupInterpreter(assembly, machine, addresses, BASE_ADDRESS, refused)
    interpreter.launch(Launch(_three(groups), _three(shader.local_size), device.info.subgroup_size))
    for binding in shader.written_bindings & bound.keys():
        contents[binding][:] = np.frombuffer(bytes(machine.memory[places[binding]]), np.uint8)
        if not isinstance(bound[binding], np.ndarray):
            device._upload(bound[binding]._buffer, contents[binding])


def _three(axes: tuple[int, ...]) -> tuple[int, int, int]:
    x, y, z, *_ = *axes, 1, 1
    return x, y, z


def _bytes_of(device: Any, array: Any) -> np.ndarray:
    """Returns a view of a host array's bytes, or a copy of a device array's whole buffer."""
    if isinstance(array, np.ndarray):
        return array.reshape(-1).view(np.uint8)
    data = np.empty(array._nbytes, np.uint8)
    device._download(array._buffer, data)
    return data
