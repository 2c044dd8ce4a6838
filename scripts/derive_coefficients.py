"""Derives every constant, polynomial and table of portable math with MPFR, and writes them as kernel source."""

# gmpy2 ships no type stubs.
# pyright: reportAttributeAccessIssue=false

from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import click
import gmpy2
from gmpy2 import mpfr

TARGET = Path(__file__).resolve().parents[1] / "compiler" / "runtime" / "library" / "coefficients.py"
PRECISION = 1400
TABLE_WORDS = 20
ERROR_SAMPLES = 200

# Close to a series' first coefficient, but of 5 bits, so that the product with a 48-bit cube is exact.
SINE_LEADING = -21 / 128
ARCTANGENT_LEADING = -21 / 64


@dataclass(frozen=True)
class Fit:
    """A polynomial in x, of `terms` coefficients, that approximates `formula` on [low, high].

    The formula is Python over gmpy2's functions. One that ends in ", where x = r**2" is written in r, the root of x.
    """

    name: str
    formula: str
    low: float
    high: float
    terms: int

    def function(self, x: mpfr) -> mpfr:
        expression, _, square = self.formula.partition(", where x = ")
        variable = {square.removesuffix("**2"): gmpy2.sqrt(x)} if square else {"x": x}
        return eval(expression, vars(gmpy2) | globals(), variable)


FITS = (
    Fit("exp_tail", "(exp(x) - 1 - x - x**2/2) / x**3", -0.3468, 0.3468, 10),
    Fit("log_tail", "(2*atanh(s) - 2*s) / s**3, where x = s**2", 0, 0.0295, 8),
    Fit("precise_log_tail", "(2*atanh(s) - 2*s - 2*s**3/3 - 2*s**5/5) / s**7, where x = s**2", 0, 0.0295, 8),
    Fit("sine_tail", "(sin(r) - r) / r**3 - SINE_LEADING, where x = r**2", 0, 0.617, 7),
    Fit("cosine_tail", "(cos(r) - 1 + r**2/2) / r**4, where x = r**2", 0, 0.617, 6),
    Fit("arctangent_tail", "(atan(t) - t) / t**3 - ARCTANGENT_LEADING, where x = t**2", 0, 0.1716, 12),
    Fit("inverse_cube_root_guess", "1 / cbrt(x)", 1, 8, 6),
    Fit("cube_root_tail", "(1 / cbrt(1 - x) - 1) / x", -0.000001, 0.0001, 3),
)


def chebyshev_coefficients(fit: Fit) -> list[float]:
    """Returns the coefficients, highest first, of the interpolant at the Chebyshev nodes: nearly the best fit."""
    middle, radius = (mpfr(fit.high) + fit.low) / 2, (mpfr(fit.high) - fit.low) / 2
    nodes = [middle + radius * gmpy2.cos(gmpy2.const_pi() * (k + 0.5) / fit.terms) for k in range(fit.terms)]
    differences = [fit.function(node) for node in nodes]
    for order in range(1, fit.terms):
        for k in reversed(range(order, fit.terms)):
            differences[k] = (differences[k] - differences[k - 1]) / (nodes[k] - nodes[k - order])
    polynomial: list[mpfr] = []
    for node, difference in zip(reversed(nodes), reversed(differences), strict=True):
        polynomial = [a - node * b for a, b in zip([*polynomial, difference], [0, *polynomial], strict=True)]
    return [float(coefficient) for coefficient in polynomial]


def fit_error(fit: Fit, coefficients: list[float]) -> mpfr:
    points = (fit.low + mpfr(fit.high - fit.low) * (k + 0.5) / ERROR_SAMPLES for k in range(ERROR_SAMPLES))
    return max(abs(sum(c * x**n for n, c in enumerate(reversed(coefficients))) - fit.function(x)) for x in points)


def polynomial_source(fit: Fit) -> str:
    coefficients = chebyshev_coefficients(fit)
    error = int(gmpy2.ceil(gmpy2.log2(fit_error(fit, coefficients))))
    first, *middle, last = coefficients
    steps = "".join(f"    p = {coefficient!r} + x * p\n" for coefficient in middle)
    return (
        f"def {fit.name}(x: Float64) -> Float64:\n"
        f'    """{fit.formula}, within 2**{error} on [{fit.low}, {fit.high}]."""\n'
        f"    p = {first!r}\n{steps}    return {last!r} + x * p\n"
    )


def pair_source(name: str, value: mpfr, bits: int) -> str:
    high = float(mpfr(value, bits))
    return f"{name}_HIGH = {high!r}  # {bits} bits\n{name}_LOW = {float(value - high)!r}\n"


def constants_source() -> str:
    ln2, ln10, pi = gmpy2.const_log2(), gmpy2.log(10), gmpy2.const_pi()
    pairs = (
        ("LN2", ln2, 42),  # Exact times any exponent.
        ("LOG2_E", 1 / ln2, 53),
        ("LOG10_E", 1 / ln10, 53),
        ("QUARTER_PI", pi / 4, 50),  # Exact times 3.
        ("TWO_THIRDS", mpfr(2) / 3, 53),
        ("TWO_FIFTHS", mpfr(2) / 5, 53),
    )
    singles = (
        ("ROOT_HALF", gmpy2.sqrt(0.5)),
        ("TAN_EIGHTH_PI", gmpy2.tan(pi / 8)),
        ("ONE_THIRD", mpfr(1) / 3),
        ("SINE_LEADING", SINE_LEADING),
        ("ARCTANGENT_LEADING", ARCTANGENT_LEADING),
    )
    return "".join(pair_source(*pair) for pair in pairs) + "".join(f"{name} = {float(x)!r}\n" for name, x in singles)


def table_source() -> str:
    digits = int(gmpy2.floor(2 / gmpy2.const_pi() * 2 ** (64 * (TABLE_WORDS - 1))))
    words = "".join(f"    0x{(digits >> 64 * k) % 2**64:016X},\n" for k in reversed(range(TABLE_WORDS)))
    return (
        f"# The bits of 2/pi, with the binary point after the first word.\nTWO_OVER_PI: Array[UInt64] = [\n{words}]\n"
    )


def module_source() -> str:
    header = (
        '"""Constants of portable math. Written by scripts/derive_coefficients.py: change that, and run it."""\n\n'
        "from postyp import Array, Float64, UInt64\n"
    )
    with gmpy2.context(precision=PRECISION):
        constants = "\n".join([header, constants_source(), table_source()])
        return "\n\n".join([constants, *map(polynomial_source, FITS)])


@click.command(help=__doc__)
@click.option("--output", type=click.File("w", encoding="utf-8"), default=str(TARGET), help="A file, or - to print.")
def main(output: TextIO) -> None:
    output.write(module_source())


if __name__ == "__main__":
    main()
