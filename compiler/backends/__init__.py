"""The backends, each imported only when it is asked for."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable

    from .protocol import Backend

BACKEND_NAMES = ("c", "qbe", "direct", "vulkan")


def get_backend(name: str) -> Backend:
    if name not in BACKEND_NAMES:
        raise ValueError(f"unknown backend {name!r}: choose one of {', '.join(BACKEND_NAMES)}")
    return import_module(f".{name}.backend", __name__).BACKEND


def flags_for(is_able: Callable[[Backend], bool]) -> str:
    """The `--backend` options that choose an able backend, for a message. It imports them all."""
    return " or ".join(f"--backend {name}" for name in BACKEND_NAMES if is_able(get_backend(name)))
