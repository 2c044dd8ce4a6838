from dataclasses import replace

from samebits.compiler import driver
from samebits.compiler.options import Options
from samebits.generators.choices import RandomChoices
from samebits.generators.programs.tight.kernels import write_tight_kernel
from samebits.harness.targets.pass_counts import PassCounter
from samebits.oracles.printer import print_program

KERNELS = [write_tight_kernel(RandomChoices(seed)) for seed in range(200)]


def test_near_misses_stay_in_bounds_and_end(verdicts_of):
    for seed, kernel in enumerate(KERNELS):
        verdicts = verdicts_of(replace(kernel, points=6).case(seed))
        assert all(each.judged for each in verdicts), print_program(kernel.program)


def test_the_loop_passes_take_some_and_refuse_others():
    sample = KERNELS[:110]
    batch = driver.merge({f"k{at}": driver.analyze_text(print_program(each.program)) for at, each in enumerate(sample)})
    driver.lower(batch, Options("direct"), counter := PassCounter(batch, instruments=False))
    for name in ("count", "unguard", "carry", "jam", "vectorize", "branchless", "unroll"):
        assert {counter.activity(at).changed[name] for at in range(len(sample))} == {False, True}, name
