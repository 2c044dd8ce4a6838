"""What Pythran 0.19 refuses in a NumPy program. Each entry has features that no one statement may have together."""

from __future__ import annotations

_MISSING = (
    *("nanmean", "nanprod", "nanmedian", "nancumsum", "nancumprod", "percentile", "kron", "linalg.det", "moveaxis"),
    *("asfortranarray", "dstack", "column_stack", "extract", "isin", "gcd", "lcm"),
)

REFUSES = (
    *("form:prange", "op:*:ellipsis"),
    *("layout:reversed", "layout:broadcast", "layout:unaligned", "layout:fortran param:3d"),
    *(f"op:{name}" for name in _MISSING),
)
