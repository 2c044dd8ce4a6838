"""What is generated is valid, covers the language, and lets faults show."""

import ast
import math
import pickle
import statistics
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samebits.compiler import CompileError
from samebits.compiler.driver import analyze_text
from samebits.generators import degenerate_share, features, generate, generate_from
from samebits.generators.choices import ByteChoices, RandomChoices
from samebits.generators.features import layout_features
from samebits.generators.features.measures import count_operations, off_by_one, same_results, written_outputs
from samebits.generators.programs import invalid
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.oracles import tree as t
from samebits.oracles.checker import check
from samebits.oracles.dtypes import DTYPES, FLOAT32, FLOAT64, INTEGERS
from samebits.oracles.elements import outer_shape
from samebits.oracles.errors import KernelError
from samebits.oracles.mathnames import INEXACT
from samebits.oracles.reader import read_text


def points(case):
    function = case.function
    if function.kind == "plain":
        return len(case.inputs)
    core = len(function.layout.outputs[0]) if function.layout else 0
    return sum(math.prod(call.outputs[0].shape[: len(call.outputs[0].shape) - core]) for call in case.inputs)


def test_a_seed_and_an_index_fix_a_trial(trials):
    assert generate(1, 40) == trials[40] == pickle.loads(pickle.dumps(trials[40]))
    assert generate(2, 40).source != trials[40].source


def test_no_choices_give_the_simplest_kernel():
    (kernel,) = generate_from(ByteChoices(b"")).case.program.functions
    assert t.count_statements(kernel) == 1


@settings(max_examples=120, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.binary(max_size=60), repeats=st.integers(1, 30))
def test_any_bytes_are_a_kernel_that_reads_back_and_is_judged(verdicts_of, data, repeats):
    trial = generate_from(ByteChoices(data * repeats), largest=80)
    if trial.case:
        assert all(verdict.judged for verdict in verdicts_of(trial.case))
        analyze_text(trial.source)


def test_printed_kernels_mean_the_same_when_read_back(trials, verdicts_of):
    for trial in trials[:60]:
        if trial.case:
            read = replace(trial.case, program=read_text(trial.source).program)
            assert same_results(verdicts_of(trial.case), verdicts_of(read)), trial.source


def test_every_input_is_judged_and_most_outputs_say_something(fresh, verdicts_of):
    outputs = []
    for case in fresh[:250]:
        verdicts = verdicts_of(case)
        assert [verdict.reason for verdict in verdicts if not verdict.judged] == []
        assert max(verdict.depth for verdict in verdicts) < 30
        outputs += written_outputs(verdicts)
    degenerate, total = degenerate_share(outputs)
    assert 0.05 < degenerate / total < 0.25


def test_degenerate_outputs_are_counted():
    floats = np.array([0.0, -0.0, np.nan, np.inf, 5e-324, 1.0])
    assert degenerate_share([floats, np.array([0, 7], np.int8), np.array([False])]) == (5, 8)


def test_a_wrong_result_in_most_operations_reaches_an_output(fresh, verdicts_of):
    choices = RandomChoices(0)
    pairs = [(case, off_by_one(case, choices)) for case in fresh[:120]]
    shown = [not same_results(verdicts_of(case), verdicts_of(wrong)) for case, wrong in pairs if wrong]
    assert statistics.mean(shown) > 0.7


def test_a_dropped_addition_of_zero_shows(fresh, verdicts_of):
    zeros = (t.Literal(0.0), t.Cast(FLOAT32, t.Literal(0.0)))

    def drop(node):
        return node.left if isinstance(node, t.Binary) and node.op == "+" and node.right in zeros else node

    changed = [(case, replace(case, program=t.transform(case.program, drop))) for case in fresh]
    assert sum(a.program is not b.program and not same_results(verdicts_of(a), verdicts_of(b)) for a, b in changed) >= 4


def test_sizes_and_numbers_of_inputs(fresh):
    sizes = [count_operations(case.program) for case in fresh]
    assert min(sizes) <= 2 and statistics.median(sizes) >= 25 and max(sizes) > 200
    assert min(map(points, fresh)) >= 32
    assert 20 < max(len(case.function.params) for case in fresh) <= 64


def test_every_form_and_every_operation_on_every_type_turns_up(fresh_features):
    forms = {
        "kind": "plain vectorize guvectorize",
        "flow": "if while for-range for-each range-step break continue loop-else early-return assert conditional "
        "short-circuit chain walrus augmented tuple-assignment chained-assignment constant expression-statement",
        "call": "helper kernel recursive keyword default view",
        "array": "local view row shape tuple-index negative-index slice slice-step",
        "layout": "reversed stepped fortran broadcast offset unaligned empty overlap",
    }
    floats, operations = (FLOAT32, FLOAT64), {*t.OPERATION_NAMES.values(), "neg", "abs", "min", "max"}
    wanted = {f"{family}:{name}" for family, names in forms.items() for name in names.split()}
    wanted |= {f"type:{dtype}" for dtype in DTYPES}
    wanted |= {f"op:{name}:{dtype}" for name in operations - {"div"} for dtype in INTEGERS}
    wanted |= {f"op:{name}:{dtype}" for name in operations - {"and", "or", "xor", "shl", "shr"} for dtype in floats}
    wanted |= {f"cast:{a}:{b}" for a in INTEGERS + floats for b in INTEGERS + floats if a is not b}
    wanted |= {f"{access}:{dtype}" for access in ("load", "store") for dtype in INTEGERS + floats}
    found = frozenset().union(*fresh_features)
    assert wanted - found == set()
    assert {feature.split(":")[1] for feature in found if feature.startswith("math:")} >= {*INEXACT, "fmod", "round"}


def test_what_some_backends_lack_or_compile_slowly_is_rationed(fresh_features):
    def share(prefixes):
        return statistics.mean(any(item.startswith(prefixes) for item in found) for found in fresh_features)

    assert 0.02 < share(("type:Float16", "type:Complex")) < 0.07
    assert 0.1 < share(tuple(f"math:{name}:" for name in INEXACT)) < 0.25


def test_variants_keep_the_results_of_the_kernel_before_them(trials, verdicts_of):
    seen = Counter()
    for trial in trials:
        if trial.origin == "fresh":
            base = trial.case
        elif trial.origin in ("other-layouts", "dead-code"):
            assert trial.case != base
            assert same_results(verdicts_of(base), verdicts_of(trial.case)), trial.source
        elif trial.origin == "constant-argument":
            assert trial.case.inputs == base.inputs
            assert all(verdict.judged for verdict in verdicts_of(trial.case))
        assert trial.passes_off == (trial.origin == "passes-off")
        assert (trial.case is None) == (trial.refusal is not None) == (trial.origin == "invalid")
        seen[trial.origin] += 1
    assert len(seen) == 6 and 5 < seen["invalid"] < 30


@pytest.mark.parametrize(("number", "entry"), [*enumerate(invalid.STATEMENT_FAULTS + invalid.MODULE_FAULTS)])
def test_an_invalid_program_is_refused_with_its_code(fresh, number, entry):
    code, fault = entry
    program = fresh[number].program
    source = invalid.with_fault(RandomChoices(number), program, fault, in_function=entry in invalid.STATEMENT_FAULTS)
    with pytest.raises(CompileError) as refusal:
        analyze_text(source)
    assert code in {diagnostic.code for diagnostic in refusal.value.diagnostics}
    with pytest.raises(KernelError, match=code):
        check(read_text(source).program)


def test_backends_agree_with_the_oracle(trials):
    small = [trial for trial in trials if trial.case and len(trial.source) < 1200]
    chosen = [
        trial for trial in small if not any("Complex" in x or "Float16" in x for x in features(trial.case.program))
    ]
    targets = make_targets(["c", "qbe", "direct", "vulkan"], TargetSettings())
    with Judge() as judge:
        judgements = judge.judge([Task(trial.case, trial.source) for trial in chosen[:12]], targets)
    assert {verdict.outcome for judgement in judgements for verdict in judgement.verdicts.values()} == {Outcome.AGREED}


def test_a_share_of_kernels_gets_long_arrays_in_the_outer_and_the_core_dimension(fresh):
    lengths = {"outer": [], "guvectorize": [], "plain": []}
    for case in fresh:
        for call in case.inputs:
            outer = outer_shape(case.function, call)
            longest = max([0, *(extent for operand in call.arguments for extent in operand.shape)])
            if longest > 72:
                place = "outer" if longest in outer else case.function.kind
                lengths[place].append((longest, frozenset(layout_features(call, case.function))))
    for found in lengths.values():
        assert sum(length > 2048 for length, layouts in found if not layouts) >= 3
        assert any(layouts for _, layouts in found)
        assert {length - 2 ** round(math.log2(length)) for length, _ in found} > {-1, 0, 1}
    assert 0.4 < sum(map(len, lengths.values())) / len(fresh) < 0.9


def test_postyp_takes_every_annotation(trials):
    names = vars(pytest.importorskip("postyp"))
    annotations = {
        ast.unparse(node.annotation)
        for trial in trials
        if trial.case
        for node in ast.walk(ast.parse(trial.source))
        if isinstance(node, ast.arg | ast.AnnAssign)
    }
    assert {"int", "Array[Int64]"} <= annotations
    for annotation in annotations:
        eval(annotation.replace("postyp.", ""), dict(names))
