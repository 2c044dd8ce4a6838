"""Loads a file on a variant of our backends, as `samebits.compiler.load` does on a backend. Reproducers use it."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...compiler import driver
from ...compiler.library import Library
from ...compiler.options import Options, Tools
from ..hosting.library import is_hosted, load_anywhere


def load(path: Path, tools: dict[str, Any], **options: Any) -> Library:
    """`tools` are the fields of Tools that differ from the environment's, and `options` those of Options."""
    chosen = Options(tools=replace(Tools.from_environment(), **tools), **options)
    os.environ.update(chosen.tools.environment)
    return load_anywhere(driver.analyze(path), chosen)


def own_tools(tools: Tools) -> dict[str, Any]:
    """What `load` needs to be told of a variant's tools."""
    fields = {name.lower(): getattr(tools, name.lower()) for name in sorted(tools.pinned)}
    return fields | {name: getattr(tools, name) for name in ("emulator", "environment") if getattr(tools, name)}


def needs_loading_here(options: Options) -> bool:
    return bool(own_tools(options.tools)) or is_hosted(options)
