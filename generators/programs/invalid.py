"""Invalid programs: a valid one with a single fault put in, and the code with which it must be refused."""

from __future__ import annotations

import re
import textwrap
from dataclasses import replace

from ...oracles.printer import print_program
from ...oracles.tree import Evaluate, Name, Program, replace_at
from ..choices import Choices
from .kernels import ENTRY
from .variants import reachable_statements

_PLACE = "FAULT_GOES_HERE"

# Statements, for any place in a kernel. They use only builtins and names that start with `bad`.
STATEMENT_FAULTS = (
    ("PP000", "bad = (1 +"),
    ("PP000", "bad = 1 $ 2"),
    ("PP002", 'bad = eval("1")'),
    ("PP002", "bad = len(locals())"),
    ("PP003", 'bad = getattr(1.0, "real")'),
    ("PP004", 'bad = __import__("math")'),
    ("PP006", "global bad"),
    ("PP025", "bad = 1\ndel bad"),
    ("PP030", "yield 1"),
    ("PP031", "yield from [1]"),
    ("PP032", "bad = lambda: 1"),
    ("PP024", "bad = max(*[1, 2])"),
    ("PP100", "bad = 1.5 & 1"),
    ("PP100", "bad = ~1.5"),
    ("PP100", "bad = 1 << 2.0"),
    ("PP100", "bad = 1j < 2j"),
    ("PP100", "bad = 2j // 1"),
    ("PP100", "bad = [1, 2]\nbad[0.0] = 3"),
    ("PP101", "bad = 0\nbad += 0.5"),
    ("PP101", "bad = 1\nbad = bad / 2"),
    ("PP101", "bad: bool = 1"),
    ("PP101", "bad: float = 1j"),
    ("PP101", "bad = [0] * 3\nbad[1] = 2.5"),
    ("PP101", "for bad in range(2.0):\n    pass"),
    ("PP102", "bad = 1\nbad = bad + 18446744073709551615"),
    ("PP102", "bad = min(-1, 9223372036854775808)"),
    ("PP103", "bad = 18446744073709551616"),
    ("PP103", "bad = -9223372036854775809"),
    ("PP104", "if 1 < 2:\n    bad = 1\nbad_copy = bad"),
    ("PP104", "for bad in range(3):\n    pass\nbad_copy = bad"),
    ("PP104", "bad_test = 1 < 2\nif bad_test or (bad := 1):\n    bad_copy = bad"),
    ("PP104", "bad: int\nbad += 1"),
    ("PP105", "bad = bad_name + 1"),
    ("PP107", "bad: int = 1\nbad: float = 2.0"),
    ("PP107", "bad = 1.5\nfor bad in range(3):\n    pass"),
    ("PP108", "bad = abs(1, 2)"),
    ("PP109", "bad_size = 3\nbad = [0] * bad_size"),
    ("PP300", "bad = [1, 2]\nbad_copy = bad[0, 1]"),
    ("PP300", "bad = [1, 2]\nbad_copy = bad.shape[1]"),
    ("PP900", "bad = [1, 2]\nbad[0:1] = bad[1:]"),
    ("PP900", "try:\n    pass\nfinally:\n    pass"),
)

_GUFUNC = (
    "from postpyc import guvectorize as bad_gufunc\nfrom postyp import Array as BadArray, Int64 as Bad\n\n\n@bad_gufunc"
)

# Text for the end of a module.
MODULE_FAULTS = (
    ("PP008", "from . import bad"),
    ("PP009", "class Bad(metaclass=type):\n    pass"),
    ("PP010", "class Bad(int, float):\n    pass"),
    ("PP011", "async def bad(x: int) -> int:\n    return x"),
    ("PP020", "def bad(x) -> int:\n    return 1"),
    ("PP021", "def bad(x: int):\n    return x"),
    ("PP022", "def bad(*x: int) -> int:\n    return 1"),
    ("PP023", "def bad(**x: int) -> int:\n    return 1"),
    ("PP101", "def bad(x: float) -> int:\n    return x"),
    ("PP101", "def _bad(x: int) -> int:\n    return x\n\n\ndef bad(x: float) -> int:\n    return _bad(x)"),
    ("PP106", "def bad(x: int) -> int:\n    if x > 0:\n        return x"),
    ("PP106", "def bad(x: int) -> int:\n    while True:\n        if x:\n            break\n        return x"),
    ("PP108", "def bad(x: int) -> int:\n    return bad(x, x)"),
    ("PP108", "def bad(x: int) -> int:\n    return bad(x, x=x)"),
    ("PP108", "def bad(x: int) -> int:\n    return bad()"),
    ("PP301", _GUFUNC + '([], "(n),(n)->()")\ndef bad(a: BadArray[Bad], out: BadArray[Bad]) -> None:\n    pass'),
    ("PP301", _GUFUNC + '([], "(n)-()")\ndef bad(a: BadArray[Bad], out: BadArray[Bad]) -> None:\n    pass'),
    ("PP501", f"def {ENTRY}(x: int) -> int:\n    return x"),
    ("PP502", "from bad_module import bad_function\n\n\ndef bad(x: int) -> int:\n    return bad_function(x)"),
)

_TILE = "bad = gpu.shared(Bad, 4)\n"
# Statements for the start of a workgroup kernel, where `Bad` is Float32.
WORKGROUP_FAULTS = (
    ("PP100", f"{_TILE}gpu.atomic_xor(bad, 0, 1)"),
    ("PP100", "bad = gpu.subgroup_sum(1j)"),
    ("PP100", "bad = gpu.subgroup_shuffle(1, 0.0)"),
    ("PP101", f"{_TILE}gpu.atomic_add(bad, 0, 1j)"),
    ("PP108", "gpu.barrier(1)"),
    ("PP108", f"{_TILE}gpu.atomic_compare_exchange(bad, 0, 1.0)"),
    ("PP109", "bad = gpu.shared(Bad, gpu.local_size(0))"),
    ("PP109", "bad = gpu.local_id(gpu.group_id(0))"),
    ("PP300", "bad = gpu.global_id(3)"),
    ("PP300", f"{_TILE}gpu.atomic_add(bad, (0, 0), 1.0)"),
    ("PP302", f"if gpu.group_id(0):\n    {_TILE}"),
)

# Those that a target with a dialect may be given. It gets no invalid workgroup kernel.
CODES = tuple(sorted({code for code, _ in STATEMENT_FAULTS + MODULE_FAULTS}))


def make_invalid(choices: Choices, program: Program) -> tuple[str, str]:
    """The text of an invalid program, and its code."""
    if program.function(ENTRY).kind == "workgroup":
        code, fault = choices.pick(WORKGROUP_FAULTS)
        return with_workgroup_fault(program, fault), code
    code, fault = choices.pick(STATEMENT_FAULTS + MODULE_FAULTS)
    return with_fault(choices, program, fault, in_function=(code, fault) in STATEMENT_FAULTS), code


def with_fault(choices: Choices, program: Program, fault: str, *, in_function: bool) -> str:
    if not in_function:
        return f"{print_program(program)}\n\n{fault}\n"
    function = choices.pick(program.functions)
    path, statement, _ = choices.pick(reachable_statements(function))
    return _filled_in(program.with_function(replace_at(function, path, (Evaluate(Name(_PLACE)), statement))), fault)


def with_workgroup_fault(program: Program, fault: str) -> str:
    kernel = program.function(ENTRY)
    marked = program.with_function(replace(kernel, body=(Evaluate(Name(_PLACE)), *kernel.body)))
    return f"from postyp import Float32 as Bad\n{_filled_in(marked, fault)}"


def _filled_in(marked: Program, fault: str) -> str:
    return re.sub(f"( +){_PLACE}", lambda place: textwrap.indent(fault, place[1]), print_program(marked))
