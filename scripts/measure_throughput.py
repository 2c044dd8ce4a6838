"""How near a campaign runs to the limit that the C compiler sets, and how it scales to two workers.

It runs `samebits fuzz --targets c,qbe` with one worker and with two, and then gives the same kernels to `cc -O2` alone,
200 a file. Two cores may share more than they seem to, so it also times two runs of `cc` at once against one, which is
the most that two workers could gain. Those are compared by the wall clock, so nothing else should be running.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click
from samebits.compiler import driver
from samebits.compiler.backends.c.backend import BACKEND
from samebits.compiler.ir.nodes import Module
from samebits.compiler.options import Options
from samebits.generators import generate
from samebits.generators.features.measures import count_operations
from samebits.harness.targets.postc import PostcTarget

KERNELS_A_FILE = 200


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float


def cost_of(function: Callable[[], Any]) -> tuple[Cost, Any]:
    """Returns what the processes that `function` starts have cost, and its result."""
    wall, before = time.monotonic(), os.times()
    result = function()
    return Cost(time.monotonic() - wall, sum(os.times()[2:4]) - sum(before[2:4])), result


def campaign(seed: int, kernels: int, jobs: int) -> tuple[Cost, dict[str, float]]:
    """Returns the cost of the whole command, start-up included, and the CPU seconds that it reports by phase."""
    options = f"--targets c,qbe --no-known --json --seed {seed} --kernels {kernels} --jobs {jobs} --out".split()
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "samebits.harness.cli", "fuzz", *options, out]
        cost, printed = cost_of(lambda: subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return cost, json.loads(printed)["cpu_seconds"]


def c_files(units: Sequence[Module], options: Options) -> list[str]:
    texts = []
    for start in range(0, len(units), KERNELS_A_FILE):
        merged = driver.merge({f"k{n}": unit for n, unit in enumerate(units[start : start + KERNELS_A_FILE])})
        texts.append(BACKEND.emit_kernels(driver.lower(replace(merged, loops_only=True), options), options))
    return texts


def cc_cost(texts: Sequence[str], jobs: int) -> Cost:
    """Each job compiles all the files."""

    def compile_all(_: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for text in texts:
                Path(folder, "kernels.c").write_text(text)
                BACKEND.compile_object("kernels.c", Path(folder), Options())

    with ThreadPoolExecutor(jobs) as threads:
        return cost_of(lambda: list(threads.map(compile_all, range(jobs))))[0]


@click.command(help=__doc__)
@click.option("--kernels", default=2000)
@click.option("--seed", default=1)
def main(kernels: int, seed: int) -> None:
    (one, phases), (two, _) = (campaign(seed, kernels, jobs) for jobs in (1, 2))
    print(f"One worker: {one.wall_seconds:.1f} s. Two: {two.wall_seconds:.1f} s.", end=" ")
    print(f"Two against one: {one.wall_seconds / two.wall_seconds:.2f}x.")
    print(f"The campaign: {kernels / one.cpu_seconds:.1f} kernels a CPU-second. CPU-ms a kernel:")
    print("  " + ", ".join(f"{phase} {1000 * seconds / kernels:.1f}" for phase, seconds in phases.items() if seconds))

    trials = (generate(seed, index) for index in range(kernels))
    valid = [(trial.source, trial.case) for trial in trials if trial.case]
    operations = [count_operations(case.program) for _, case in valid]
    print(
        f"Operations in a kernel: median {statistics.median(operations):.0f}, mean {statistics.mean(operations):.0f}."
    )
    units = [PostcTarget("c", Options()).prepare(source, case.function.name, {}) for source, case in valid]
    texts = c_files(units, Options())
    alone, paired = cc_cost(texts, jobs=1), cc_cost(texts, jobs=2)
    print(f"cc -O2 alone: {kernels / alone.cpu_seconds:.1f} kernels a CPU-second.", end=" ")
    print(f"The campaign runs at {alone.cpu_seconds / one.cpu_seconds:.0%} of that.")
    print(f"Two runs of cc against one: {2 * alone.wall_seconds / paired.wall_seconds:.2f}x.")


if __name__ == "__main__":
    main()
