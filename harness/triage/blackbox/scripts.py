"""A reproducer that needs only the compiler under test and NumPy, and the one run that it gets before it is filed."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome
from ...targets.reproducers.python import CHECK, call_lines, scalar_call_lines, takes_only_scalars
from ..records import Failure
from .reducing import promised_part

SCRIPT = "reproduce.py"
_HEAD = '''\
"""Exits with a status other than 0 while the fault is there."""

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
_BROKEN_SCRIPT = re.compile(r"(?m)^(NameError|ModuleNotFoundError|ImportError: cannot import|SyntaxError|Indentation)")


def tried_reproducer(failure: Failure, target: BaseTarget) -> tuple[str, str]:
    """The shortest script that shows the fault; or if none does, the shortest and what it did."""
    short = reproducer(failure, target)
    doubt = short and doubt_about(short, failure)
    if (
        doubt
        and (long := reproducer(failure, target, with_surroundings=True)) != short
        and not doubt_about(long, failure)
    ):
        return long, ""
    return short, doubt


def reproducer(failure: Failure, target: BaseTarget, with_surroundings: bool = False) -> str:
    """Returns a script that shows the failure, or "" if the target cannot script compiling an invalid program."""
    head = _HEAD + _time_limit(_SECONDS_TO_COMPILE * target.compile_scale) + "\n\n"
    case = failure.task.case
    if case is None:
        asking = target.accepting_script(failure.source)
        return asking and f'{head}{asking}sys.exit("it was accepted, but must be refused" if accepted else 0)\n'
    in_c_order = all(array.flags.c_contiguous for given in case.inputs for part in given.arrays() for array in part)
    kernel = replace(target.kernel(case.program, case.entry, failure.source), in_c_order=in_c_order)
    lines = [target.script(kernel).rstrip("\n")]
    if failure.needs_a_call:
        limit = _time_limit(max(_SECONDS_TO_RUN, target.run_seconds))
        call = promised_part(case, target), failure.verdict.expected
        if failure.verdict.expected and failure.verdict.outcome is not Outcome.STRAY_WRITE and takes_only_scalars(case):
            lines += [CHECK, limit, *scalar_call_lines(*call)]
        elif "SIGSEGV" in failure.verdict.detail:
            lines += [CHECK, _FENCED, limit, *call_lines(*call, full="fenced", with_surroundings=with_surroundings)]
        else:
            lines += [CHECK, limit, *call_lines(*call, guard=_GUARD_BYTES, with_surroundings=with_surroundings)]
    return head + "\n".join(lines) + "\n"


def _time_limit(seconds: float) -> str:
    return f"faulthandler.dump_traceback_later({seconds:g}, exit=True)  # a hang is a failure too"


def doubt_about(script: str, failure: Failure) -> str:
    """Runs the script. Returns "" if it shows the fault, and otherwise says what it did."""
    with tempfile.TemporaryDirectory(prefix="samebits-") as folder:
        Path(folder, SCRIPT).write_text(script, encoding="utf-8")
        done = subprocess.run([sys.executable, SCRIPT], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    errors = done.stderr.decode(errors="replace").strip()
    if done.returncode == 0:
        return "exits with status 0"
    is_about_values = failure.verdict.outcome in (Outcome.WRONG_VALUE, Outcome.STRAY_WRITE)
    if _BROKEN_SCRIPT.search(errors) or (is_about_values and "Traceback (most recent call last)" in errors):
        return f"fails in another way: {errors.splitlines()[-1]}"
    return ""
