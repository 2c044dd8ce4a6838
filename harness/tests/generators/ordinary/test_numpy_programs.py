"""The generator of NumPy programs, against NumPy alone."""

import contextlib
import functools
import itertools
import re

import numpy as np
import pytest
from samebits.generators.choices import ByteChoices, RandomChoices
from samebits.generators.features.steering import runs_into
from samebits.generators.ordinary.programs.expressions import Writer
from samebits.generators.ordinary.programs.features import Form, texts
from samebits.generators.ordinary.programs.functions import ROWS
from samebits.generators.ordinary.programs.inputs import Need, choose_signature
from samebits.generators.ordinary.programs.programs import generate, generate_from
from samebits.generators.ordinary.programs.rules import Invalid
from samebits.generators.ordinary.programs.running import State, try_statement
from samebits.generators.ordinary.programs.statements import Statement, any_statement
from samebits.generators.ordinary.programs.steering import Avoid, Fault, Lesson
from samebits.harness.targets.foreign.numba_departures import DEPARTURES
from samebits.oracles.ordinary.effects import Effect
from samebits.oracles.ordinary.operations import OVERLAP, Operation
from samebits.oracles.ordinary.oracle import MORE_FILLS, Oracle


@functools.cache
def programs():
    return [generate(1, index, Avoid()) for index in range(40)]


def variables():
    m = np.arange(1.0, 13.0).reshape(4, 3) / 4
    return {"m": m, "v": np.array([1.5, -2, 3, 0.5]), "k": np.array([3, 1, 2, 1]), "i": 1, "n": 2, "s": 0.5}


def tried(text, avoid=None, has_edges=True, features=(), **more):
    states = [State(0, variables() | {name: np.array(x) for name, x in more.items()}, has_edges=has_edges)]
    return try_statement(Statement(text, features=features), states, avoid or Avoid())


def test_every_input_has_one_right_result():
    for program in programs():
        namespace = {}
        exec(program.source.replace("from numba import prange", "prange = range"), namespace)
        oracle = Oracle(namespace["kernel"], program.parameters)
        assert len(program.calls) >= 3 and len(program.statements) >= 3
        for call in program.calls[::6]:
            assert isinstance(effect := oracle.expected(call), Effect), (program.source, effect)
            assert not (oracle.doubt(call, effect, MORE_FILLS[:1]) or oracle.left_open(call)), program.source
            assert call is not program.calls[0] or not effect.warnings, program.source


def test_inputs_have_one_type_and_vary_in_all_else():
    aliased = resized = 0
    for program in programs():
        arrays = [[x for x in call.values() if isinstance(x, np.ndarray)] for call in program.calls]
        assert len({tuple((x.dtype, x.ndim, x.flags.c_contiguous, x.flags.forc) for x in own) for own in arrays}) == 1
        aliased += any(np.shares_memory(*pair) for own in arrays for pair in itertools.combinations(own, 2))
        resized += len({x.shape for own in arrays for x in own[:1]}) > 1
    assert aliased > 15 and resized > 30


def test_a_seed_or_some_bytes_fix_a_program():
    # By their text, since a NaN is not equal to itself.
    assert repr(generate(1, 3, Avoid()).calls) == repr(programs()[3].calls)
    assert generate(1, 3, Avoid()).source == programs()[3].source != programs()[4].source
    for data in (b"", b"\xff" * 99, bytes(range(256))):
        one, other = (generate_from(ByteChoices(data), Avoid()) for _ in range(2))
        assert (one.source, repr(one.calls)) == (other.source, repr(other.calls))


def test_there_is_every_kind_of_statement():
    found, choices = set(), RandomChoices(2)
    for _ in range(700):
        with contextlib.suppress(Invalid):
            statement = any_statement(Writer(choices, variables()), "w")
            found |= getattr(try_statement(statement, [State(0, variables())], Avoid()), "features", set())
    wanted = ["call:helper", "flow:if", "flow:for-range", "flow:tuple-assignment", "op:add-in-place", "op:store:step"]
    wanted += ["op:index-by-mask", "op:index-by-array", "op:add:mixed", "op:index:newaxis", "op:index:0:view"]
    assert found >= {*wanted, "flow:for-each", "flow:conditional", *(form.text for form in Form)}


def test_every_function_can_be_called_and_is_known_by_its_name():
    assert len(ROWS) >= 100
    for row in ROWS:
        choices, step = RandomChoices(row.name), None
        for _ in range(60):
            with contextlib.suppress(Invalid):
                step = step or tried(Writer(choices, variables()).call([row]))
        assert step and f"op:{row.name}" in step.features, row.name


@pytest.mark.parametrize(
    ("left_open", "settled", "x"),
    [
        ("x.sum()", "x * 3", [0.1, 0.2, 0.7]),
        ("x @ x", "x + x", [1 + 2.0**-30, 3]),
        ("x.prod()", "x.sum()", [3.75] * 20),
        ("x.sum()", "x.cumsum()", [-0.0, -0.0]),
        ("x.max()", "x[1:].max()", [0.0, -0.0]),
        ("np.median(x)", "np.sort(x)", [-0.0]),
        ("np.signbit(x)", "np.isnan(x)", [np.nan]),
        ("x.astype(np.int32)", "x.astype(np.int64)", [1e12]),
        ("k[:1] = x", "v[:1] = x", [np.nan]),
        ("x.astype(np.uint8)", "x.astype(np.int8)", [-1.5]),
        ("x + x", "x - x", np.int8([100])),
        ("x += x", "x -= x", np.int8([100])),
        ("round(x[0], -1)", "round(x[1], -1)", np.int8([126, 114])),
        ("x << 7", "x << 2", np.int8([3])),
        ("x // 0", "x // 2", [4]),
        ("x // -1", "x % -1", np.int8([-128])),
        ("np.where(x > 0, x, -1)", "np.where(x > 0, x, 1)", np.uint8([3])),
        ("np.sqrt(x)", "np.sqrt(x * 1.0)", np.int8([4])),
        ("np.exp(x)", "np.exp(-x)", [30.0]),
        ("x / 3", "np.rint(x / 3 * 16)", [1 + 1j]),
        ("x * x", "x * 3", [0.1 + 0.7j]),
        ("np.trapezoid(x)", "np.trapezoid(x // 2)", np.uint8([200, 200])),
        ("x.sum(dtype=np.int8)", "x.sum()", np.int8([100, 100])),
        ("np.int8(x[0])", "np.int16(x[0])", [300.0]),
        ("np.isclose(x, 1)", "np.isclose(np.rint(x), 1)", [1 + 1e-5]),
        ("np.bincount(x)", "np.bincount(x % 5)", [2**40]),
        ("2 ** int(x[0])", "2 ** int(x[0] % 5)", [2**40]),
        ("x.cumsum()", "x.sum()", np.full(2**17, 1638 / 2**14, np.float32)),
        ("x[1:].sum()", "x.mean()", np.full(2**17, 1639 / 2**14, np.float32)),
        ("v[x] = v[:2]", "v[x + np.arange(2)] = v[:2]", [1, 1]),
        ("x[x > 0] = x[::-1]", "x[1:] = x[:-1]", [1, 2, 3, 4]),
        ("y = x.ravel(); x[0] = 5", "y = x.flatten(); x[0] = 5", [1, 2]),
        ("m.T.reshape(-1)[0] = 5", "m.reshape(-1)[0] = 5", [0]),
    ],
)
def test_what_numpy_leaves_open_is_not_kept(left_open, settled, x):
    assert tried(settled, x=x) and not tried(left_open, x=x)


def test_a_statement_that_is_not_kept_leaves_no_trace():
    state = State(0, variables())
    assert not try_statement(Statement("m[1:] += 1\nv.sort()\nv[9] = 0"), [state], Avoid())
    assert all(np.array_equal(state.variables[name], value) for name, value in variables().items())


def test_refusals_faults_and_departures_are_steered_round():
    refusing = Avoid(frozenset([frozenset(["op:sum:axis=", "op:sum:0:2d"])]))
    assert tried("v.sum(axis=0) + m.size", refusing) and not tried("np.sum(m, axis=0)", refusing)
    faulty = Avoid(faults=(Fault((Operation("store", layout=(OVERLAP,)),)),))
    assert tried("m[0] = m[2]", faulty) and not tried("v[1:] = v[:-1]", faulty)
    departing = Avoid(models=tuple(each.model for each in DEPARTURES if each.model))
    assert tried("x * np.float32(s)", departing, x=np.float32([1])) and not tried("x * s", departing, x=np.float32([1]))
    assert tried("v / 3") and not tried("v / 3", Avoid(only_exact=True))
    assert not tried("s += v[0] / 7", features=(Form.PRANGE,))


def test_an_input_is_dropped_or_insisted_on():
    def kept(need):
        states = [State(0, {"x": np.ones(2)}), State(1, {"x": np.ones(0)}, need)]
        step = try_statement(Statement("x.max()"), states, Avoid())
        return step and [state.number for state in step.states]

    assert kept(Need.OPTIONAL) == [0] and kept(Need.ALWAYS) is None


def test_edge_values_reach_the_calls():
    arrays = [[x for call in each.calls for x in call.values() if isinstance(x, np.ndarray)] for each in programs()]
    for is_edge in (lambda x: not x.size, lambda x: np.isnan(x).any(), lambda x: np.isinf(x).any()):
        assert sum(any(map(is_edge, own)) for own in arrays) > len(arrays) / 3


def test_calls_that_have_not_agreed_are_favoured():
    rows = [row for row in ROWS if row.name in ("flatten", "flipud")]

    def flattens(agreed):
        writer = Writer(RandomChoices(1), {"x": np.ones(3), "i": 1, "n": 2}, agreed=agreed, may_nest=False)
        return sum("flatten" in writer.call(rows) for _ in range(100))

    both = {"flatten", "{x}.flatten()", "flipud", "np.flipud({x})"}
    assert flattens({"flatten"}) < 25 < flattens(both | {"{x}.flatten() int8"})
    assert flattens(both | {"{x}.flatten() float64"}) < 25


def test_some_programs_meet_a_departure_or_a_known_fault():
    serious, mild = Fault(()), Fault((), is_mild=True)
    avoid = Avoid(faults=(serious, mild), models=tuple(each.model for each in DEPARTURES if each.model))
    own = [avoid.for_one_program(RandomChoices(seed)) for seed in range(100)]
    assert 3 < sum(not each.models for each in own) < 20
    assert 3 < sum(serious not in each.faults for each in own) < 20 < sum(mild not in each.faults for each in own) < 70


def test_a_refusal_is_narrowed_to_what_never_compiled():
    refusal = Lesson("", frozenset(), frozenset(["op:index", "op:sum", "op:sum:axis="]))

    def bans(*lessons):
        return {Avoid().after(lessons).for_one_program(RandomChoices(seed)).refused for seed in range(20)}

    assert len(bans(refusal)) == 3
    assert bans(refusal, Lesson("", frozenset(["op:index", "op:sum"]))) == {frozenset([frozenset(["op:sum:axis="])])}
    assert bans(refusal, Lesson("", refusal.refused)) == {frozenset([refusal.refused])}
    flat = frozenset([frozenset(["param:2d", "param:float64"])])
    assert not any(runs_into(texts(choose_signature(RandomChoices(x), flat).features), flat) for x in range(30))
    banning = Avoid(frozenset(frozenset([each]) for each in ("form:prange", "op:multiply*", "param:float64")))
    assert not any(re.search(r"prange| \*=? ", generate(1, index, banning).source) for index in range(8))


def test_inputs_of_one_shape_differ_only_in_their_values():
    for index in range(4):
        inputs = [call.values() for call in generate(1, index, Avoid(one_shape=True)).calls]
        built_in = {tuple((x.shape, x.strides) if hasattr(x, "dtype") else x for x in each) for each in inputs}
        assert len(built_in) == 1 < len({each[0].tobytes() for each in inputs})
