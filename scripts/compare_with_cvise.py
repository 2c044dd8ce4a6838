"""Reduces five findings with samebits and with C-Vise, and prints the table in docs/reference/findings.md.

Both reducers ask the same warm judge, so C-Vise does not pay for starting Python on every test. It is given the
kernel's text with the failing input fixed, since it has no way to reduce an input.
"""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import click
from samebits.compiler.options import Tools
from samebits.generators import generate
from samebits.generators.reduction import count_text_statements
from samebits.harness.judge import Judge
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import Target, TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.triage import Failure
from samebits.harness.triage.reducing import FailureTest, shrink
from samebits.reports.system import cpu_seconds

SEED = 1
BATCH = 20
# The judge answers on a pipe in the test's own folder, so a test that C-Vise cancels leaves nothing behind.
TEST = """#!/bin/sh
mkfifo answer && exec 3<>answer && pwd >{requests} && read -r verdict <&3 && [ "$verdict" = fails ]
"""


class Score(NamedTuple):
    tests: int
    seconds: float
    statements: int
    capped: bool = False

    def __str__(self) -> str:
        return f"{self.tests:,} | {self.seconds:.1f}{' (cap)' * self.capped} | {self.statements}"


def faulty_targets(folder: Path) -> dict[str, Target]:
    tools = Tools.from_environment()

    def editing_qbe(old: str, new: str) -> TargetSettings:
        edit = f'for file; do case "$file" in *.ssa) sed -i "s/ {old} / {new} /" "$file";; esac; done'
        qbe = script(folder / f"qbe-{old}", f'#!/bin/sh\n{edit}\nexec {shlex.join(tools.qbe)} "$@"\n')
        return TargetSettings(tools=replace(tools, qbe=(str(qbe),)))

    settings = {
        "qbe, `sub` made `add`": ("qbe", editing_qbe("sub", "add")),
        "qbe, `sar` made `shr`": ("qbe", editing_qbe("sar", "shr")),
        "qbe, no workarounds": ("qbe", TargetSettings(no_workarounds=True)),
        "gcc, `-ffast-math`": ("c", TargetSettings(cflags="-ffast-math")),
        "lavapipe, no workarounds": ("vulkan", TargetSettings(no_workarounds=True)),
    }
    return {title: make_targets([name], each)[0] for title, (name, each) in settings.items()}


def script(path: Path, text: str) -> Path:
    path.write_text(text)
    path.chmod(0o755)
    return path


def first_wrong_value(judge: Judge, target: Target) -> Failure:
    for start in count(0, BATCH):
        cases = [case for index in range(start, start + BATCH) if (case := generate(SEED, index).case)]
        for case, judgement in zip(cases, judge.judge(cases, [target]), strict=True):
            if (verdict := judgement.verdicts[target.name]).outcome is Outcome.WRONG_VALUE:
                return Failure(Task(case), target, verdict).on_one_input()
    raise AssertionError


def with_samebits(judge: Judge, failure: Failure) -> Score:
    started = cpu_seconds()
    shrunk = shrink(judge, failure, seconds=600)
    return Score(shrunk.tests, cpu_seconds() - started, count_text_statements(shrunk.failure.source))


def with_cvise(judge: Judge, failure: Failure, cap: float) -> Score:
    trial, tests = FailureTest(judge, failure), 0
    with tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), cpu_seconds()
        (folder / "kernel.py").write_text(failure.source)
        os.mkfifo(folder / "requests")
        test = script(folder / "test.sh", TEST.format(requests=shlex.quote(str(folder / "requests"))))
        command = ["cvise", "--not-c", "--n", "1", "--tidy", str(test), "kernel.py"]
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with (
            open(folder / "requests", "r+b", buffering=0) as requests,
            subprocess.Popen(
                command, cwd=folder, env=os.environ | {"TMPDIR": name}, start_new_session=True, **quiet
            ) as cvise,
        ):
            seconds = 0.0
            while cvise.poll() is None and seconds < cap:
                if select.select([requests], [], [], 0.5)[0]:
                    answer(trial, Path(os.fsdecode(requests.readline().strip())))
                    tests += 1
                seconds = cpu_seconds() - started if tests % 50 == 0 else seconds
            seconds = cpu_seconds() - started
            if capped := cvise.poll() is None:
                os.killpg(cvise.pid, signal.SIGKILL)
        return Score(tests, seconds, count_text_statements((folder / "kernel.py").read_text()), capped)


def answer(trial: FailureTest, folder: Path) -> None:
    with contextlib.suppress(OSError):
        source = (folder / "kernel.py").read_text(errors="replace")
        fails = trial.is_valid_text(source) and trial.first_text([source]) == 0
        pipe = os.open(folder / "answer", os.O_WRONLY | os.O_NONBLOCK)
        os.write(pipe, b"fails\n" if fails else b"passes\n")
        os.close(pipe)


@click.command(help=__doc__)
@click.option("--cap", default=30.0, help="The most CPU seconds for C-Vise on one finding.")
def main(cap: float) -> None:
    print("| Finding | Statements | samebits: tests | CPU s | left | C-Vise: tests | CPU s | left |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, Judge() as judge:
        for title, target in faulty_targets(Path(folder)).items():
            failure = first_wrong_value(judge, target)
            ours, theirs = with_samebits(judge, failure), with_cvise(judge, failure, cap)
            print(f"| {title} | {count_text_statements(failure.source)} | {ours} | {theirs} |", flush=True)


if __name__ == "__main__":
    main()
