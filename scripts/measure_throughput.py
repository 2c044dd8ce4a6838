"""How near a campaign runs to the limit that the C compiler sets, and how it scales to two workers.

    python scripts/measure_throughput.py
    python scripts/measure_throughput.py --kernels 500 --seed 3

It runs `samebits fuzz --targets c,qbe` with one worker and with two, and then gives the same kernels to `cc -O2` alone,
200 a file. Two cores may share more than they seem to, so it also times two runs of `cc` at once against one, which is
the most that two workers could gain. Those are compared by the wall clock, so nothing else should be running.
"""

# Pyright cannot follow the mapping of our folders into the `samebits` namespace.
# pyright: reportMissingImports=false

import argparse
import json
import resource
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


def cost_of(start_children: Callable[[], Any]) -> Cost:
    wall, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    start_children()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(time.monotonic() - wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def campaign(seed: int, kernels: int, jobs: int) -> tuple[Cost, dict[str, float]]:
    """The cost of the whole command, start-up included, and its own account of the phases."""
    with tempfile.TemporaryDirectory() as out, Path(out, "result.json").open("w+") as result:
        options = f"--targets c,qbe --no-known --json --seed {seed} --kernels {kernels} --jobs {jobs} --out".split()
        command = [sys.executable, "-m", "samebits.harness.cli", "fuzz", *options, out]
        cost = cost_of(lambda: subprocess.run(command, stdout=result, stderr=subprocess.DEVNULL, check=True))
        result.seek(0)
        return cost, json.load(result)["cpu_seconds"]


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
        return cost_of(lambda: list(threads.map(compile_all, range(jobs))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kernels", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    seed, kernels = arguments.seed, arguments.kernels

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
