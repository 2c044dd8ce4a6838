"""Shows that postc's own share of compile time grows in proportion to its input.

python scripts/measure_compile_time.py [BACKEND]
"""

import sys
import time

from samebits.compiler import driver
from samebits.compiler.options import Options

_HEADER = "from postpyc import guvectorize\nfrom postyp import Array, f64\n"
_KERNEL = '@guvectorize("(n),()->()")\ndef k{n}(a: Array[f64], x: f64, out: Array[f64]) -> None:\n'
# Eight lines that bring new locals, a loop, a branch and an early exit, as growing code does.
_BLOCK = """\
    s{n} = x * {n}.5
    for i{n} in range(len(a)):
        t{n} = a[i{n}] + s{n}
        if t{n} > x:
            s{n} += t{n} / (i{n} % 3)
        elif t{n} < 0.0:
            break
    x = min(x, s{n})
"""
_END = "    out[0] = x\n"


def many_functions(lines: int) -> str:
    function = _KERNEL + _BLOCK + _END
    return _HEADER + "".join(function.format(n=n) for n in range(lines // function.count("\n")))


def one_function(lines: int) -> str:
    blocks = "".join(_BLOCK.format(n=n) for n in range(lines // _BLOCK.count("\n")))
    return _HEADER + _KERNEL.format(n=0) + blocks + _END


def cpu_seconds(text: str, options: Options) -> float:
    """Returns the CPU time from source text to the input of the outside tools."""
    started = time.process_time()
    driver.emit(driver.lower(driver.analyze_text(text), options), options)
    return time.process_time() - started


def main(backend: str = "c") -> None:
    options = Options(backend)
    cpu_seconds(one_function(8), options)
    for shape, lines in ((many_functions, 8000), (one_function, 2400)):
        small, large = (cpu_seconds(shape(count), options) for count in (lines, 10 * lines))
        print(f"{shape.__name__}: {lines} lines {small:.2f} s, ten times as many {large:.2f} s ({large / small:.1f}x)")


if __name__ == "__main__":
    main(*sys.argv[1:])
