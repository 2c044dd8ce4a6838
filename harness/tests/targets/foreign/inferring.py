"""What the tests of the compilers that are given printed kernels share."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version

from samebits import corpus
from samebits.generators import inputs_for
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.triage import Failure, explain, recognise
from samebits.harness.triage.probing.signs import with_symptoms
from samebits.oracles.casefile import read_case
from samebits.oracles.reader import read_text

_HEAD = """\
from postpyc import guvectorize, vectorize
from postyp import Array, Bool, Float16, Float32, Int8, UInt8
"""
# Printed without casts, each of these would disagree on one of the three, and by its design.
BY_DESIGN = """
def halved(a: UInt8, by: UInt8 = 2) -> UInt8:
    return (a + a) // by

@guvectorize([], "(n),(),(),()->(),(),(),(n)")
def kernel(
    a: Array[Int8], b: UInt8, c: Bool, x: Float32, p: Array[int], q: Array[int], r: Array[float], s: Array[Int8]
) -> None:
    p[0] = halved(b) + (b << 3) // 2
    q[0] = ~c + (c + c)
    r[0] = float(x / Float32(3.0)) * x + 0.1
    for i in range(len(a)):
        s[i] = (a[i] * a[i]) >> 1
"""
# It goes wrong if it is run twice, as by every invocation of a workgroup.
PLAIN = """
def kernel(a: Array[Int8], *, b: Int8) -> Int8:
    a[0] += b
    return b + b
"""
STRIDED = """
def kernel(a: Array[int], b: Array[float]) -> int:
    total = 0
    for i in range(len(a)):
        total += a[i] & 255
        a[i] = i
    for i in range(b.shape[0]):
        for j in range(b.shape[1]):
            b[i][j] = b[i, j] + Int8(i * 10 + j)
    return total
"""
OVERFLOWS = "def kernel(a: int) -> Bool:\n    return a * 4611686018427387904 // 4611686018427387904 == a\n"
HALF = "@vectorize\ndef kernel(a: Float16) -> Float16:\n    return a\n"


def task(source):
    return Task(inputs_for(read_text(_HEAD + source).program, "kernel", 0, 24), _HEAD + source)


def verdicts(name, tasks):
    with Judge() as judge:
        return [judgement.verdicts[name] for judgement in judge.judge(tasks, make_targets([name], TargetSettings()))]


def check_that_its_design_raises_no_alarm(name):
    *others, overflows, half = verdicts(name, [task(source) for source in (BY_DESIGN, PLAIN, STRIDED, OVERFLOWS, HALF)])
    for verdict in (*others, overflows):
        assert verdict.outcome is Outcome.AGREED, verdict.headline
    assert overflows.unjudged["a signed integer overflows"]
    assert half.outcome is Outcome.UNSUPPORTED


def check_that_the_corpus_shows_its_faults(name):
    """In the version in which they were seen. A later one may have mended some, but a case must still be judged."""
    cases = {folder.name: read_case(folder) for folder in corpus.fault_folders(name)}
    assert cases
    package = make_targets([name], TargetSettings())[0].packages[0]
    for (fault, case), verdict in zip(
        cases.items(), verdicts(name, [*map(Task.of_stored, cases.values())]), strict=True
    ):
        is_that_version = f"{package}: {version(package)};" in case.notes["versions"] and not case.notes.get("driver")
        assert verdict.outcome.failed if is_that_version else verdict.outcome.judged, f"{fault}: {verdict.outcome}"


def check_that_faults_are_told_apart(name, faults):
    """Each has the id that the corpus gives, and excuses only itself: also as 0.1 listed it, by its construct alone."""
    (target,) = make_targets([name], TargetSettings())
    cases = [read_case(folder) for folder in corpus.fault_folders(name) if folder.name in faults]
    assert len(cases) == len(faults)
    with Judge() as judge:
        tasks = [*map(Task.of_stored, cases)]
        found = [
            Failure(task, target, each.verdicts[name])
            for task, each in zip(tasks, judge.judge(tasks, [target]), strict=True)
        ]
        present = [(case, each) for case, each in zip(cases, found, strict=True) if each.verdict.outcome.failed]
        for case, failure in present:
            cause = replace(explain(judge, failure, seconds=0).cause, listed=True)
            assert cause.id == case.notes["finding"]
            old = with_symptoms(
                replace(cause, signs=cause.avoid), case.case(), failure.verdict.outcome, failure.verdict.headline
            )
            for listed in (cause, old):
                assert [other for _, other in present if recognise(judge, other, [listed])] == [failure]


def check_a_short_campaign(name, folder, seed, kernels, others=()):
    extent = ("--seed", str(seed), "--kernels", str(kernels), "--stop-after", "1", "--jobs", "1")
    command = [sys.executable, "-m", "samebits.harness.cli", "fuzz", "--targets", name, *extent, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 1, done.stderr
    data = json.loads(done.stdout)
    assert data["targets"][name]["agreed"]
    (finding,) = data["findings"]
    assert finding["reduced"]
    assert finding["culprit"] in (name, *others)
    assert "samebits" not in (folder / finding["folder"] / "reproduce.py").read_text()
    assert "The reproducer was run once, and shows the fault." in (folder / finding["folder"] / "report.md").read_text()
