"""Acts on a module when it is imported, without importing it."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType


def when_imported(name: str, hook: Callable[[ModuleType], None]) -> None:
    """Calls `hook` with a module as soon as it has been imported, before its importer goes on."""
    if name in sys.modules:
        return hook(sys.modules[name])

    class Finder:
        is_searching = False

        def find_spec(self, wanted: str, *_: object) -> ModuleSpec | None:
            if wanted != name or self.is_searching:
                return None
            self.is_searching = True
            try:
                spec = importlib.util.find_spec(name)
            finally:
                self.is_searching = False
            if spec and spec.loader:
                execute = spec.loader.exec_module
                spec.loader.exec_module = lambda module: (execute(module), hook(module))[0]
            return spec

    sys.meta_path.insert(0, Finder())  # pyright: ignore[reportArgumentType]
