"""Which of the faults that the compiler works round are really there. This runs native code, so only in a worker."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...compiler import driver
from ...compiler.backends import get_backend
from ...compiler.backends.protocol import Workaround
from ...compiler.library import Library
from ...compiler.options import Options
from ...oracles.case import Result
from ...oracles.compare import compare


def workarounds_of(options: Options) -> list[Workaround]:
    return [item for item in get_backend(options.backend).workarounds if item.applies(options)]


def probe_is_right(options: Options, name: str, worked_round: bool) -> bool:
    """Without this workaround, all the others are off too, since one may happen to hide another's fault."""
    probe = next(item.probe for item in workarounds_of(options) if item.name == name)
    off = frozenset() if worked_round else frozenset(item.name for item in workarounds_of(options))
    library = driver.load_module(driver.analyze_text(probe.source), replace(options, workarounds_off=off))
    try:
        export = library.exports["kernel"]
        dtypes = [parameter.dtype.numpy_name for parameter in export.parameters]
        got = library["kernel"](
            *(np.array([value], dtype) for value, dtype in zip(probe.arguments, dtypes, strict=True))
        )
        return compare([Result.of(np.array([probe.expected], got.dtype))], [Result.of(got)]).agrees
    finally:
        Library.close(library)
