"""What a reproducer checks: each result element, and where it lies."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....oracles.case import Operand, Result
from ....oracles.compare import decimal


class Element(NamedTuple):
    """One real number, or one part of a complex. `any_nan` says that every NaN is right."""

    name: str
    offset: int
    size: int
    bits: int
    text: str
    any_nan: bool


def elements(operands: Sequence[Operand], expected: Sequence[Result]) -> Iterator[Element]:
    """Yields each number that the oracle wrote in `expected`, with its offset in the output among `operands`."""
    for number, (operand, result) in enumerate(zip(operands, expected, strict=True)):
        dtype, part = result.dtype, result.dtype.part
        for position, (index, offset) in enumerate(zip(np.ndindex(result.shape), operand.offsets(), strict=True)):
            if result.written is not None and not result.written[position]:
                continue
            for start, suffix in zip((0, part.size), (".real", ".imag") if dtype.is_complex else ("",), strict=False):
                data = result.data[position * dtype.size + start :][: part.size]
                is_nan = part.is_float and bool(np.isnan(np.frombuffer(data, part.numpy_name)[0]))
                name, bits = f"result {number}{list(index) or ''}{suffix}", int.from_bytes(data, "little")
                yield Element(name, offset + start, part.size, bits, decimal(part, data), is_nan)
