import ast
import math
import os

import pytest
from samebits.compiler import driver
from samebits.compiler.backends import BACKEND_NAMES, get_backend
from samebits.compiler.ir.evaluate import evaluate
from samebits.compiler.ir.types import BOOL, F64, I32, I64, PTR, const
from samebits.compiler.options import Options
from samebits.generators.edges import edge_values
from samebits.harness.mutation.catalogue import all_faults, sampled, survivor_notes
from samebits.harness.mutation.edits import Edit, StaleFault, written_faults
from samebits.harness.mutation.hunting import Hunter, target_named
from samebits.harness.mutation.rows import derived_faults, neighbour, second_type
from samebits.harness.mutation.traces import trace
from samebits.harness.triage.instances import Instance
from samebits.harness.triage.isolation import wrong_ops
from samebits.harness.workers.process import WorkerDied
from samebits.oracles.dtypes import dtype_of

FAULTS = {fault.name: fault for fault in all_faults()}
SOURCE = "from postyp import *\n\n\ndef f(a: Int64, b: Int64, x: Float64) -> Float64:\n    return a ** b // b + x % x\n"


@pytest.fixture(scope="module")
def hunter():
    with Hunter() as hunter:
        yield hunter


def emitted(hunter):
    digest = hunter.call(trace, target_named("qbe"), SOURCE, "f").digest
    assert digest
    return digest


def test_the_written_faults_cover_every_stage():
    optional = {each.name.removeprefix("late-") for each in driver.pipeline(Options("qbe")) if each.optional}
    stages = {"front end", *(f"pass {name}" for name in (*optional, "legalize", "widen"))}
    stages |= {f"{name} emitter" for name in BACKEND_NAMES}
    assert len(written_faults()) >= 60
    assert {fault.stage for fault in written_faults()} >= stages


def test_every_written_fault_applies_to_todays_source_and_can_be_undone(hunter):
    clean = emitted(hunter)
    for fault in written_faults():
        before, after = map(ast.parse, fault.texts())
        assert ast.dump(before) != ast.dump(after), fault.name
        with hunter.applied(fault):
            pass
    assert emitted(hunter) == clean


@pytest.mark.parametrize(
    "name",
    [
        "legalize/division-truncates",
        "legalize/power-of-minus-one",
        "qbe-emitter/libm-operands-exchanged",
        "qbe-table/mul:i64",
    ],
)
def test_a_fault_is_in_force_only_while_planted_and_outlives_a_crash(hunter, name):
    clean = emitted(hunter)
    with hunter.applied(FAULTS[name]):
        faulty = emitted(hunter)
        with pytest.raises(WorkerDied):
            hunter.call(os._exit, 1)
        assert emitted(hunter) == faulty != clean
    assert emitted(hunter) == clean


@pytest.mark.parametrize(("file", "old"), [("passes/fold.py", "no such text"), ("passes/fold.py", "op"), ("gone", "x")])
def test_a_fault_that_no_longer_fits_says_so(file, old):
    with pytest.raises(StaleFault, match="passes/stale"):
        Edit("passes/stale", "", "qbe", "pass fold", file, old, "").apply()


def test_every_row_of_every_table_has_a_mutant():
    for backend in BACKEND_NAMES:
        package = type(get_backend(backend)).__module__.rpartition(".")[0]
        table = __import__(f"{package}.selection", fromlist=["SELECTION"]).SELECTION
        faults = [fault for fault in derived_faults() if fault.target == backend]
        assert [fault.key for fault in faults] == list(table)
        assert all(fault.wrong != table[fault.key] for fault in faults)
    assert len(FAULTS) == len(all_faults())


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


@pytest.mark.parametrize("target", ["c", "qbe"])
def test_a_kernel_that_is_passed_over_would_have_had_the_same_code(target):
    options = Options(target)
    lowered = driver.lower(driver.analyze_text(SOURCE), options)
    clean, changing = driver.emit(lowered, options), set()
    for fault in (fault for fault in derived_faults() if fault.target == target):
        fault.apply()
        try:
            changing |= {fault.key} if driver.emit(lowered, options) != clean else set()
        except NotImplementedError:
            changing.add(fault.key)
        finally:
            fault.revert()
    assert changing == trace(target_named(target), SOURCE, "f").rows != set()


def test_a_sample_is_fixed_by_its_seed_and_grows_by_adding():
    faults = all_faults()
    assert len(sampled(faults, 5, 1)) == 5
    assert set(sampled(faults, 5, 1)) < set(sampled(faults, 20, 1)) != set(sampled(faults, 20, 2))


def test_every_note_is_about_a_fault():
    assert survivor_notes().keys() <= FAULTS.keys()


def goes_wrong_alone(hunter, fault):
    """Whether a mutated conversion, or store of a Bool, gives a wrong value for any edge value in its domain."""
    source, result = second_type(fault.key), fault.key[1]
    values = (0, 1) if source is BOOL else edge_values(dtype_of(source.name[0], source.size))
    if source.is_float and not result.is_float:
        values = [value for value in values if math.isfinite(value) and result.min <= int(value) <= result.max]
    operands = [const(source, value) for value in values]
    instance = Instance("load", (BOOL,), BOOL, BOOL) if source is result else Instance("convert", (source,), result)
    rows = {(each.bits,): evaluate("convert", [each], result).bits for each in operands}
    with hunter.applied(fault):
        return bool(wrong_ops(hunter, target_named(fault.target), {instance: rows}))


@pytest.mark.parametrize(
    "name", [name for name, note in survivor_notes().items() if note.equivalent and "." in name.partition("/")[2]]
)
def test_an_equivalent_row_is_right_on_every_edge_value(hunter, name):
    assert not goes_wrong_alone(hunter, FAULTS[name])


def test_that_check_sees_a_row_that_only_rounds_twice(hunter):
    assert goes_wrong_alone(hunter, FAULTS["c-table/convert.u64:f32"])
