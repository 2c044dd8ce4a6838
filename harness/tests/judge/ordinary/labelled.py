"""Functions whose verdicts are known from how they were written. Workers import this, so it is not a test file."""
# ruff: noqa: E501

from dataclasses import dataclass

import numpy as np
from samebits.harness.judge.ordinary.verdicts import judge_call
from samebits.harness.targets.base import BaseTarget
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.subjects import Source, Subject, import_source

ROUNDING, WRONG, TYPE = "rounding", "wrong-value", "wrong-type"
_IMPORTS = "import itertools, math\nimport numpy as np\nf32 = np.float32\n"


@dataclass(frozen=True)
class Toy(BaseTarget):
    """Runs the module's `compiled` in the place of its `f`."""

    @property
    def reordering(self):
        return frozenset(self.name.split(":")[1:])

    def compile_function(self, subject, arguments):
        return import_source(subject.source).compiled


@dataclass(frozen=True)
class Case:
    """`text` is a function's parameters and body. A toy makes the `edits` to it, and with none it goes to Numba."""

    label: str
    text: str
    arguments: str
    edits: tuple[str, ...] = ()
    options: str = ""

    @property
    def toy(self):
        return Toy(f"toy:{self.options.partition('=')[0]}")

    def subject(self):
        if not self.edits:
            return Subject(
                Source.of_text(f"{_IMPORTS}from numba import *\n@njit({self.options})\ndef f{self.text}"), "f"
            )
        changed = self.text
        for old, new in zip(self.edits[::2], self.edits[1::2], strict=True):
            assert old in changed
            changed = changed.replace(old, new)
        return Subject(Source.of_text(f"{_IMPORTS}def f{self.text}\ndef compiled{changed}"), "f")

    def call(self):
        generator = np.random.default_rng(1)
        names = {"np": np, "f32": np.float32, "u": lambda *shape: generator.random(shape)}
        return Call.of(eval(f"[{self.arguments}]", names | {"n": lambda *shape: generator.normal(size=shape)}))

    def verdict(self, runner, numba=None):
        target = self.toy if self.edits else numba
        subject, call = self.subject(), self.call()
        return judge_call(runner, target, subject, call, runner.expected(subject, call, 60))


def loop(body, first="0.0", over="range(len(a))", parameters="a"):
    return f"({parameters}):\n s = {first}\n for i in {over}:\n  {body}\n return s"


FAST, PARALLEL = "fastmath=True", "parallel=True"
SUM, IN_ORDER = "(a): return a.sum()", ("a.sum()", "np.cumsum(a)[-1]")
BACKWARDS = ("range(len(a))", "range(len(a))[::-1]")
LOGISTIC = loop("s = 3.9 * s * (1 - s)", "x", "range(n)", "x, n")
KAHAN = "(a):\n s = c = f32(0)\n for x in a:\n  y = x - c; t = s + y; c = (t - s) - y; s = t\n return s"
SOFTMAX = "(a):\n e = np.exp(a - a.max())\n return e / e.sum()"
STENCIL = "(a):\n for _ in range(5):\n  a[1:-1] = 0.33333 * (a[:-2] + a[1:-1] + a[2:])"
SMOOTHING = "(a):\n for _ in range(200):\n  a[1:-1] = (a[:-2] + a[1:-1] + a[2:]) / 3"
DECAY = loop("s /= 1.0007", "x", "range(n)", "x, n")
COVARIANCE = "(a): return np.cov(a)"
BY_HAND = ("np.cov(a)", "((d := a - a.sum(1)[:, None] * (1 / 9))[:, None] * d).sum(2) / 8")
SERIES = loop("s += 1 / (i + 1) ** 2", over="range(n)", parameters="n")
NEWTON = "(a):\n x = a\n for _ in range(30):\n  x = 0.5 * (x + a / x)\n return x"
ESCAPE = """(c):
 out = np.zeros(len(c), np.int64)
 for i in range(len(c)):
  x = c[i]
  while out[i] < 300 and x < 0.9749:
   x = 3.9 * x * (1 - x); out[i] += 1
 return out"""

TOYS = {
    "sum in order": Case(ROUNDING, SUM, "u(1000)", IN_ORDER),
    "sum that cancels": Case(ROUNDING, SUM, "(x := n(500)) - x.mean()", IN_ORDER),
    "sum of tenths": Case(ROUNDING, SUM, "np.full(50_000, 0.1, f32)", IN_ORDER),
    "sorted sum": Case(ROUNDING, SUM, "np.linspace(-1, 1.1, 20_001, dtype=f32)", IN_ORDER),
    "loop backwards": Case(ROUNDING, loop("s += a[i]"), "n(300)", BACKWARDS),
    "product backwards": Case(ROUNDING, loop("s *= a[i]", "1.0"), "u(200) + 0.5", BACKWARDS),
    "fused": Case(ROUNDING, "(a, b): return a * b - 0.25", "u(300), u(300)", ("a * b - 0.25", "(a.astype('g') * b - 0.25).astype('d')")),
    "fused to no zero": Case(ROUNDING, "(a): return a * a - a * a", "u(20)", ("a * a - a * a", "(a.astype('g') * a - a * a).astype('d')")),
    "another libm": Case(ROUNDING, "(a): return np.exp(a)", "n(100)", ("np.exp(a)", "np.nextafter(np.exp(a), 9e9)")),
    "another tanh": Case(ROUNDING, "(x): return math.tanh(x)", "0.7", ("math.tanh(x)", "math.nextafter(math.tanh(x), 0)")),
    "chaos": Case(ROUNDING, LOGISTIC, "0.3, 200", ("3.9 * s * (1 - s)", "3.9 * (s - s * s)")),
    "chaotic counts": Case(ROUNDING, ESCAPE, "u(20) * 0.9", ("3.9 * x * (1 - x)", "3.9 * (x - x * x)")),
    "flipped branch": Case(ROUNDING, "(a, b, c): return 1 if a + b + c > 0.6 else 7", "0.1, 0.2, 0.3", ("a + b + c", "a + (b + c)")),
    "flipped index": Case(ROUNDING, "(a, x): return a[int(x / 0.1)]", "u(9), 0.3", ("x / 0.1", "x * (1 / 0.1)")),
    "flipped length": Case(ROUNDING, "(x): return np.ones(int(x / 0.1))", "0.3", ("x / 0.1", "x * 10")),
    "overflow in one order": Case(ROUNDING, "(a, b, c): return a + b + c", "1e308, 1e308, -1e308", ("a + b + c", "a + (b + c)")),
    "overflow of float32": Case(ROUNDING, "(x): return x * x / x", "f32(1.1e30)", ("x * x / x", "float(x) * float(x) / float(x)")),
    "root of nearly zero": Case(ROUNDING, "(a, b, c): return np.sqrt(c - (a + b))", "0.1, 0.2, 0.3", ("c - (a + b)", "float(f32(c) - f32(c))")),
    "root of a negative": Case(WRONG, "(x): return x ** 0.5", "-8.0", ("x ** 0.5", "math.nan")),
    "size of such a root": Case(WRONG, "(x): return abs(x ** 0.5)", "-8.0", ("x ** 0.5", "math.nan")),
    "only integers": Case(ROUNDING, SERIES, "5000", ("range(n)", "range(n)[::-1]")),
    "only constants": Case(ROUNDING, "(): return np.linspace(0, 1.7, 50)", "", ("np.linspace(0, 1.7, 50)", "np.arange(50) * 1.7 / 49")),
    "wider accumulator": Case(ROUNDING, loop("s += a[i]"), "u(2000).astype(f32)", ("a[i]", "float(a[i])")),
    "Kahan undone": Case(ROUNDING, KAHAN, "u(500).astype(f32)", ("(t - s) - y", "f32(0)"), FAST),
    "another BLAS": Case(ROUNDING, "(a, b): return a @ b", "n(30, 40), n(40, 20)", ("a @ b", "(a[:, :, None] * b).sum(1)")),
    "another solver": Case(ROUNDING, "(a, b): return np.linalg.solve(a, b)", "n(12, 12), n(12)", ("np.linalg.solve(a, b)", "np.linalg.inv(a) @ b")),
    "aliased stencil": Case(ROUNDING, STENCIL, "u(200)[::-2]", ("a[:-2] + a[1:-1] + a[2:]", "a[2:] + a[1:-1] + a[:-2]")),
    "smooth stencil": Case(ROUNDING, SMOOTHING, "np.linspace(1, 9, 100) ** 2", ("/ 3", "* (1 / 3)")),
    "errors that lean a little": Case(ROUNDING, DECAY, "0.7, 20_000", ("/= 1.0007", "*= 1 / 1.0007")),
    "covariance of short numbers": Case(ROUNDING, COVARIANCE, "np.rint(n(30, 9) * 9) / 4", BY_HAND),
    "covariance of integers": Case(ROUNDING, COVARIANCE, "(n(30, 9) * 9).astype(int)", BY_HAND),
    "percentile that cancels": Case(ROUNDING, "(a): return np.percentile(a, 30, axis=0)", "np.array([[-3.0, -3], [7, 7.0625]])", ("np.percentile(a, 30, axis=0)", "a[0] * 0.7 + a[1] * (1 - 0.7)")),
    "complex division": Case(ROUNDING, "(a, b): return a / b", "n(50) + 1j * n(50), n(50) + 1j * n(50)", ("a / b", "a * b.conj() / (b * b.conj()).real")),
    "fastmath zero": Case(ROUNDING, "(a): return a * 0.0", "n(9)", ("a * 0.0", "np.zeros(9)"), FAST),
    "fastmath reciprocal": Case(ROUNDING, "(a): return a / 49", "np.arange(200.0)", ("a / 49", "a * (1 / 49)"), FAST),
    "absorbed in one order": Case(ROUNDING, "(a, b, c): return a + b + c", "-1.0, 1e308, -1e308", ("a + b + c", "a + (b + c)")),
    "terms that overflow": Case(ROUNDING, SUM, "np.tile([1e308, -1e308, 0.1, 0.3], 20)", IN_ORDER),
    "written through out": Case(ROUNDING, "(a): np.exp(a, a); np.multiply(a, 0.1, out=a)", "u(50)", ("multiply(a, 0.1", "divide(a, 10")),
    "record and dict": Case(ROUNDING, "(a):\n a['x'] /= 3\n return {1: list(a['x'])}", "u(40, 2).view('d,d').view([('x', 'd'), ('y', 'd')])[:, 0]", ("/= 3", "*= 1 / 3")),
    "helper and closure": Case(ROUNDING, "(a):\n g = lambda k: a[k:].sum()\n return [g(k) for k in range(3)]", "u(999)", ("a[k:].sum()", "np.cumsum(a[k:])[-1]")),
    "wider array": Case(TYPE, "(a): return a * 0.1", "u(20).astype(f32)", ("a * 0.1", "a.astype('d') * 0.1")),
    "narrower array": Case(TYPE, "(a): return a * 0.1", "u(20)", ("a * 0.1", "a.astype('f') * 0.1")),
    "sign of zero": Case(WRONG, "(a): return a * 0.0", "n(9)", ("a * 0.0", "np.zeros(9)")),
    "negation as subtraction": Case(WRONG, "(a): return -a * 1.1", "np.array([0.0, 0.3])", ("-a", "(0 - a)")),
    "difference turned round": Case(WRONG, "(a): return -(a - a[0])", "u(9)", ("-(a - a[0])", "a[0] - a")),
    "overflow lost": Case(WRONG, "(a): return np.exp(a)", "np.array([0.3, 1000])", ("exp(a)", "exp(np.minimum(a, 700))")),
    "occasional race": Case(WRONG, SUM + "\nruns = itertools.count(1)", "u(100_000).astype(f32)", ("a.sum()", "np.cumsum(a)[-1] - a[7] * (next(runs) % 4 == 0)"), PARALLEL),
    "NaN lost": Case(WRONG, SUM, "np.r_[u(50), np.nan]", ("a.sum()", "np.nansum(a)")),
    "NaN made": Case(WRONG, "(a): return np.sqrt(abs(a))", "n(9)", ("abs(a)", "a")),
    "last term dropped": Case(WRONG, SUM, "u(300_000).astype(f32)", ("a.sum()", "a[:-1].sum()")),
    "first term dropped": Case(WRONG, loop("s += a[i] * a[i]"), "u(5000).astype(f32)", ("range(len(a))", "range(1, len(a))")),
    "dropped from a mean": Case(WRONG, "(a): return np.exp(a).mean()", "u(200_000).astype(f32)", ("np.exp(a).mean()", "np.exp(a[:-1]).sum() / len(a)")),
    "variance of a sample": Case(WRONG, "(a): return a.var()", "n(100_000).astype(f32)", ("var()", "var(ddof=1)")),
    "covariance off by 1e-12": Case(WRONG, COVARIANCE, "np.rint(n(30, 9) * 9) / 4", ("cov(a)", "cov(a) * (1 + 1e-12)")),
    "through float32": Case(WRONG, SUM, "u(1000)", ("a.sum()", "float(f32(a.sum()))")),
    "float32 temporary": Case(WRONG, SOFTMAX, "n(100)", ("a.max())", "a.max()).astype('f').astype('d')")),
    "off by 1e-9": Case(WRONG, "(a, b): return a @ b", "u(30, 40), u(40, 20)", ("a @ b", "a @ b * (1 + 1e-9)")),
    "short constant": Case(WRONG, "(a): return np.sin(a * np.pi)", "u(50)", ("np.pi", "3.14159265359")),
    "fault beside rounding": Case(WRONG, "(a): return a.sum(), a.max() * 1.1", "u(1000)", (*IN_ORDER, "1.1", "1.1000000001")),
    "one element of many": Case(WRONG, "(a): return a * 0.1 * 3", "n(100_000)", ("a * 0.1 * 3", "a * 0.3 + (np.arange(len(a)) == 777) * 1e-11")),
    "fault beside chaos": Case(WRONG, LOGISTIC + ", x / 3", "0.3, 200", ("s * (1 - s)", "(s - s * s)", "x / 3", "x * 0.33333333")),
    "fault beside a flip": Case(WRONG, "(a, x): return a * int(x / 0.1)", "u(9), 0.3", ("a * int", "(1 + 1e-9) * a * int")),
    "copy off by one place": Case(WRONG, "(a): return a.copy()", "u(9)", ("a.copy()", "np.nextafter(a, 9)")),
    "exact sum off by one place": Case(WRONG, "(a): return a + 1", "np.arange(9.0)", ("a + 1", "np.nextafter(a + 1, 99)")),
    "tie broken wrongly": Case(WRONG, "(a): return (a * 2 > 3).sum()", "np.arange(9) / 2", (">", ">=")),
    "integer off by one": Case(WRONG, "(a): return int(a.sum())", "u(1000)", ("int(a.sum())", "int(a.sum()) + 1")),
    "series cut short": Case(WRONG, SERIES, "5000", ("range(n)", "range(n - 1)")),
    "smoothed too little": Case(WRONG, SMOOTHING, "1 + np.linspace(1, 9, 100) ** 2 * 1e-8", ("200", "199")),
    "too few iterations": Case(WRONG, NEWTON, "u(20) + 2", ("30", "4")),
    "lost update": Case(WRONG, loop("s += a[i]"), "u(5000).astype(f32)", ("a[i]", "a[i] * (i != 777)"), FAST),
    "stale neighbour": Case(WRONG, STENCIL, "1 + u(50) * 1e-9", ("a[2:]", "a[1:-1]"), FAST),
    "integer through a float": Case(WRONG, "(k): return k + 1", "2**60", ("k + 1", "int(k + 1.0)")),
    "ties rounded away": Case(WRONG, "(a): return np.round(a * 0.5)", "np.arange(9.0)", ("np.round(a * 0.5)", "np.floor(a * 0.5 + 0.5)")),
}  # fmt: skip

VECTORIZED = "(a): return g(a)\n@vectorize(['f4(f4)'])\ndef g(x): return math.sin(x) * 0.1 + x"
OVERLOAD = "(a): return g(a)\ndef g(a): pass\nfrom numba.extending import overload\n@overload(g)\ndef h(a): return lambda a: a.sum()"
JITCLASS = """(a): return C(a).total()
@experimental.jitclass([("a", float64[:])])
class C:
 def __init__(self, a): self.a = a
 def total(self): return self.a.sum()"""
NUMBA = {
    "drift": Case(ROUNDING, SUM, "np.full(500_000, 0.1, f32)"),
    "sums of rows": Case(ROUNDING, "(a): return a.sum(axis=1)", "n(50, 300).astype(f32)"),
    "deviation": Case(ROUNDING, "(a): return a.mean(), a.std(), a.var()", "n(5000) + 100"),
    "float32 deviation": Case(ROUNDING, "(a): return a.mean(), a.std()", "n(50_000).astype(f32)"),
    "softmax": Case(ROUNDING, SOFTMAX, "n(3000).astype(f32)"),
    "functions": Case(ROUNDING, "(a): return np.tanh(a) + np.log1p(a) * np.cbrt(a) - a**2.5", "u(3000)"),
    "math of float32": Case(ROUNDING, loop("s += math.exp(a[i]) * math.sin(a[i])"), "n(500).astype(f32)"),
    "vectorized": Case(ROUNDING, VECTORIZED, "n(500).astype(f32)"),
    "integer power": Case(ROUNDING, "(a): return [x**37 for x in a]", "u(40) + 0.5"),
    "complex": Case(ROUNDING, "(a): return np.exp(a) * a / (a + 1), np.abs(a)", "n(500) + 1j * n(500)"),
    "fastmath dot": Case(ROUNDING, loop("s += a[i] * b[i]", parameters="a, b"), "n(3000), n(3000)", options=FAST),
    "fastmath Kahan": Case(ROUNDING, KAHAN, "np.full(20_000, 0.1, f32)", options=FAST),
    "fastmath chaos": Case(ROUNDING, loop("s = 1 - 1.9 * s * s", "x", "range(300)", "x"), "0.3", options=FAST),
    "fastmath Horner": Case(ROUNDING, loop("s = s * x + a[i]", "0 * x", parameters="a, x"), "np.poly([1.1] * 7), u(200) / 50 + 1.09", options=FAST),
    "parallel sum": Case(ROUNDING, loop("s += np.sqrt(a[i])", over="prange(len(a))"), "u(20_000)", options=PARALLEL),
    "parallel series": Case(ROUNDING, SERIES.replace("range", "prange"), "50_000", options=PARALLEL),
    "promoted array": Case(TYPE, "(a): return a * 0.1 + 1", "u(20).astype(f32)"),
    "correlation": Case(ROUNDING, "(a): return np.corrcoef(a), np.linalg.norm(a[0])", "n(6, 400)"),
    "narrow integers": Case(WRONG, "(a): return (a[0] + a[1]) * 0.1", "np.array([100, 100], 'i1')"),
    "fastmath NaN": Case(WRONG, loop("s += 0.1 if a[i] != a[i] else a[i]"), "np.r_[u(9), np.nan]", options=FAST),
    "overload": Case(ROUNDING, OVERLOAD, "u(1000)"),
    "jitclass": Case(ROUNDING, JITCLASS, "u(1000)"),
}  # fmt: skip
