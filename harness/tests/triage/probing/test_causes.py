"""One fault of a user's compiler is one cause, whichever kernel shows it, and two faults are two."""

from dataclasses import replace

import numpy as np
import pytest
from samebits.generators import inputs_for
from samebits.generators.choices import RandomChoices
from samebits.generators.features.steering import Bans, Constraints, runs_into
from samebits.generators.programs.kernels import write_kernel
from samebits.generators.programs.templates import TEMPLATES, choose_template
from samebits.generators.traits import program_features
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.triage import Failure, explain, reproducing
from samebits.harness.triage.probing import blame
from samebits.oracles.case import contiguous_input
from samebits.oracles.cpython import LibmMath
from samebits.oracles.cpython import judge as verdicts
from samebits.oracles.dtypes import INT64
from samebits.oracles.reader import read_text

# It runs a kernel as Python, after planting its faults in the text.
COMPILER = """
import numpy as np
from samebits.harness.targets.base import BaseTarget
from samebits.harness.targets.dialect import Dialect
from samebits.oracles.cpython import gaps

FAULTS = {" >= ": " > ", "continue": "break", "elif ": "elif False and "}

class Faulty(BaseTarget):
    dialect = Dialect(gaps=(gaps.SIGNED_OVERFLOW, gaps.ZERO_DIVISOR))

    def load(self, kernel):
        text = kernel.text[kernel.text.rindex("def "):]
        for old, new in FAULTS.items():
            text = text.replace(old, new)
        names = {name: getattr(np, name.lower()) for name in "Bool Int64 UInt64 Float64 Complex128".split()}
        exec(text, names)
        function, dtype = names[kernel.entry], np.dtype(kernel.function.returns.numpy_name)
        if kernel.function.kind == "plain":
            return lambda *values: dtype.type(function(*values))
        return lambda *arrays: np.copyto(arrays[-1], np.vectorize(function, [dtype])(*arrays[:-1]))
"""


@pytest.fixture(scope="module")
def cause_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiler")
    (folder / "faulty_python.py").write_text(COMPILER)
    (target,) = make_targets(["faulty_python:Faulty"], TargetSettings(folder=folder))

    def explained(parameters, body, seconds=60, inputs=None):
        source = f"from postpyc import vectorize\n@vectorize\ndef kernel({parameters}) -> int:\n{body}"
        case = inputs_for(read_text(source).program, "kernel", 0, 4)
        task = Task(replace(case, inputs=inputs or case.inputs))
        verdict = judge.judge([task], [target])[0].verdicts[target.name]
        return explain(judge, Failure(task, target, verdict), seconds=seconds).cause

    with Judge() as judge, pytest.MonkeyPatch.context() as patch:
        # Each would take a process of its own, and test_postpyc.py has them.
        patch.setattr(reproducing, "doubt_about", lambda *_: "")
        patch.setattr(blame, "_second_opinion", lambda *_: "")
        yield explained


def test_an_operator_that_is_wrong_at_every_type_is_one_cause_and_spares_its_siblings(cause_of):
    first, second = (cause_of(f"a: {kind}", " return a >= a", seconds=0) for kind in ("int", "float"))
    assert first.id == second.id
    assert all(runs_into(frozenset([f"op:ge:{dtype}"]), first.signs) for dtype in ("UInt8", "mixed"))
    assert not runs_into(frozenset(["op:le:Int64", "op:gt:Float64"]), first.avoid)


def test_a_fault_of_a_loop_is_not_laid_to_the_operation_that_shows_it(cause_of):
    assert cause_of("a: int, b: int", " for i in range(2):\n  a = a // b\n  continue\n return a").key == "flow:continue"


def test_a_construct_that_the_fault_does_not_need_does_not_name_it(cause_of):
    body = " if a < 0:\n  double = 1\n elif a:\n  double = 2\n else:\n  double = 3\n return double"
    assert cause_of("a: int", body, seconds=0).key == "flow:if"


def test_a_scalar_beside_an_array_is_not_a_layout_that_the_fault_needs(cause_of):
    given = contiguous_input([np.array([1, 0]), np.array(1)], [(INT64, (2,))])
    assert cause_of("a: int, b: int", " return a >= b", seconds=0, inputs=(given,)).key.startswith("op:lt")


@pytest.mark.parametrize(("feature", "template"), TEMPLATES, ids=[feature.text for feature, _ in TEMPLATES])
def test_a_template_gives_sound_kernels_that_have_its_feature(feature, template):
    cases = [
        write_kernel(RandomChoices(seed), Bans((), Constraints(largest=4)), 4, template).case(seed) for seed in range(8)
    ]
    having = [case for case in cases if feature.text in program_features(case.program)]
    assert having
    assert all(verdict.judged for verdict in verdicts(having[0], LibmMath()))
    assert choose_template(RandomChoices(0), Bans(other.text for other, _ in TEMPLATES if other != feature)) is template
