"""Kernels a CPU-second beside another installation of samebits, whose `samebits` command is OTHER.

Each round runs that on c,qbe, and this one on c,qbe and on direct, with one seed and one worker. The CPU time is
that of the whole command and all its processes, start-up included. They take turns, since a machine's speed wanders.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence

import click


def campaign(command: Sequence[str], targets: str, seed: int, kernels: int) -> dict[str, float]:
    """Returns the campaign's CPU seconds in all and by phase, and its comparisons."""
    options = f"--targets {targets} --no-known --json --seed {seed} --kernels {kernels} --jobs 1 --out".split()
    # The other installation must not import this one.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    is_ours = command[0] == sys.executable
    before = sum(os.times()[2:4])
    with tempfile.TemporaryDirectory() as out:
        printed = subprocess.check_output(
            [*command, "fuzz", *options, out], stderr=subprocess.DEVNULL, env=None if is_ours else environment
        )
    summary = json.loads(printed)
    return {"all": sum(os.times()[2:4]) - before, "comparisons": summary["comparisons"], **summary["cpu_seconds"]}


@click.command(help=__doc__)
@click.argument("other", type=click.Path(exists=True, dir_okay=False))
@click.option("--kernels", default=1000, help="In each campaign.")
@click.option("--rounds", default=3)
def main(other: str, kernels: int, rounds: int) -> None:
    ours = (sys.executable, "-m", "samebits.harness.cli")
    arms = {"other, c,qbe": ((other,), "c,qbe"), "this, c,qbe": (ours, "c,qbe"), "this, direct": (ours, "direct")}
    totals = {name: Counter[str]() for name in arms}
    for seed in range(1, rounds + 1):
        for name, (command, targets) in arms.items():
            totals[name].update(campaign(command, targets, seed, kernels))
    judged, baseline = kernels * rounds, totals["other, c,qbe"]["all"]
    for name, total in totals.items():
        seconds, comparisons = total.pop("all"), total.pop("comparisons")
        print(f"{name}: {judged / seconds:.1f} kernels a CPU-second, {baseline / seconds:.2f}x;", end=" ")
        print(f"{comparisons / judged:,.0f} comparisons a kernel. CPU-ms a kernel:")
        print("  " + ", ".join(f"{phase} {1000 * spent / judged:.1f}" for phase, spent in total.items() if spent))


if __name__ == "__main__":
    main()
