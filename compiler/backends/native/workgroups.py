"""Launches a workgroup kernel on a CPU, through the function of `Export.as_function`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...arguments import bind_arguments
from ...errors import Divergence
from ...ir.exports import LAUNCH_PARAMETER, Export
from ...ir.workgroups import Workgroup
from ...launch import CPU_LIMITS, Launch, Printed, WorkgroupKernel
from ...lowering.workgroups.block import Header, records_end


def make_workgroup_kernel(export: Export, function: Callable[..., Any]) -> WorkgroupKernel:
    """`function` calls the compiled `export.as_function`, with the launch block as a keyword argument."""
    workgroup = export.workgroup
    assert workgroup
    length = records_end(workgroup)  # only the compiled code knows how much more it needs

    def run(launch: Launch, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Printed | None:
        nonlocal length
        while True:
            block = launch_block(launch, length)
            try:
                status = int(function(*args, **kwargs, **{LAUNCH_PARAMETER.name: block}))
            except TypeError as error:
                raise _without_block(export, args, kwargs) or error from None
            if status >= 0:
                return read_outcome(workgroup, status, block)
            length = -status

    return WorkgroupKernel(export, CPU_LIMITS, run)


def _without_block(export: Export, args: Sequence[Any], kwargs: Mapping[str, Any]) -> TypeError | None:
    """What is wrong with the arguments, in words that do not count the launch block among them."""
    try:
        bind_arguments(export, args, kwargs)
    except TypeError as error:
        return error
    return None


def launch_block(launch: Launch, length: int) -> np.ndarray:
    block = np.empty(length, np.int64)
    block[: Header.END] = (*launch.groups, *launch.size, launch.subgroup_size, 0)
    return block


def read_outcome(workgroup: Workgroup, status: int, block: np.ndarray) -> Printed | None:
    """What a launch that has run printed. Raises Divergence if that is how it ended."""
    if status:
        raise Divergence(workgroup.divergences[status - 1])
    return Printed(int(block[Header.PRINT_CALLS]), block[Header.END :].view(np.uint32)) if workgroup.lines else None
