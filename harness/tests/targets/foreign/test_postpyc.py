"""The frame, on a real compiler with real faults: postpyc 0.3.0."""

import json
import subprocess
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from samebits import corpus
from samebits.generators import inputs_for
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.triage import Cause, Failure, explain, recognise
from samebits.harness.triage.probing.matching import trace_elements
from samebits.harness.triage.reproducing import doubt_about, foreign_script
from samebits.oracles.case import Case, contiguous_input
from samebits.oracles.casefile import read_case
from samebits.oracles.cpython import gaps
from samebits.oracles.dtypes import FLOAT64, INT64
from samebits.oracles.reader import read_text

HEAD = "from postpyc import vectorize\nfrom postyp import Int16, Int64\n\n\n@vectorize\n"
POSTPYC, C = make_targets(["postpyc", "c"], TargetSettings(cflags="-O0"))


def task(body, *rows, dtype="Int64"):
    source = f"{HEAD}def kernel(a: {dtype}, b: {dtype}) -> Int64:\n{textwrap.indent(body, '    ')}\n"
    program = read_text(source).program
    if not rows:
        return Task(inputs_for(program, "kernel", 0, 8), source)
    columns = list(np.array(rows, dtype.lower()).T.copy())
    return Task(Case(program, "kernel", (contiguous_input(columns, [(INT64, (len(rows),))]),)), source)


def judged(judge, *tasks):
    verdicts = [judgement.verdicts["postpyc"] for judgement in judge.judge(tasks, [POSTPYC])]
    return [Failure(each, POSTPYC, verdict) for each, verdict in zip(tasks, verdicts, strict=True)]


def samebits(folder, *arguments):
    command = [sys.executable, "-m", "samebits.harness.cli", *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1200)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, json.loads(done.stdout)


def test_only_what_it_promises_is_put_to_it(judge):
    divides, lacking, nothing, clashes = (
        failure.verdict
        for failure in judged(
            judge,
            task("return a // b", (7, 0), (-7, 2), (INT64.min, -1)),
            task("return a & b"),
            task("return a // 0"),
            replace(task("return a"), source=task("return a").source.replace("kernel", "double"), export="double"),
        )
    )
    # Either of the other two elements would have ended the process with SIGFPE.
    assert (divides.outcome, divides.judged, divides.comparisons) == (Outcome.AGREED, 1, 1)
    assert divides.unjudged == {"an integer is divided by zero": 1, "a signed integer overflows": 1}
    assert (lacking.outcome, lacking.detail) == (Outcome.UNSUPPORTED, "it lacks op:and:*")
    assert (nothing.outcome, nothing.detail) == (Outcome.UNJUDGED, "an integer is divided by zero")
    assert clashes.outcome is Outcome.INVALID_OUTPUT


def test_a_complex_product_that_the_c_compiler_folds_raises_no_alarm(judge):
    source = f"{HEAD}def kernel(a: Int64) -> complex:\n    z = 1.5 + 1.0j\n    return z * (1.0 - 0.9j)\n"
    (failure,) = judged(judge, Task(inputs_for(read_text(source).program, "kernel", 0, 2), source))
    assert (failure.verdict.outcome, failure.verdict.detail) == (Outcome.UNJUDGED, gaps.COMPLEX_ROUNDING.reason)


def test_one_cause_has_one_id_and_hides_no_other(judge):
    first, second, other = judged(
        judge,
        task("c = a - 3\nif b > 0:\n    c = c % b\nreturn c + 1", (0, 5)),
        task("return a // (b % Int16(-7) - b)", (3, 3), dtype="Int16"),
        task("return (a % 5) or b", (3, 1)),
    )
    found = explain(judge, first)
    known = [Cause.from_json(json.loads(json.dumps(found.cause.to_json())))]

    assert "return a % b" in found.source
    assert found.rule.startswith("floor-division")
    assert found.standing.startswith("Python pins it. The specification leaves it open")
    assert "The reproducer was run once, and shows the fault." in found.evidence
    assert "samebits" not in found.files["reproduce.py"]
    assert known == [found.cause]
    assert recognise(judge, second, known) == found.cause
    assert recognise(judge, replace(second, target=C), known) is None
    # Its wrong remainder makes it divide by zero, which is not the fault.
    assert second.verdict.outcome is Outcome.CRASH
    assert explain(judge, second).cause.id == found.cause.id
    # It has a `%` too, but of numbers that are not negative.
    assert recognise(judge, other, known) is None
    assert explain(judge, other, known).rule.startswith("logical-value")


@pytest.mark.parametrize(
    ("body", "row", "key"),
    [
        ("c = b < b < (a := 7)\nreturn a", (1, 0), "rule:lazy-link"),
        (
            f"for i in range(a, 0, {INT64.max}):\n i = 0\n b+=1\nreturn b",
            (INT64.min, 0),
            "rule:loop-variable-assigned",
        ),
    ],
)
def test_of_several_constructs_the_one_at_fault_names_the_cause(judge, body, row, key):
    (failure,) = judged(judge, task(body, row))
    assert explain(judge, failure, seconds=0).cause.key == key


def test_a_failure_to_compile_is_reduced_though_its_first_input_is_not_promised(judge):
    source = f"from postpyc.math import INF\n{HEAD}def kernel(a: int, b: int) -> float:\n c = a // b\n return c + INF\n"
    inputs = tuple(contiguous_input([np.array(1), np.array(b)], [(FLOAT64, ())]) for b in (0, 1))
    (failure,) = judged(judge, Task(Case(read_text(source).program, "kernel", inputs)))
    found = explain(judge, failure)
    assert (found.cause.key, found.statements, found.minimal) == ("rule:non-finite-constant", 1, True)


def test_a_reproducer_exits_with_0_where_the_compiler_is_right(judge):
    (wrong,) = judged(judge, task("return a % b", (-1, 2)))
    mended = replace(wrong, task=task("return (a % b + b) % b", (-1, 2)))
    assert doubt_about(foreign_script(mended, POSTPYC), mended) == "exits with status 0"
    refused = replace(wrong, task=task("return a & b", (-1, 2)))
    assert doubt_about(foreign_script(refused, POSTPYC), refused) == "exits with status 0"
    assert doubt_about("undefined_name", wrong).startswith("fails in another way: NameError")


def test_a_short_campaign_finds_faults_whose_reproducers_fail(tmp_path):
    extent = ("--kernels", "64", "--stop-after", "2", "--jobs", "1")
    status, data = samebits(tmp_path, "fuzz", "--targets", "postpyc", "--seed", "5", *extent)
    assert status == 1
    assert len({finding["cause"] for finding in data["findings"]}) == 2
    assert data["targets"]["postpyc"]["agreed"]
    for finding in data["findings"]:
        assert (finding["culprit"], finding["reduced"]) == ("postpyc", True)
        report = (tmp_path / finding["folder"] / "report.md").read_text()
        assert all(word in report for word in ("Rule broken", "Standing", "**postpyc:**", "**flags:**", "**cpu:**"))
    assert subprocess.run([sys.executable, "reproduce.py"], cwd=tmp_path / finding["folder"]).returncode


def test_each_fault_of_the_corpus_is_still_in_postpyc(judge):
    folders = corpus.fault_folders("postpyc")
    found = judged(judge, *(Task.of_stored(read_case(folder)) for folder in folders))
    assert len(folders) >= 20
    assert [folder.name for folder, each in zip(folders, found, strict=True) if not each.verdict.outcome.failed] == []


def test_no_two_faults_of_the_corpus_have_one_id():
    ids = [read_case(folder).notes["finding"] for folder in corpus.fault_folders()]
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize(
    ("fault", "body", "row"),
    [
        ("integer_remainder", "return a % b", (-1, 2)),
        ("eager_chain", "return a < b <= a // (b - a)", (1, 1)),
        ("for_else", "for i in range(1):\n a += 1\nelse:\n a += b\nreturn a", (1, 2)),
    ],
)
def test_a_listed_fault_excuses_no_other_that_goes_wrong_with_it(judge, fault, body, row):
    stored = Task.of_stored(read_case(corpus.ROOT / "faults" / "postpyc" / fault))
    own, alone, both = judged(
        judge, stored, task(body, row), task(f"b = b or a\n{body}", (row[0] - 3, row[1] + 3), row)
    )
    cause = replace(explain(judge, own, seconds=0).cause, listed=True)
    assert recognise(judge, own, [cause]) == recognise(judge, alone, [cause]) == cause
    assert both.verdict.outcome.failed
    assert recognise(judge, both, [cause]) is None


def test_the_inputs_that_a_listed_crash_kept_from_running_are_judged_too(judge):
    def failure_on(*rows):
        tasks = [task("return Int64(a != 0 and b // a > 0) + b % 3", row) for row in rows]
        return judged(judge, Task(replace(tasks[0].case, inputs=tuple(each.case.inputs[0] for each in tasks))))[0]

    (own,) = judged(judge, Task.of_stored(read_case(corpus.ROOT / "faults" / "postpyc" / "eager_and")))
    cause = replace(explain(judge, own, seconds=0).cause, listed=True)
    assert trace_elements(judge, failure_on((0, 1), (0, 2), (1, 1)), [cause]).causes == [cause]
    assert "% 3" in trace_elements(judge, failure_on((0, 1), (0, 2), (1, -1)), [cause]).rest.failure.source


def test_a_file_that_does_not_compile_is_laid_to_the_function_that_stops_it(judge, tmp_path):
    def failure_of_the_first(*others):
        path = tmp_path / f"file{len(others)}.py"
        path.write_text(task("return a").source + "".join(others))
        return judged(judge, replace(task("return a"), source=path))[0]

    named = "def default(a: int) -> int:\n    return a\n"
    view = "from postyp import Array\ndef view(a: Array[int]) -> int:\n    t = a\n    return t[0]\n"
    cause = replace(explain(judge, failure_of_the_first(named), seconds=0).cause, listed=True)
    assert cause.key == "rule:awkward-name:function"
    assert recognise(judge, failure_of_the_first(named), [cause]) == cause
    assert recognise(judge, failure_of_the_first(named, view), [cause]) is None


def test_the_faults_of_every_tool_are_not_the_oracles(judge):
    folders = corpus.fault_folders()
    verdicts = [each.verdicts["c"] for each in judge.judge([Task.of_stored(read_case(item)) for item in folders], [C])]
    for folder, verdict in zip(folders, verdicts, strict=True):
        assert verdict.outcome is Outcome.AGREED, f"{folder.name}: {verdict.headline}"
