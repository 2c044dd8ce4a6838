"""Measures the generator: its speed, the size of its kernels, and how much of them shows in their outputs."""

import statistics
import time

from samebits.generators import degenerate_share, generate
from samebits.generators.choices import RandomChoices
from samebits.generators.features.measures import count_operations, off_by_one, same_results, written_outputs
from samebits.oracles.cpython import LibmMath, judge

TRIALS = 1000


def main() -> None:
    started = time.process_time()
    trials = [generate(1, index) for index in range(TRIALS)]
    seconds = time.process_time() - started
    cases = [trial.case for trial in trials if trial.case]
    sizes = [count_operations(case.program) for case in cases]

    math, choices = LibmMath(), RandomChoices(0)
    outputs, shown = [], []
    for case in cases:
        right = judge(case, math)
        outputs += written_outputs(right)
        if wrong := off_by_one(case, choices):
            shown.append(not same_results(right, judge(wrong, math)))
    degenerate, total = degenerate_share(outputs)

    print(f"| CPU time for a trial, with its inputs and text | {1000 * seconds / TRIALS:.1f} ms |")
    print(f"| Operations in a kernel, casts aside: median, most | {statistics.median(sizes):.0f}, {max(sizes)} |")
    print(f"| Output elements that are NaN, infinite or zero | {degenerate / total:.0%} |")
    print(f"| Binary operations whose result, if off by 1, changes an output | {statistics.mean(shown):.0%} |")


if __name__ == "__main__":
    main()
