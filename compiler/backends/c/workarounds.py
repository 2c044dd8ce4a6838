"""Faults of C compilers, and the rewrites that keep clear of them."""

from ..protocol import Workaround

WORKAROUNDS: tuple[Workaround, ...] = ()
