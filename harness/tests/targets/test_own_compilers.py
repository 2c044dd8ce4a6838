"""A user's whole compiler, by way of the worked example."""

import shutil
from pathlib import Path

import pytest
from samebits import harness
from samebits.harness.conformance.suite import all_checks, judge_checks, matching
from samebits.harness.errors import BadInput, Unavailable
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.triage.known import KnownFault, review

EXAMPLE = Path(harness.__file__).parent.parent / "examples" / "toy_compiler.py"
KERNELS = "from postpyc import vectorize\n\n\n@vectorize\ndef less(a: float, b: float) -> float:\n    return a - b\n"


def test_the_example_is_short_and_agrees(samebits):
    assert len(EXAMPLE.read_text().splitlines()) < 50
    shutil.copy(EXAMPLE, ".")
    status, reply = samebits("fuzz", "--targets", "toy_compiler:Toy", "--kernels", 8, "--seed", 1, "--jobs", 1)
    assert status == 0 and reply["targets"]["toy_compiler:Toy"]["agreed"] >= 6


def test_a_fault_in_it_is_found_and_replayed(samebits):
    Path("kernels.py").write_text(KERNELS)
    Path("toy.py").write_text(EXAMPLE.read_text().replace('ast.Sub: "-"', 'ast.Sub: "+"'))
    status, reply = samebits("reduce", "kernels.py", "--targets", "toy:Toy", "--seconds", 0)
    (finding,) = reply["findings"]
    assert (status, finding["target"], finding["kind"]) == (1, "toy:Toy", "wrong-value")
    assert samebits("replay", finding["id"])[0] == 1


def test_the_conformance_suite_judges_a_compiler_that_has_no_gufuncs(project, judge):
    Path("wrong.py").write_text(EXAMPLE.read_text().replace('ast.UAdd: "+"', 'ast.UAdd: "-"'))
    checks = matching(all_checks(), "float-arithmetic/Float[36]*")
    narrow, wide = judge_checks(judge, checks, make_targets(["wrong:Toy"], TargetSettings()))
    assert (narrow.outcome, wide.outcome) == ("unsupported", "wrong-value")
    assert wide.detail.startswith("+a with a = ")
    assert wide.unjudged_inputs  # it has no `abs`


def test_a_known_fault_that_was_written_by_hand_steers_only_the_targets_that_it_names(project, judge):
    shutil.copy(EXAMPLE, "toy.py")
    toy, ours = make_targets(["toy:Toy", "c"], TargetSettings())
    fault = KnownFault("minus", "it adds", ("toy:*",), avoid=frozenset([frozenset(["op:sub:*"])]))
    (cause,) = review(judge, [fault], [toy, ours]).causes
    assert (cause.avoid, cause.steers(toy), cause.steers(ours)) == (fault.avoid, True, False)


def test_every_way_of_naming_it_gives_a_target_of_that_name(project, monkeypatch):
    more = "\nREADY = Toy('toy')\n\ndef make(settings):\n    return READY\n"
    Path("src").mkdir()
    Path("src/toy.py").write_text(EXAMPLE.read_text() + more)
    Path("pyproject.toml").write_text("[tool.samebits.compilers]\nours = 'toy:Toy'")
    Path("site/toy-1.dist-info").mkdir(parents=True)
    Path("site/toy-1.dist-info/METADATA").write_text("Name: toy\nVersion: 1\n")
    Path("site/toy-1.dist-info/entry_points.txt").write_text("[samebits.targets]\ninstalled = toy:make\n")
    monkeypatch.syspath_prepend(project / "site")
    names = ["toy:Toy", "toy:READY", "toy:make", "src/toy.py:Toy", "ours", "installed"]
    targets = make_targets(names, TargetSettings())
    assert [(target.name, type(target).__name__) for target in targets] == [(name, "Toy") for name in names]


@pytest.mark.parametrize(
    ("text", "name", "error", "complaint"),
    [
        ("", "absent:T", BadInput, "no module absent is installed"),
        ("", "mine:T", BadInput, "mine has no 'T'"),
        ("T = 3", "mine:T", BadInput, "is not a target"),
        ("1 / 0", "mine:T", BadInput, r"ZeroDivisionError at .*mine\.py:1"),
        ("import its_compiler", "mine:T", Unavailable, "imports its_compiler"),
    ],
)
def test_what_cannot_be_loaded_says_why(project, text, name, error, complaint):
    Path("mine.py").write_text(text)
    with pytest.raises(error, match=complaint):
        make_targets([name], TargetSettings())
