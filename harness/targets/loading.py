"""Loads a file on a variant of our backends, as `samebits.compiler.load` does on a backend. Reproducers use it."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...compiler import driver
from ...compiler.library import Library
from ...compiler.options import Options, Tools
from ...reports.redaction import without_secrets
from .hosting.library import load_anywhere


def load(path: Path, tools: dict[str, Any], **options: Any) -> Library:
    """Compiles and loads a file. `tools` are Tools' fields that differ from the environment's; `options` are Options'.

    A variable whose value is None must be set already.
    """
    for name, value in tools.get("environment", ()):
        if value is not None:
            os.environ[name] = value
        elif name not in os.environ:
            raise SystemExit(f"{name}: set it to its value in the env of the variant")
    variables = tuple((name, os.environ[name]) for name, _ in tools.get("environment", ()))
    chosen = Options(tools=replace(Tools.from_environment(), **tools | {"environment": variables}), **options)
    return load_anywhere(driver.analyze(path), chosen)


def own_tools(tools: Tools) -> dict[str, Any]:
    """Returns the `tools` argument of `load` for a variant's tools."""
    fields = {name.lower(): getattr(tools, name.lower()) for name in sorted(tools.pinned)}
    fields |= {"emulator": tools.emulator, "environment": tuple(without_secrets(tools.environment).items())}
    return {name: value for name, value in fields.items() if value}
