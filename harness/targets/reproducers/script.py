"""A reproducer for another compiler: a script that needs only that compiler and NumPy."""

from dataclasses import replace

from ....oracles.case import Case, Result
from ..base import BaseTarget
from ..outcomes import Outcome, Trouble
from .python import CHECK, call_lines, scalar_call_lines, takes_only_scalars

_HEAD = '''\
"""Exits with a status other than 0 while the fault is there. The compiler must be importable."""

import faulthandler
import sys

import numpy as np
from numpy import inf, nan

faulthandler.enable()
'''
# In the harness a wild access meets such pages. In an ordinary process it might by luck meet none.
_FENCED = '''
def fenced(size, value, dtype):
    """An array between pages that cannot be touched."""
    import ctypes, mmap

    fence, room = 1 << 24, size + -size % mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * fence), dtype)
    memory[fence : fence + room] = value
    for start in (0, fence + room):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(fence), 0)
    return memory[fence : fence + size]

'''
_SECONDS_TO_COMPILE, _SECONDS_TO_RUN = 120, 10
_GUARD_BYTES = 4096


def accepting_script(target: BaseTarget, source: str) -> str:
    """Returns a script that checks that an invalid program is refused, or "" if the target cannot script that."""
    asking = target.accepting_script(source)
    return asking and f'{_head(target)}{asking}sys.exit("it was accepted, but must be refused" if accepted else 0)\n'


def compiling_script(target: BaseTarget, case: Case, source: str) -> str:
    """Returns a script that compiles the case's kernel."""
    in_c_order = all(array.flags.c_contiguous for given in case.inputs for part in given.arrays() for array in part)
    kernel = replace(target.kernel(case.program, case.entry, source), in_c_order=in_c_order)
    return _head(target) + target.script(kernel).rstrip("\n") + "\n"


def calling_script(
    target: BaseTarget, case: Case, expected: tuple[Result, ...], trouble: Trouble, with_surroundings: bool
) -> str:
    """Returns the rest of a `compiling_script`, which calls the kernel in the way that shows the `trouble`."""
    limit = _time_limit(max(_SECONDS_TO_RUN, target.run_seconds))
    if expected and trouble.outcome is not Outcome.STRAY_WRITE and takes_only_scalars(case):
        lines = [limit, *scalar_call_lines(case, expected)]
    elif "SIGSEGV" in trouble.detail:
        lines = [_FENCED, limit, *call_lines(case, expected, full="fenced", with_surroundings=with_surroundings)]
    else:
        lines = [limit, *call_lines(case, expected, guard=_GUARD_BYTES, with_surroundings=with_surroundings)]
    return "\n".join([CHECK, *lines]) + "\n"


def _head(target: BaseTarget) -> str:
    return _HEAD + _time_limit(_SECONDS_TO_COMPILE * target.compile_scale) + "\n\n"


def _time_limit(seconds: float) -> str:
    return f"faulthandler.dump_traceback_later({seconds:g}, exit=True)  # a hang is a failure too"
