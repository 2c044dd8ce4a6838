import ast
import textwrap

import numpy as np
import pytest
from samebits.harness.judge.ordinary.verdicts import judge_call, settled
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.tests.judge.ordinary.editing import Editing
from samebits.harness.triage.ordinary.locating import Certainty
from samebits.harness.triage.ordinary.reducing import reduce_function
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.subjects import Source, Subject

# The toy compiler takes the minimum for the maximum.
MINIMUM = Editing(old="np.maximum", new="np.minimum")
FILLER = """
row{0} = grid[{0} % n] * {0}
if scale > 100:
    total -= row{0}[0]
for i in range(n):
    total += int(clamp(row{0}[i], 0, 50))
other = other + row{0}
"""
HELPERS = """\
import numpy as np
FLOOR = 7

def clamp(x, low, high):
    if x < low:
        return low
    return min(x, high)

def raised(values, by):
    shifted = values + by
    kept = np.maximum(shifted, FLOOR)
    return kept - by
"""


def reduced(runner, target, source, *arguments, seconds=600):
    subject = Subject(Source.of_text(source) if isinstance(source, str) else Source.of_file(source), "kernel")
    call = Call.of(arguments, runner.folder)
    verdict = judge_call(runner, target, subject, call, settled(runner, subject, call, 10))
    assert verdict.outcome.failed
    result = reduce_function(runner, target, subject, call, verdict, seconds)
    again = judge_call(runner, target, result.subject, result.call, settled(runner, result.subject, result.call, 10))
    assert again.outcome == verdict.outcome == result.verdict.outcome
    return result


def kernel(parameters, body, head="import numpy as np\n"):
    return f"{head}\ndef kernel({parameters}):\n{textwrap.indent(body, '    ')}\n"


def body_of(result):
    return [ast.unparse(each) for each in ast.parse(result.text).body[-1].body]


def test_a_fault_in_a_helper_of_a_long_function_comes_to_one_line(runner, tmp_path):
    start = "n = len(grid)\ntotal = 0\nother = np.zeros(n, np.int64)"
    fault = "for j in range(3):\n    other += raised(grid[j], scale)"
    parts = [start, *map(FILLER.format, range(5)), fault, *map(FILLER.format, range(5, 9)), "return total, other"]
    (path := tmp_path / "buried.py").write_text(kernel("grid, scale", "".join(parts), HELPERS))
    result = reduced(runner, MINIMUM, path, np.arange(1_000_000).reshape(1000, 1000) % 61, 3)
    assert (result.statements, result.minimal) == (1, True)
    assert [view.shape for view in result.call.views] == [(1,)]
    assert (str(result.location.place), result.location.certainty) == (f"{path}:11", Certainty.SHOWN)


def test_the_one_element_that_matters_is_found_the_same_way_each_time(runner):
    a = np.zeros((60, 40))
    a[31, 17] = np.nan
    text = kernel("a, n", "b = a[:n] + 1\nreturn np.fmax(b, 1.0)")
    first, second = (reduced(runner, Editing(old="fmax", new="maximum"), text, a[:, ::-1], 60) for _ in range(2))
    assert np.isnan(first.call.values()[0]).tolist() == [True]
    assert (first.text, first.call) == (second.text, second.call)


def test_lines_that_fail_only_together_all_stay(runner):
    target = Editing(old="view = view[1:]", new="pass")
    body = "view = a[1]\nnoise = a.max()\nif skip:\n    view = view[1:]\nnoise += 1\nreturn view.sum() + noise"
    result = reduced(runner, target, kernel("a, skip", body), np.arange(12).reshape(2, 6), 1)
    assert body_of(result) == ["view = view[1:]", "return view"]
    assert result.location.place.line == 7


def test_a_departure_that_never_reaches_the_result_is_not_taken_for_the_fault(runner):
    target = Editing(old="np.maximum", new="np.minimum", also=("x << 4", "(x << 4) + 256"))
    body = "wide = x << 4\nother = x + 1\nlow = wide & 255\nreturn np.maximum(low, other)"
    assert "np.maximum" in reduced(runner, target, kernel("x", body), 3).text


def test_a_candidate_may_not_bring_in_a_departure_of_its_own(runner):
    # Without `abs` the exponent is negative, which this compiler gets wrong too.
    target = Editing(old="2 ** abs(k) + 5", new="0", also=("2 ** k", "int(2 ** k)"))
    result = reduced(runner, target, kernel("k", "return 2 ** abs(k) + 5"), -2)
    assert body_of(result) == ["return 2 ** abs(k) + 5"]


def test_a_wrong_value_does_not_become_a_sign_of_zero_or_an_exception_another(runner):
    result = reduced(runner, Editing(old="np.positive", new="np.negative"), kernel("a", "return np.positive(a)"), 0.25)
    assert result.call.arguments == (1.0,)
    raising = Editing(old="abs(x)", new="[1 // 0 if x > 5 else [][0]]")
    assert "ZeroDivisionError" in reduced(runner, raising, kernel("x", "return abs(x)"), 1000).verdict.detail


def test_what_fails_only_in_its_own_module_is_left_as_it_is(runner):
    result = reduced(runner, Editing(old="1 + 1", new="3"), kernel("x", "return x * TWO", "TWO = 1 + 1"), 5)
    assert "does not fail in the same way" in result.unreduced
    assert (result.call.arguments, result.minimal, result.location) == ((5,), False, None)


def test_with_no_time_the_line_is_not_claimed(runner):
    result = reduced(runner, MINIMUM, kernel("x", "y = np.maximum(x, 1)\nreturn y + 1"), 5, seconds=0)
    assert (result.statements, result.minimal, result.location.certainty) == (2, False, Certainty.UNSURE)


def test_numbas_integer_to_a_negative_power(runner):
    pytest.importorskip("numba")
    (numba,) = make_targets(["numba"], TargetSettings())
    result = reduced(runner, numba, kernel("x, n", "k = n - 7\nreturn x * 10 ** k"), 250.0, 2)
    assert (body_of(result), result.call.arguments) == (["return 10 ** k"], (-1,))


def test_any_syntax_can_surround_the_fault(runner):
    body = """\
def inner(v, by=2):
    return np.maximum(v, by) + offset
offset, *others = [k * k for k in rest if k]
name = f"{offset:>{width}}"
try:
    with np.errstate(all="ignore"):
        while (width := width - 1) > 0:
            match width:
                case 2:
                    continue
                case _:
                    table = {"x": inner(x)}
except KeyError as error:
    raise ValueError(name) from error
finally:
    del others
yield (lambda: table["x"] if width < 1 else 0)()"""
    result = reduced(runner, MINIMUM, kernel("x, *rest, width=4", body), 9, 1, 2)
    assert result.statements == 1
    assert result.location.place.line == 5
