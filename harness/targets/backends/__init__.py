"""What the harness knows of each backend of postc. The module of a backend's name holds its `ADAPTER`."""

from importlib import import_module

from ....compiler.backends import BACKEND_NAMES
from .adapter import Adapter


def adapter_for(backend: str) -> Adapter:
    return import_module(f".{backend}", __name__).ADAPTER


def adapters() -> list[Adapter]:
    return list(map(adapter_for, BACKEND_NAMES))


def toolchain_owner(culprit: str) -> Adapter | None:
    """Returns the adapter whose outside tool is the culprit of this name, or None if the culprit is no such tool."""
    return next((each for each in adapters() if each.toolchain == culprit), None)
