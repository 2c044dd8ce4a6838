"""Measures the worst error of each math function against MPFR, in units in the last place, as a Markdown table."""

# gmpy2 ships no type stubs.
# pyright: reportAttributeAccessIssue=false

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import gmpy2
import numpy as np
from numpy.typing import NDArray
from samebits.compiler import load

Floats = NDArray[np.float64]
Region = Callable[[np.random.Generator, int], Floats]
Arguments = Callable[[np.random.Generator, int], tuple[Floats, ...]]

REFERENCE_BITS = 128


def uniform(low: float, high: float) -> Region:
    return lambda rng, count: rng.uniform(low, high, count)


def binades(low: int, high: int) -> Region:
    """Numbers of either sign, with exponents spread evenly over [low, high)."""
    return lambda rng, count: np.ldexp(rng.uniform(1, 2, count), rng.integers(low, high, count)) * signs(rng, count)


def signs(rng: np.random.Generator, count: int) -> Floats:
    return rng.choice([-1.0, 1.0], count)


def around(*centres: float) -> Region:
    """Numbers at every distance from the centres, down to their last bit."""
    return lambda rng, count: rng.choice(centres, count) * (1 + binades(-54, -1)(rng, count))


def positive(region: Region) -> Region:
    return lambda rng, count: np.abs(region(rng, count))


def near_right_angles(rng: np.random.Generator, count: int) -> Floats:
    """Numbers of any size that all but cancel in reduction: denominators of the continued fraction of 2**e * 2/pi."""
    found = []
    with gmpy2.context(precision=1400):
        for exponent in map(int, rng.integers(-52, 972, min(count, 1024))):
            rest = gmpy2.frac(gmpy2.exp2(exponent) * 2 / gmpy2.const_pi())
            previous, denominator = 0, 1
            while (following := int(gmpy2.floor(1 / rest)) * denominator + previous) < 2**53:
                previous, denominator, rest = denominator, following, gmpy2.frac(1 / rest)
            found.append(math.ldexp(denominator, exponent))
    return np.array(found)


def powers_giving(bases: Region, logarithms: Region) -> Arguments:
    """Arguments of pow that put its result's logarithm in a chosen region."""

    def draw(rng: np.random.Generator, count: int) -> tuple[Floats, ...]:
        x = bases(rng, count)
        with np.errstate(divide="ignore"):
            return x, logarithms(rng, count) / np.log(x)

    return draw


def in_ratio(sizes: Region, ratios: Region) -> Arguments:
    def draw(rng: np.random.Generator, count: int) -> tuple[Floats, ...]:
        x = sizes(rng, count)
        with np.errstate(over="ignore"):
            return x * ratios(rng, count), x

    return draw


def together(*regions: Region) -> Arguments:
    return lambda rng, count: tuple(region(rng, count) for region in regions)


def each(*regions: Region) -> tuple[Arguments, ...]:
    return tuple(together(region) for region in (ANY, binades(-60, 8), *regions))


ANY = binades(-1074, 1024)
SUBNORMAL = binades(-1074, -1020)
LOGARITHM = each(positive(ANY), positive(SUBNORMAL), around(1), uniform(0.5, 2), around(0.5**0.5, 2**0.5))
TRIGONOMETRIC = each(uniform(-7, 7), binades(0, 70), around(*(k * math.pi / 4 for k in range(1, 9))), near_right_angles)
HYPERBOLIC = each(uniform(-2, 2), uniform(-40, 40), uniform(700, 711), binades(-18, -12))
WITHIN_ONE = each(uniform(-1, 1), around(-1, 1), uniform(0.1, 0.45), binades(-18, -12))
PLANE = (
    together(ANY, ANY),
    together(SUBNORMAL, SUBNORMAL),
    in_ratio(ANY, uniform(-3, 3)),
    in_ratio(ANY, binades(-110, 110)),
    in_ratio(binades(1020, 1024), uniform(-1, 1)),
    in_ratio(binades(0, 1000), SUBNORMAL),
)
REGIONS: dict[str, tuple[Arguments, ...]] = {
    "exp": each(uniform(-2, 2), uniform(-750, 710), uniform(-712, -706)),
    "exp2": each(uniform(-2, 2), uniform(-1080, 1025), uniform(-1026, -1020)),
    "expm1": each(uniform(-1.1, 1.1), uniform(-40, 40), uniform(700, 710), binades(-56, -48)),
    "log": LOGARITHM,
    "log2": LOGARITHM,
    "log10": LOGARITHM,
    "log1p": each(uniform(-1, 2), around(-1), binades(-56, -48)),
    "cbrt": each(uniform(1, 8), SUBNORMAL),
    "pow": (
        together(ANY, ANY),
        together(uniform(0, 10), uniform(-10, 10)),
        together(binades(-8, 8), lambda rng, count: np.rint(rng.uniform(-130, 130, count))),
        powers_giving(positive(ANY), uniform(-750, 710)),
        powers_giving(around(1), uniform(-750, 710)),
        powers_giving(uniform(0.7, 1.42), around(-709, 709)),
        powers_giving(around(0.5**0.5, 2**0.5), around(-709, 709)),
    ),
    "hypot": PLANE,
    "sin": TRIGONOMETRIC,
    "cos": TRIGONOMETRIC,
    "tan": TRIGONOMETRIC,
    "asin": WITHIN_ONE,
    "acos": WITHIN_ONE,
    "atan": each(uniform(-3, 3), uniform(0.2, 0.6), binades(0, 70)),
    "atan2": PLANE,
    "sinh": HYPERBOLIC,
    "cosh": HYPERBOLIC,
    "tanh": HYPERBOLIC,
    "asinh": each(uniform(-2, 2), binades(0, 40), binades(-18, -12)),
    "acosh": each(uniform(1, 3), around(1), positive(binades(0, 40))),
    "atanh": WITHIN_ONE,
}
BINARY = ("pow", "hypot", "atan2")


def sample(name: str, count: int, seed: int) -> tuple[Floats, ...]:
    """Up to `count` arguments for a function, shared among its regions."""
    rng = np.random.default_rng(seed)
    draws = [draw(rng, max(count // len(REGIONS[name]), 1)) for draw in REGIONS[name]]
    return tuple(np.concatenate(column) for column in zip(*draws, strict=True))


def ulp_error(result: float, exact: gmpy2.mpfr) -> float:
    """In units of the exact value's last place. Infinite for a wrong sign, NaN, overflow or exact zero."""
    nearest = float(exact)
    if math.isnan(nearest) or math.isnan(result):
        return 0.0 if math.isnan(nearest) and math.isnan(result) else math.inf
    if math.copysign(1, result) != math.copysign(1, nearest):
        return math.inf
    if math.isinf(nearest) or exact == 0:
        return 0.0 if result == nearest else math.inf
    return float(gmpy2.mul_2exp(abs(result - exact), 1074) / 2 ** max(gmpy2.get_exp(exact) + 1021, 0))


def errors(name: str, arguments: Sequence[Floats], results: Floats) -> Floats:
    reference = gmpy2.context(precision=REFERENCE_BITS)
    function = getattr(reference, name)
    rows = zip(results.tolist(), *(column.tolist() for column in arguments), strict=True)
    return np.array([ulp_error(result, function(*map(gmpy2.mpfr, row))) for result, *row in rows])


def kernel_source(name: str) -> str:
    parameters = ("x", "y") if name in BINARY else ("x",)
    typed = ", ".join(f"{parameter}: float" for parameter in parameters)
    return f"@vectorize\ndef {name}({typed}) -> float:\n    return math.{name}({', '.join(parameters)})\n"


def module_source(names: Iterable[str]) -> str:
    return "\n".join(["import math\nfrom postpyc import vectorize\n", *map(kernel_source, names)])


def compile_functions(names: Iterable[str], backend: str, mode: str) -> Any:
    """A library with one ufunc for each math function."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "functions.py"
        path.write_text(module_source(names), encoding="utf-8")
        return load(path, backend=backend, math=mode)


@click.command(help=f"{__doc__} Exits with 1 if any reaches 1 ULP.")
@click.argument("names", nargs=-1, type=click.Choice(list(REGIONS)), metavar="[FUNCTION]...")
@click.option("--samples", type=click.IntRange(min=1), default=100_000, show_default=True, help="For each function.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--backend", type=click.Choice(["c", "qbe", "direct", "vulkan"]), default="c", show_default=True)
@click.option("--math", "mode", type=click.Choice(["portable", "libm"]), default="portable", show_default=True)
def main(names: tuple[str, ...], samples: int, seed: int, backend: str, mode: str) -> None:
    chosen = tuple(dict.fromkeys(names or REGIONS))
    library = compile_functions(chosen, backend, mode)
    click.echo("| Function | Worst error (ULP) | Not correctly rounded | Worst at |\n|---|---|---|---|")
    worst = 0.0
    for name in chosen:
        arguments = sample(name, samples, seed)
        with np.errstate(all="ignore"):
            found = errors(name, arguments, library[name](*arguments))
        at = ", ".join(repr(float(column[found.argmax()])) for column in arguments)
        click.echo(f"| `{name}` | {found.max():.3f} | {np.mean(found > 0.5):.3%} | `{at}` |")
        worst = max(worst, found.max())
    raise SystemExit(int(worst >= 1))


if __name__ == "__main__":
    main()
