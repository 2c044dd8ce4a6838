"""Writes `reproduce.py`: the target's own script, the inputs, and a comparison that needs only NumPy."""

from __future__ import annotations

import ast
import re
import subprocess

from ....oracles.ordinary.calls import Call
from ....oracles.ordinary.standalone import KERNEL
from ...judge import Judge
from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome
from ...workers.clock import TOOLS
from ..findings import FindingBundle
from ..reproducing import run_script

SCRIPT = "reproduce.py"
SHOWN = re.compile(r"(?m)^(They differ|compiled: it raised|The compiled function did not return)")
_RUNS_TO_MEET_A_RACE, _SECONDS = 200, 1000
_DEATHS = (Outcome.CRASH, Outcome.HANG, Outcome.COMPILER_CRASH, Outcome.STRAY_WRITE)

_IN_A_CHILD = """\
import signal
import subprocess
import sys

# It may not end by itself, so it runs in a process of its own.
if sys.argv[1:] != ["child"]:
    status = subprocess.run([sys.executable, __file__, "child"]).returncode
    if status not in (0, 1):
        print(f"The compiled function did not return: its process ended with the status {status}.")
    sys.exit(1 if status else 0)
# Nor may the compiler.
signal.alarm(900)
"""

_IMPORTS = """\
import copy
import itertools
import sys
from collections.abc import MutableSequence

import numpy as np
"""

_SAME = '''\
def same(right, got):
    """All NaNs are one value, and 0.0 is not -0.0. Arrays must have one dtype and shape, and scalars one value."""
    if hasattr(right, "keys") and hasattr(got, "keys"):
        return set(right.keys()) == set(got.keys()) and all(same(right[key], got[key]) for key in right.keys())
    if isinstance(right, (tuple, MutableSequence)) and isinstance(got, (tuple, MutableSequence)):
        is_alike = isinstance(right, tuple) == isinstance(got, tuple) and len(right) == len(got)
        return is_alike and all(map(same, right, got))
    if not isinstance(right, (np.ndarray, np.generic, int, float, complex)):
        if not callable(right) and getattr(right, "__dict__", None):
            return all(same(value, getattr(got, name, None)) for name, value in vars(right).items())
        return callable(right) or right == got
    if not isinstance(got, (np.ndarray, np.generic, int, float, complex)):
        return False
    a, b = np.asarray(right), np.asarray(got)
    if a.shape != b.shape{typed}:
        return False
    if a.dtype.names or "c" in (a.dtype.kind, b.dtype.kind):
        parts = [(a[name], b[name]) for name in a.dtype.names or ()] or [(a.real, b.real), (a.imag, b.imag)]
        return all(same(*part) for part in parts)
    if a.dtype.kind == b.dtype.kind == "f":
        return bool(np.all((a == b) & (np.signbit(a) == np.signbit(b)) | np.isnan(a) & np.isnan(b)))
    return a.tolist() == b.tolist()
'''

_RUN = """\
def run(function):
    arguments = inputs()
    result = function(*arguments)
    if hasattr(result, "__next__"):
        result = [copy.deepcopy(item) for item in itertools.islice(result, 10_000)]
    return result, arguments
"""

_RUN_WITH_MARGINS = '''\
def run(function):
    """Puts each array's memory between margins, and returns those too, so that a write outside it shows."""
    arguments, memories = list(inputs()), {}
    for position, array in enumerate(arguments):
        if isinstance(array, np.ndarray):
            owner = array.base if isinstance(array.base, np.ndarray) else array
            margin = bytes(range(256)) * 16
            _, memory = memories.setdefault(id(owner), (owner, bytearray(margin + owner.tobytes("A") + margin)))
            offset = len(margin) + array.ctypes.data - owner.ctypes.data
            arguments[position] = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
    return function(*arguments), [np.frombuffer(memory, np.uint8) for _, memory in memories.values()]
'''

_MAIN = """\
np.seterr(all="ignore")
np.set_printoptions(floatmode="unique")
right = run(python)
print("Python:  ", repr(right[0]), flush=True)
{alarm}try:
    {run}
except Exception as error:
    print(f"compiled: it raised {{error!r}}")
    sys.exit(1)
print("compiled:", repr(got[0]))
if not same(right[1], got[1]):
    print("The arguments afterwards, in Python:", right[1])
    print("The arguments afterwards, compiled: ", got[1])
print("They agree." if same(right, got) else "They differ.")
sys.exit(0 if same(right, got) else 1)
"""
_ONCE = "got = run(compiled)"
_REPEATEDLY = f"""# It does not go wrong every time.
    for _ in range({_RUNS_TO_MEET_A_RACE}):
        if not same(right, got := run(compiled)):
            break"""
_AND_STIRRING_THE_HEAP = """got = run(compiled)
    # Damage to the heap shows only when malloc next meets it.
    run(compiled)
    libc = ctypes.CDLL(None)
    for size in [*range(24, 1033, 16)] * 8:
        libc.malloc(size)"""
_ALARM = """\
# It is ended after 15 CPU-seconds, or after two minutes asleep.
signal.setitimer(signal.ITIMER_PROF, 15)
signal.alarm(120)
"""


def reproducer(
    target: BaseTarget, docstring: str, text: str, call: Call, inputs: str, outcome: Outcome, typed: bool, varies: bool
) -> str:
    """Returns a script that exits with 1 while the `kernel` of `text` fails on `inputs`, the source of `call`.

    Unless `typed`, dtypes do not count. If its result `varies`, it is run many times.
    """
    is_hang, is_crash = outcome is Outcome.HANG, outcome is Outcome.CRASH
    once = _AND_STIRRING_THE_HEAP if is_crash else _ONCE
    script = target.function_script(text, KERNEL, call.values())
    imports = "import ctypes\n" * is_crash + _IMPORTS
    parts = [
        docstring + f"\n{_IN_A_CHILD}" * (outcome in _DEATHS) + f"\n{script}",
        imports,
        inputs,
        _SAME.format(typed=" or (a.ndim and a.dtype != b.dtype)" * typed),
        _RUN_WITH_MARGINS if outcome is Outcome.STRAY_WRITE else _RUN,
        _MAIN.format(alarm=_ALARM * is_hang, run=_REPEATEDLY if varies else once),
    ]
    return "\n\n".join(parts)


def given_text(target: BaseTarget, text: str, name: str, call: Call) -> str:
    """Returns what the compiler is given for a text, which its script binds to SOURCE, or "" if that is the text."""
    for node in ast.parse(target.function_script(text, name, call.values())).body:
        match node:
            case ast.Assign([ast.Name("SOURCE")], ast.Constant(str(given))) if given != text:
                return given
    return ""


def doubt_about(judge: Judge, bundle: FindingBundle) -> str:
    """Runs a finding's reproducer. Returns "" if it shows the fault, and otherwise says what it did."""
    if SCRIPT not in bundle.files:
        return ""
    try:
        with judge.clock.timing(TOOLS, children=TOOLS):
            done = run_script(bundle.files[SCRIPT], _SECONDS)
    except subprocess.TimeoutExpired:
        return "does not end"
    # A compiler that runs in a process of its own fails before the script has printed anything.
    is_shown = bundle.finding.kind == Outcome.COMPILER_CRASH or SHOWN.search(done.stdout.decode(errors="replace"))
    if done.returncode == 1 and is_shown:
        return ""
    error = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"fails in another way: {error}" if done.returncode else "exits with the status 0"
