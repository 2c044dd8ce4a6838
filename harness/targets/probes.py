"""Runs a probe: one call that shows whether a toolchain has a fault. That is native code, so this is for workers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...compiler import driver
from ...compiler.backends.protocol import Probe
from ...compiler.library import Library
from ...compiler.options import Options
from ...oracles.case import Result
from ...oracles.compare import compare
from .hosting.library import load_anywhere

TRIVIAL = Probe("from postpyc import vectorize\n@vectorize\ndef kernel(x: int) -> int:\n    return x + 1\n", (41,), 42)


def run_probe(probe: Probe, options: Options) -> str | None:
    """Compiles and runs the probe. Returns how its result differs from the expected one, or None."""
    options = replace(options, hidden_features=options.hidden_features | probe.hidden_features)
    library = load_anywhere(driver.analyze_text(probe.source), options)
    try:
        pairs = zip(
            zip(probe.arguments, *probe.neighbours, strict=True), library.exports["kernel"].parameters, strict=True
        )
        arrays = [np.array(column, parameter.dtype.numpy_name) for column, parameter in pairs]
        kernel: Any = library["kernel"]
        if probe.launch:
            kernel[probe.launch](*arrays)
        got = (arrays[0] if probe.launch else kernel(*arrays))[:1]
    finally:
        Library.close(library)
    differences = compare([Result.of(np.array([probe.expected], got.dtype))], [Result.of(got)]).differences
    return str(differences[0]) if differences else None
