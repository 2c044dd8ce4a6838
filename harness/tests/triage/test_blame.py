"""An outside tool is blamed only when what it was given is right."""

import numpy as np
import pytest
from samebits.compiler.options import Options
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.mutation.edits import Edit
from samebits.harness.tests.triage.test_explain import IMPORTS, target_named, wrapped
from samebits.harness.triage import Failure
from samebits.harness.triage.interpreting import stages
from samebits.harness.triage.interpreting.blame import find_wrong_stage, place_blame
from samebits.harness.triage.interpreting.stages import BACKEND, EMITTER, Question, interpret_stages
from samebits.harness.triage.records import cause_id
from samebits.harness.userfiles import tasks_for
from samebits.oracles.case import Case, Input, Operand, contiguous_input
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.dtypes import FLOAT64
from samebits.oracles.printer import print_program
from samebits.oracles.reader import read_text

DIVIDE = """
def kernel(a: Array[Float64], out: Array[Float64]) -> None:
    for i in range(len(a)):
        out[i] = a[i] / 3.0
"""
LOCAL = """
import math
def kernel(a: Array[Float64], out: Array[Float64]) -> None:
    t = [0.0] * 10
    u = [1.0]
    for i in range(len(a)):
        t[i % 10] += a[i]
    out[0] = t[9] + u[0] + math.exp(a[0])
"""


def case_of(source, out_start=40, out_step=1):
    """`a` is at the start of a buffer, which `out` shares."""
    a, out = (Operand(FLOAT64, (32,), (8 * step,), 0, 8 * at) for at, step in ((0, 1), (out_start, out_step)))
    memory = np.arange(1.0, 81.0).tobytes()
    return Case(read_text(IMPORTS + source).program, "kernel", (Input((memory,), (a, out), ()),))


def edit(file, old, new):
    return Edit("test/edit", "", "", "", file, old, new)


def blame_of(judge, case, target):
    task = Task(case)
    failure = Failure(task, target, judge.judge([task], [target])[0].verdicts[target.name])
    assert failure.verdict.outcome.failed
    return place_blame(judge, failure, find_wrong_stage(judge, failure), ())


NO_BACK = edit("passes/loops/overlap.py", "low = builder.offset(low, ", "_ = builder.offset(low, ")


def test_a_false_ivdep_is_laid_to_the_pass_that_made_it():
    with Judge(worker_hook=NO_BACK.apply) as judge:
        blame = blame_of(judge, case_of(DIVIDE, 41, -1), target_named("c"))
    assert blame.culprit == "pass vectorize"
    assert "iterations are independent" in blame.evidence[0]


def first_wrong_stage(fault, case, backend):
    (given,) = case.inputs
    expected = Oracle(case.program, "kernel", LibmMath()).run(given).results
    question = Question(print_program(case.program), "kernel", Options(backend), given, expected)
    assert interpret_stages([question])[0].stage == BACKEND
    fault.apply()
    try:
        return interpret_stages([question])[0]
    finally:
        fault.revert()


C_EMITTER, C_BACKEND = "backends/c/emitter.py", "backends/c/backend.py"


@pytest.mark.parametrize(
    ("file", "old", "new", "source", "words"),
    [
        (C_EMITTER, "packed, may_alias", "packed", DIVIDE, "holds no other type"),
        (C_EMITTER, "packed, may_alias", "may_alias", DIVIDE, "is aligned"),
        (C_EMITTER, "_cell *)(at))", "_cell *)__builtin_assume_aligned((void *)(at), 32))", DIVIDE, "assume_aligned"),
        (C_EMITTER, "_cell *)(at))", "_cell *restrict)(at))", DIVIDE, "`restrict`"),
        (C_EMITTER, 'else "static"', 'else "static __attribute__((const))"', DIVIDE, "`const`"),
        (C_EMITTER, 'self.line(f"{label}:;")', 'self.line(f"{label}:; INDEPENDENT")', DIVIDE, "no pass has shown"),
        (
            C_EMITTER,
            '"vectors": VECTOR_MACROS',
            '"vectors": VECTOR_MACROS.replace("no-trapping", "fast")',
            DIVIDE,
            "fast",
        ),
        (C_BACKEND, '"-ffp-contract=off",', "", DIVIDE, "without -ffp-contract=off"),
        (C_BACKEND, '"-fno-math-errno",', '"-ffast-math",', DIVIDE, "own flag -ffast-math"),
        (C_BACKEND, "(*TRANSCENDENTAL, ", "(", LOCAL, "without -fno-builtin-exp"),
    ],
)
def test_what_the_c_emitter_promises_by_itself_is_laid_to_it(file, old, new, source, words):
    located = first_wrong_stage(edit(file, old, new), case_of(source), "c")
    assert (located.stage, words in located.symptom) == (EMITTER, True), located.symptom


@pytest.mark.parametrize(
    ("file", "old", "new", "stage"),
    [
        ("frontend/arrays.py", "builder.for_(zero(I64), view", "builder.for_(view.shape[0], view", "front end"),
        ("backends/qbe/emitter.py", "(op.attr + 7) // 8 * 8", "min(op.attr, 72)", EMITTER),
    ],
)
def test_qbe_is_not_blamed_for_a_local_array_that_is_unset_or_too_small(file, old, new, stage):
    assert first_wrong_stage(edit(file, old, new), case_of(LOCAL), "qbe").stage == stage


def test_qbe_is_not_blamed_for_a_read_past_an_array_whose_value_is_dropped():
    old = "if dtype is FLOAT16:\n        return"
    stray = f"builder.load(dtype.type, builder.offset(address, const(I64, -8)))\n    {old}"
    located = first_wrong_stage(edit("abi.py", old, stray), case_of(DIVIDE), "qbe")
    assert (located.stage, located.symptom) == ("front end", "is invalid: it reads outside every array")


def test_a_c_compiler_that_is_wrong_only_in_vector_loops_is_blamed(tmp_path):
    """In place, each iteration loads what it stores itself, and the promise holds."""
    script = """sed -i '/INDEPENDENT while/,/^}/s| / | * |' "$file" """
    with Judge() as judge:
        blame = blame_of(judge, case_of(DIVIDE, 0), target_named("c", tools=wrapped(tmp_path, "cc", script)))
    assert blame.culprit == "C compiler"
    assert cause_id(blame.scope, blame.basis, blame.key) == "bd940895"


def test_check_has_the_overlaps_that_show_a_false_ivdep(tmp_path):
    (tmp_path / "k.py").write_text(IMPORTS + DIVIDE)
    with Judge(worker_hook=NO_BACK.apply) as judge:
        (judgement,) = judge.judge(list(tasks_for(tmp_path / "k.py").values()), [target_named("c")])
    assert judgement.failures


def test_a_pass_that_never_ends_or_leaves_illegal_ir_is_named(monkeypatch):
    monkeypatch.setattr(stages, "_SECONDS_A_STAGE", 1)
    spins = edit("passes/hoist.py", "    (body,) = loop.regions\n", "    while loop:\n        pass\n")
    idles = edit("lowering/legalize.py", "{name: _legalize(function, target, math) for", "{name: function for")
    found = [first_wrong_stage(fault, case_of(DIVIDE), "qbe") for fault in (spins, idles)]
    assert [each.stage for each in found] == ["pass hoist", "pass legalize"]
    assert "CPU-seconds" in found[0].symptom


def test_a_pass_that_raises_inside_another_is_named():
    raises = edit("passes/narrowing.py", "    conversions = (", "    1 / 0\n    conversions = (")
    assert first_wrong_stage(raises, case_of(DIVIDE), "direct").stage == "pass narrow"


@pytest.mark.parametrize(
    ("backend", "file", "old", "new", "part"),
    [
        ("direct", "direct/control.py", "self.start((header,), op.args)", "pass", "selection"),
        ("direct", "direct/control.py", "reached.update(block.successors)", "pass", "selection"),
        ("direct", "direct/scan.py", "self.release(block.params)", "1 / 0", "allocation"),
        ("qbe", "qbe/emitter.py", 'self.lines.append(f"{label}.{arm}")', "pass", EMITTER),
    ],
)
def test_malformed_code_is_laid_to_the_part_that_made_it(backend, file, old, new, part):
    located = first_wrong_stage(edit(f"backends/{file}", old, new), case_of(DIVIDE), backend)
    assert (located.stage, located.part) == (EMITTER, part)


def test_a_hang_of_a_kernel_with_no_result_is_laid_to_its_pass():
    program = read_text("def kernel(n: int) -> None:\n    while n:\n        n = n & (n - 1)\n").program
    endless = edit(
        "passes/fold.py", "    constants = [", "    if op.name == 'and':\n        return op.args[0]\n    constants = ["
    )
    with Judge(worker_hook=endless.apply) as judge:
        blame = blame_of(judge, Case(program, "kernel", (contiguous_input([np.array(5)]),)), target_named("qbe"))
    assert blame.culprit == "pass fold"
