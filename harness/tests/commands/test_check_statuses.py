"""`samebits check` exits 0 only if what it was asked to check was checked."""

from dataclasses import replace

import pytest
from samebits.harness.judge.evidence import require_evidence
from samebits.harness.judge.verdicts import Judgement, Verdict
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.userfiles import tasks_for
from samebits.oracles.casefile import read_case

HEADER = "from postpyc import vectorize\nfrom postyp import *\n"
GOOD = "def good(x: f64) -> f64:\n    assert 0 < x < 1\n    return x * 3.0\n"
HALF = "def half(x: f16) -> f16:\n    return -x\n"


@pytest.fixture
def check(shell):
    def run(targets, *texts, **variables):
        names = [f"k{number}.py" for number in range(len(texts))]
        for name, text in zip(names, texts, strict=True):
            (shell.folder / name).write_text(HEADER + text)
        return shell("check", *names, "--targets", targets, "--jobs", 1, "--inputs", 16, **variables)

    return run


def test_a_function_that_stays_unjudged_fails_the_run_and_says_why(check):
    empty = "def empty(a: Array[f64]) -> int:\n    return 0 if len(a) == 0 else int(a[len(a)])\n"
    never = "def never(x: f64) -> f64:\n    assert x * x < 0.0\n    return x\n"
    two = "def two(x: f64) -> f64:\n    assert x == 0.0\n    return x\n"
    done = check("c", GOOD + empty + never + two)
    assert done.status == 3 and done.data["targets"]["c"] == {"agreed": 1, "failed": 0, "unsupported": 0, "unjudged": 3}
    assert [own["c"] for own in done.data["functions"].values()] == ["agreed", "unjudged", "unjudged", "unjudged"]
    good, empty, never, two = (own["c"] for own in done.data["function_inputs"].values())
    assert good["judged"] == 16 and good["reasons"] == {"an assert failed": good["unjudged"]} and not good["why"]
    assert empty["why"] == "only empty arrays could be judged: an index is out of range"
    assert never == {"judged": 0, "unjudged": 16, "reasons": {"an assert failed": 16}, "why": "an assert failed"}
    assert two["why"].startswith("too few different inputs")
    assert "k0.py: never is unjudged on c: an assert failed" in done.errors


def test_a_gap_over_ordinary_inputs_is_not_hidden_by_another_target(check):
    pytest.importorskip("numba")
    done = check("c,numba", "def cube(x: f64) -> f64:\n    return x ** 3\n" + GOOD)
    assert done.status == 3 and done.data["functions"]["k0.py: cube"] == {"c": "agreed", "numba": "unjudged"}
    assert done.data["functions"]["k0.py: good"] == {"c": "agreed", "numba": "agreed"}


@pytest.mark.parametrize(
    ("targets", "texts", "status"),
    [("qbe", [GOOD + HALF], 3), ("c,qbe", [GOOD, HALF], 3), ("c,qbe", [GOOD + HALF], 0)],
)
def test_what_a_target_does_not_support_is_never_hidden(check, targets, texts, status):
    done = check(targets, *texts)
    assert done.status == status
    assert f"Not checked on qbe, which does not support them: k{len(texts) - 1}.py: half." in done.errors


def test_calls_that_a_device_gave_up_on_are_no_evidence(tmp_path):
    (tmp_path / "k.py").write_text(HEADER + GOOD)
    [task], [target] = tasks_for(tmp_path / "k.py").values(), make_targets(["c"], TargetSettings())
    whole = Verdict(Outcome.AGREED, judged=64)
    part = replace(whole, judged=4, unjudged={"the device gave up": 60}, unanswered=frozenset(range(4, 64)))
    outcomes = [
        require_evidence(task, Judgement({"c": each}, {"c": target})).verdicts["c"].outcome for each in (whole, part)
    ]
    assert outcomes == [Outcome.AGREED, Outcome.UNJUDGED]


@pytest.mark.slow
def test_a_compiler_that_is_wrong_from_element_2049_on_is_caught_and_reduced(shell, check):
    cc = shell.faulty("cc", r"""sed -i -E 's/(i32 v[0-9]+ = v[0-9]+ <= (v[0-9]+));/\1 || \2 > 2048;/' "$file" """)
    done = check("c", "@vectorize\ndef f(x: f64) -> f64:\n    return x\n", CC=cc)
    [finding] = done.data["findings"]
    [call] = read_case(shell.folder / finding["folder"]).case().inputs
    assert done.status == 1 and call.outputs[0].shape == call.arguments[0].shape == (2050,)
