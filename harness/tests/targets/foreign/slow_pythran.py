"""The real Pythran. It is slow, so pytest takes this file only by name: `tox -e pythran`."""

import importlib.util
import json
from importlib.metadata import version

import numpy as np
import pytest
from samebits import corpus
from samebits.harness.judge.ordinary.verdicts import FunctionTask, judge_function
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.base import InvalidOutput, Unanswered, Unsupported
from samebits.harness.targets.foreign import pythran_build, pythran_functions
from samebits.harness.targets.foreign.pythran_build import build
from samebits.harness.targets.protocol import BUILDS_VARIABLE
from samebits.harness.tests.targets.foreign import inferring
from samebits.harness.triage.findings import read_folder
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.subjects import Source, Subject

(PYTHRAN,) = make_targets(["pythran"], TargetSettings())
CUBE = np.arange(1.0, 25.0).reshape(2, 3, 4)
REBOUND = "def kernel(cube, skip):\n    a = cube[1]\n    if skip:\n        a = a[1:]\n    return np.sum(a)"


def test_what_it_does_by_design_raises_no_alarm():
    inferring.check_that_its_design_raises_no_alarm("pythran")


def test_the_corpus_shows_its_faults():
    inferring.check_that_the_corpus_shows_its_faults("pythran")


def test_faults_of_one_construct_are_told_apart():
    indices = ("store_through_a_tuple_index", "tuple_index_of_a_slice")
    local_arrays = ("array_rebound_in_its_loop", "store_to_a_temporary", "update_of_a_temporary", "chained_assignment")
    for faults in (indices, local_arrays, ("name_of_a_keyword", "name_of_a_macro")):
        inferring.check_that_faults_are_told_apart("pythran", faults)


def test_a_short_campaign_finds_a_fault_that_its_reproducer_shows(tmp_path):
    inferring.check_a_short_campaign("pythran", tmp_path, seed=102, kernels=16)


def test_a_module_that_does_not_compile_costs_its_batch_nothing():
    export = "#pythran export kernel(int)\n"
    bodies = ("return a + 1", "return a + [a]", "return (b := a)", "return a * 3")
    first, ill_typed, refused, last = build([f"{export}def kernel(a):\n    {body}\n" for body in bodies])
    assert (first(4), last(4)) == (5, 12)
    assert isinstance(ill_typed, InvalidOutput)
    assert isinstance(refused, Unsupported)


def test_a_module_that_exhausts_the_compiler_is_unjudged(monkeypatch):
    # Pythran's headers alone take over a second when they are not precompiled.
    monkeypatch.setattr(pythran_build, "_precompiled", lambda command: None)
    monkeypatch.setattr(pythran_build, "_SECONDS_FOR_A_LIBRARY", 0)
    (slow,) = build(
        ["import numpy as np\n#pythran export kernel(float[:, :])\ndef kernel(a):\n    return np.sort(a + a)\n"]
    )
    assert isinstance(slow, Unanswered)


def verdict_of(runner, source, *calls):
    source = Source.of_text(f"import numpy as np\n{source}\n") if isinstance(source, str) else source
    task = FunctionTask(Subject(source, "kernel"), tuple(map(Call.of, calls)), len(calls))
    return judge_function(runner, task, [PYTHRAN]).verdicts["pythran"]


def test_a_fault_in_ordinary_python_is_found_and_its_script_shows_it(runner):
    verdict = verdict_of(runner, REBOUND, (CUBE, 0), (CUBE, 1))
    assert (verdict.outcome, verdict.input_index) == ("wrong-value", 1)
    names = {}
    exec(PYTHRAN.function_script(f"import numpy as np\n{REBOUND}\n", "kernel", (CUBE, 1)), names)
    assert (names["python"](CUBE, 1), names["compiled"](CUBE, 1)) == (164, 222)


def test_each_layout_that_it_takes_is_written_in_place(runner):
    layouts = (CUBE[0], CUBE[0].T, CUBE[1, ::2, 1::2], CUBE[0, ::-1])
    verdict = verdict_of(runner, "def kernel(a):\n    a[1, 1] = a[0, 1]\n    return a", *zip(layouts))
    assert (verdict.outcome, verdict.judged, sum(verdict.unjudged.values())) == ("agreed", 3, 1)


def test_containers_and_scalars_get_an_export(runner):
    arguments = ({"k": [1.5]}, [CUBE[0]], (np.float32(2), True, "s"), {3}, [[], [1]], None, np.int8(3), 2j)
    text = "def kernel(a, b, c, d, e, f, g, h):\n    return a, b, c, d, e, f, g, h"
    assert verdict_of(runner, text, arguments).outcome == "agreed"


def test_only_its_own_exports_are_built_and_only_once(runner):
    text = "#pythran export kernel(int), other(int)\ndef kernel(a): return a + 1\ndef other(a): return (b := a)"
    verdict = verdict_of(runner, text, (1,), (1.5,))
    assert (verdict.outcome, verdict.unjudged) == ("agreed", {"no export takes kernel(float)": 1})
    built = {path: path.stat().st_ino for path in runner.folder.rglob("*.so")}
    runner.workers.stop(PYTHRAN.name)
    assert verdict_of(runner, text, (2,)).outcome == "agreed"
    assert built and built == {path: path.stat().st_ino for path in runner.folder.rglob("*.so")}


def test_a_local_module_is_compiled_too(runner, tmp_path):
    (tmp_path / "__init__.py").touch()
    (tmp_path / "tools.py").write_text("import json\nclass Unused: ...\nK = 3\ndef scaled(a):\n    return a * K\n")
    (tmp_path / "main.py").write_text("from .tools import scaled\ndef kernel(a: 'int'):\n    return scaled(a)\n")
    assert verdict_of(runner, Source.of_file(tmp_path / "main.py"), (2,)).outcome == "agreed"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("def kernel(a):\n    return (b := a)", "(line 3)"),
        ("def kernel(a):\n    return a if a else [a]", ""),
        ("#pythran export kernel(double)\ndef kernel(a):\n    return a", "Did you mean `float64`"),
        ("T = [1]\nT.append(2)\ndef kernel(a):\n    return len(T)", "`T` gets its value"),
    ],
)
def test_a_refusal_is_one_line(runner, text, reason):
    verdict = verdict_of(runner, text, (1,))
    assert verdict.outcome == "unsupported"
    assert reason in verdict.detail and "\n" not in verdict.detail and len(verdict.detail) < 250


def test_dot_works_or_says_what_it_lacks(runner):
    verdict = verdict_of(runner, "def kernel(a):\n    return np.dot(a, a.T)", (CUBE[0],))
    lacks_blas = "scipy-openblas64" in verdict.detail and not importlib.util.find_spec("scipy_openblas64")
    assert verdict.outcome == "agreed" or lacks_blas


def test_functions_that_are_built_together_share_a_library_and_spare_a_refused_one(monkeypatch, tmp_path):
    monkeypatch.setenv(BUILDS_VARIABLE, str(tmp_path))
    # This process is no worker, and other tests need the real Numba.
    monkeypatch.setattr(pythran_functions, "_without_numba", lambda: None)
    bodies = ("a + 1", "a + [a]", "(b := a)", "a * 3")
    first, ill_typed, refused, last = (Subject(Source.of_text(f"def f(a):\n    return {x}\n"), "f") for x in bodies)
    PYTHRAN.compile_together([(first, (0,)), (first, (0.5,)), (ill_typed, (0,)), (refused, (0,)), (last, (0,))])
    calls = ((first, 4), (first, 0.5), (last, 4))
    assert [PYTHRAN.compile_function(subject, (x,))(x) for subject, x in calls] == [5, 1.5, 12]
    assert [path.stat().st_nlink for path in tmp_path.rglob("*.so")] == [3, 3, 3]
    for subject in (ill_typed, refused):
        with pytest.raises(Unsupported):
            PYTHRAN.compile_function(subject, (0,))


def test_the_corpus_shows_its_faults_in_numpy_programs(runner):
    """Those of 0.17 that are not marked as gone were seen on 0.19 too. A later version may have mended any."""
    folders = [each for each in corpus.numpy_fault_folders() if each.parent.name == "pythran"]
    assert folders
    for folder in folders:
        notes = json.loads((folder / "case.json").read_text())["notes"]
        verdict = judge_function(runner, read_folder(folder)[1], [PYTHRAN]).verdicts["pythran"]
        is_known = version("pythran") == "0.19.0"
        assert verdict.outcome.failed == ("gone" not in notes) if is_known else verdict.judged, folder.name
