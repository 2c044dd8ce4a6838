import math
import os
import pickle
from collections import Counter
from importlib import import_module

import pytest
from samebits.compiler import driver
from samebits.compiler.backends import BACKEND_NAMES
from samebits.compiler.backends.direct.assembly import EncodingError
from samebits.compiler.ir.evaluate import evaluate
from samebits.compiler.ir.types import BOOL, F64, I32, I64, PTR, const
from samebits.compiler.options import Options
from samebits.generators.edges import edge_values
from samebits.harness.mutation.catalogue import all_mutants, named, sampled, survivor_notes
from samebits.harness.mutation.edits import Edit, StaleMutant, written_mutants
from samebits.harness.mutation.rows import derived_mutants, neighbour, second_type, table_reader
from samebits.harness.mutation.running import MutantJudge, target_named
from samebits.harness.mutation.traces import trace
from samebits.harness.triage.interpreting.instances import Instance
from samebits.harness.triage.interpreting.isolation import wrong_ops
from samebits.harness.workers.process import WorkerDied
from samebits.oracles.dtypes import dtype_of

MUTANTS = {mutant.name: mutant for mutant in all_mutants()}
SOURCE = "from postyp import *\n\n\ndef f(a: Int64, b: Int64, x: Float64) -> Float64:\n    return a ** b // b + x % x\n"


@pytest.fixture(scope="module")
def judge():
    with MutantJudge() as judge:
        yield judge


def emitted(judge):
    digest = judge.call(trace, target_named("qbe"), SOURCE, "f").digest
    assert digest
    return digest


def test_the_written_mutants_cover_every_stage():
    optional = {each.name.removeprefix("late-") for each in driver.pipeline(Options("qbe")) if each.optional}
    stages = {"front end", *(f"pass {name}" for name in (*optional, "legalize", "widen"))}
    stages |= {mutant.stage for mutant in derived_mutants()} | {"direct allocation", "direct encoding"}
    assert len(written_mutants()) >= 60
    assert {mutant.stage for mutant in written_mutants()} >= stages


def test_every_written_mutant_applies_to_todays_source_and_can_be_undone(judge):
    clean = emitted(judge)
    for mutant in written_mutants():
        assert mutant.old != mutant.new, mutant.name
        with judge.applied(mutant):
            pass
    assert emitted(judge) == clean


@pytest.mark.parametrize(
    "name",
    [
        "legalize/division-truncates",
        "legalize/power-of-minus-one",
        "qbe-emitter/libm-operands-exchanged",
        "qbe-table/mul:i64",
    ],
)
def test_a_mutant_is_in_force_only_while_applied_and_outlives_a_crash(judge, name):
    clean = emitted(judge)
    with judge.applied(MUTANTS[name]):
        faulty = emitted(judge)
        with pytest.raises(WorkerDied):
            judge.call(os._exit, 1)
        assert emitted(judge) == faulty != clean
    assert emitted(judge) == clean


@pytest.mark.parametrize(("file", "old"), [("passes/fold.py", "no such text"), ("passes/fold.py", "op"), ("gone", "x")])
def test_a_mutant_that_no_longer_fits_says_so(file, old):
    with pytest.raises(StaleMutant, match="passes/stale"):
        Edit("passes/stale", "", "qbe", "pass fold", file, old, "").apply()


def test_kernels_can_be_traced_on_the_target_of_every_written_mutant():
    assert all(table_reader(mutant.target).SELECTION for mutant in written_mutants())


def test_every_row_of_every_table_has_a_mutant():
    modules = {name: f"{name}.selection" for name in BACKEND_NAMES}
    for target, module in (modules | {"direct": "direct.x86.machine", "direct:arm64": "direct.arm64.machine"}).items():
        table = import_module(f"samebits.compiler.backends.{module}").SELECTION
        mutants = [mutant for mutant in derived_mutants() if mutant.target == target]
        assert Counter(mutant.key for mutant in mutants) == Counter(table.keys())
        assert all(table[mutant.neighbour] != table[mutant.key] for mutant in mutants)
        assert pickle.loads(pickle.dumps(mutants)) == mutants  # as they go to a worker
    assert len(MUTANTS) == len(all_mutants())


def test_the_neighbour_is_the_next_row_that_differs_and_is_most_alike():
    table = {
        ("add", I32): "+",
        ("lt", I32): "<",
        ("neg", F64): "-",
        ("xor", I32): "+",
        ("sub", I32): "minus",
        ("load.i64", I64): "long",
        ("offset", PTR): "at",
        ("load.f64", F64): "double",
    }
    assert neighbour(table, ("add", I32)) == ("sub", I32)
    assert neighbour(table, ("sub", I32)) == ("add", I32)
    assert neighbour(table, ("load.i64", I64)) == ("load.f64", F64)
    assert neighbour(table, ("lt", I32)) == ("xor", I32)


@pytest.mark.parametrize("target", ["c", "qbe", "direct"])
def test_a_kernel_that_is_passed_over_would_have_had_the_same_code(target):
    options = Options(target)
    lowered = driver.lower(driver.analyze_text(SOURCE), options)
    clean, changing = driver.emit(lowered, options), set()
    for mutant in (mutant for mutant in derived_mutants() if mutant.target == target):
        mutant.apply()
        try:
            changing |= {mutant.key} if driver.emit(lowered, options) != clean else set()
        except (NotImplementedError, EncodingError):
            changing.add(mutant.key)
        finally:
            mutant.revert()
    assert changing == trace(target_named(target), SOURCE, "f").rows != set()


def test_a_sample_is_fixed_by_its_seed_and_grows_by_adding():
    mutants = all_mutants()
    assert len(sampled(mutants, 5, 1)) == 5
    assert set(sampled(mutants, 5, 1)) < set(sampled(mutants, 20, 1)) != set(sampled(mutants, 20, 2))


def test_the_mutants_of_another_machine_run_only_when_they_are_named():
    assert {mutant.target for mutant in named(all_mutants(), [])} == set(BACKEND_NAMES)
    assert {mutant.target for mutant in named(all_mutants(), ["direct-arm64-table"])} == {"direct:arm64"}
    assert not [mutant for mutant in named(all_mutants(), []) if mutant.group.endswith("vector-table")]
    assert "direct-vector-table/add:f64x4" in {each.name for each in named(all_mutants(), ["direct-vector-table"])}


def test_every_note_is_about_a_mutant():
    assert survivor_notes().keys() <= {mutant.name for mutant in all_mutants(["mechanical"])}


def goes_wrong_alone(judge, mutant):
    """Whether a mutated conversion, or store of a Bool, gives a wrong value for any edge value in its domain."""
    source, result = second_type(mutant.key), mutant.key[1]
    values = (0, 1) if source is BOOL else edge_values(dtype_of(source.name[0], source.size))
    if source.is_float and not result.is_float:
        values = [value for value in values if math.isfinite(value) and result.min <= int(value) <= result.max]
    operands = [const(source, value) for value in values]
    instance = Instance("load", (BOOL,), BOOL, BOOL) if source is result else Instance("convert", (source,), result)
    rows = {(each.bits,): evaluate("convert", [each], result).bits for each in operands}
    with judge.applied(mutant):
        return bool(wrong_ops(judge, target_named(mutant.target), {instance: rows}))


@pytest.mark.parametrize(
    "name", [name for name, note in survivor_notes().items() if note.equivalent and "." in name.partition("/")[2]]
)
def test_an_equivalent_row_is_right_on_every_edge_value(judge, name):
    assert not goes_wrong_alone(judge, MUTANTS[name])


def test_that_check_sees_a_row_that_only_rounds_twice(judge):
    assert goes_wrong_alone(judge, MUTANTS["c-table/convert.u64:f32"])
