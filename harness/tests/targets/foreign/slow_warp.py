"""The real Warp. It is slow, so pytest takes this file only by name: `tox -e warp`."""

from samebits.harness.tests.targets.foreign import inferring

DOCUMENTED = """
import math

@vectorize
def kernel(a: int, b: int, x: float) -> float:
    return float(a % b) + a / (b | 1) + math.asin(x) + min(x, 0.25, 0.5) + float(round(x))
"""


def test_what_it_does_by_design_raises_no_alarm():
    sources = (inferring.BY_DESIGN, inferring.PLAIN, inferring.STRIDED, inferring.HALF, DOCUMENTED)
    *others, documented = inferring.verdicts("warp", [*map(inferring.task, sources)])
    for verdict in (*others, documented):
        assert verdict.outcome == "agreed", verdict.headline
    assert documented.unjudged["`//` or `%` has a negative operand"]


def test_what_it_cannot_take_is_unsupported():
    sources = (
        "def kernel(a: Array[int]) -> int:\n    return a[0, 0, 0, 0]\n",
        "def kernel(a: Array[int], n: int) -> None:\n    for i in range(n - 1, n):\n        a[0] = i\n",
        "def kernel(a: Array[int]) -> None:\n    a[0], a[1] = a[1], a[0]\n",
    )
    reasons = ("four dimensions", "may not fit", "simple variables")
    for reason, verdict in zip(reasons, inferring.verdicts("warp", [*map(inferring.task, sources)]), strict=True):
        assert verdict.outcome == "unsupported" and reason in verdict.detail, verdict.headline


def test_the_corpus_shows_its_faults():
    inferring.check_that_the_corpus_shows_its_faults("warp")


def test_a_short_campaign_finds_a_fault_that_its_reproducer_shows(tmp_path):
    inferring.check_a_short_campaign("warp", tmp_path, seed=1, kernels=48)
