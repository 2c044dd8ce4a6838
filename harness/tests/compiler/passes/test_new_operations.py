"""An operation that the passes have never heard of is safe once it has a row in the table."""

import pytest
from samebits.compiler import driver
from samebits.compiler.ir.builder import Builder
from samebits.compiler.ir.nodes import Function, Module
from samebits.compiler.ir.operations import OPERATIONS, Effect, Operation
from samebits.compiler.ir.rewrite import rewrite_module
from samebits.compiler.ir.stores import stored_addresses
from samebits.compiler.ir.types import BOOL, I8, I64, PTR, const
from samebits.compiler.options import Options

HEAD = "from postyp import *\ndef f(a: Array[f64], b: Array[f64], out: Array[f64]) -> None:\n for i in range(len(a)):\n"
SCALE = "  out[i] = a[i] * 3.0"
SUM = "  s = 0.0\n  for j in range({}):\n   s += a[j] * i\n  out[i] = s"
EITHER = "  if a[i] > 0.0:\n   out[i] = 1.0\n  else:\n   out[i] = 2.0"


@pytest.fixture(autouse=True)
def new_rows(monkeypatch):
    monkeypatch.setitem(OPERATIONS, "atomic", Operation(Effect.WRITES, None))
    monkeypatch.setitem(OPERATIONS, "peek", Operation(Effect.READS, None))


def places(module, *names):
    """Each of these operations in order, with its function and the branches and loops that hold it."""

    def visit(region, path):
        for op in region.ops:
            if op.name in names:
                yield *path, op.name
            for inner in op.regions:
                yield from visit(inner, (*path, op.name))

    return [place for name, function in module.functions.items() for place in visit(function.body, (name,))]


def renamed(module, old, new):
    def rule(builder, op):
        builder.ops.append(op._replace(name=new))
        return op.results

    return rewrite_module(module, rule, frozenset({old}))


def run(name, module):
    return next(step for step in driver.pipeline(Options("c")) if step.name == name).run(module)


def module_of(fill):
    """A function of an address and a condition, made by `fill(builder, address, condition)`."""
    builder = Builder()
    body = builder.region([PTR, BOOL], lambda *params: fill(builder, *params), "return")
    return Module({"f": Function("f", body, tuple(arg.type for arg in body.ops[-1].args), exported=True)})


@pytest.mark.parametrize("new", ["atomic", "peek"])
@pytest.mark.parametrize(
    ("backend", "name", "body", "old"),
    [
        ("c", "flatten", SUM.format(3), "load"),
        ("c", "unguard", "  out[i] = a[i - 1]", "load"),
        ("c", "carry", "  out[0] += a[i]", "load"),
        ("c", "jam", SUM.format("len(b)"), "load"),
        ("c", "vectorize", SCALE, "load"),
        ("c", "vectorize", SCALE, "store"),
        ("qbe", "branchless", EITHER, "store"),
        ("qbe", "unroll", SCALE, "load"),
    ],
)
def test_a_loop_pass_that_copies_or_moves_a_plain_access_leaves_a_new_one(backend, name, body, old, new):
    module = driver.analyze_text(HEAD + body)
    for step in driver.pipeline(Options(backend)):
        if step.name == name:
            break
        module = step.run(module)
    assert places(step.run(module), old) != places(module, old)
    module = renamed(module, old, new)
    assert places(step.run(module), new) == places(module, new)


@pytest.mark.parametrize("name", ["dce", "cse", "hoist", "fold", "carry", "branchless"])
def test_new_operations_stay_where_they_are(name):
    def fill(builder, address, condition):
        def iteration(_, total):
            before = builder.op("peek", I64, address)
            builder.op("atomic", I64, address)  # unused and invariant, and the same as the next
            builder.op("atomic", I64, address)
            builder.if_(condition, lambda: builder.effect("atomic", const(I64, 0)))
            after = builder.op("peek", I64, address)
            (chosen,) = builder.if_(builder.binary("lt", after, 0), lambda: [builder.op("peek", I64)], lambda: [after])
            return [builder.binary("add", total, builder.binary("add", before, chosen))]

        return builder.for_(const(I64, 0), const(I64, 100), [const(I64, 0)], iteration)

    module = module_of(fill)
    assert places(run(name, module), "atomic", "peek") == places(module, "atomic", "peek")


@pytest.mark.parametrize("name", ["cse", "carry"])
def test_no_stored_value_is_kept_past_a_new_write(name):
    def fill(builder, address, _):
        def iteration(_):
            value = builder.load(I64, address)
            builder.store(address, value)
            builder.op("atomic", I64, address)
            builder.op("peek", I64, builder.load(I64, address))

        builder.for_(const(I64, 0), const(I64, 100), [], iteration)

    assert places(run(name, module_of(fill)), "load") == [("f", "for", "load")] * 2


@pytest.mark.parametrize(("new", "is_stored"), [("atomic", True), ("peek", False)])
def test_a_new_write_counts_as_a_store_through_its_address(new, is_stored):
    module = module_of(lambda builder, address, _: [builder.op(new, I64, builder.offset(address, const(I64, 8)))])
    assert (module.functions["f"].params[0] in stored_addresses(module.functions)) == is_stored


def test_a_narrow_result_of_a_new_operation_is_wrapped():
    module = module_of(lambda builder, address, _: [builder.op("atomic", I8, address)])
    assert places(run("widen", module), "narrow") == [("f", "narrow")]
