"""Helpers for a target's `build`. Reproducers copy them, so they use nothing of ours but the errors."""

from __future__ import annotations

import atexit
import importlib.util
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tokenize
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..base import InvalidOutput

_TOP_LEVEL_NAME = re.compile(r"^(?![\s#@]|import |from |cimport )[^(=:\n]*?(\w+) *[(=:]", re.MULTILINE)


def source_file(text: str, suffix: str = ".py") -> Path:
    """Writes a module under a new name, in a folder of its own that is removed when the process ends."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, f"m{uuid.uuid4().hex[:12]}{suffix}")
    path.write_text(text, encoding="utf-8")
    return path


def imported(path: Path) -> ModuleType:
    """Imports a file of Python, or an extension module."""
    spec = importlib.util.spec_from_file_location(path.name.partition(".")[0], path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path.name} is neither Python nor an extension module")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def extension(source: Path, flags: Sequence[str] = ()) -> ModuleType:
    """Compiles the C of an extension module with `CC`, and imports it. It has Python's headers and NumPy's."""
    library = source.with_suffix(".so")
    folders = [f"-I{sysconfig.get_path('include')}", f"-I{np.get_include()}"]
    command = [*shlex.split(os.environ.get("CC") or "cc"), *flags, "-w", "-shared", "-fPIC", *folders]
    done = subprocess.run([*command, source.name, "-o", library.name, "-lm"], cwd=source.parent, capture_output=True)
    if done.returncode:
        log = done.stderr.decode(errors="replace")
        raise InvalidOutput(f"the C does not compile: {log.partition('error: ')[2] or log}"[:4000])
    return imported(library)


def built_together(build: Callable[[str], Any], texts: Sequence[str], entry: str = "kernel") -> list[Any]:
    """Builds the texts as one module, and returns the function `entry` of each, or else the error that it gives alone.

    A name at the top level of a text gets that text's number. If the module fails, each half is tried.
    """
    try:
        if len(texts) < 2:
            return [getattr(build(text), entry) for text in texts]
        module = build("\n\n".join(_numbered(text, number) for number, text in enumerate(texts)))
        return [getattr(module, f"{entry}_n{number}") for number in range(len(texts))]
    except Exception as error:
        if len(texts) == 1:
            return [error]
    middle = len(texts) // 2
    return built_together(build, texts[:middle], entry) + built_together(build, texts[middle:], entry)


def _numbered(text: str, number: int) -> str:
    names, lines = set(_TOP_LEVEL_NAME.findall(text)), text.split("\n")
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    for before, token in reversed(list(zip([tokens[-1], *tokens], tokens, strict=False))):
        if token.type == tokenize.NAME and token.string in names and before.string != ".":
            row, column = token.end[0] - 1, token.end[1]
            lines[row] = f"{lines[row][:column]}_n{number}{lines[row][column:]}"
    return "\n".join(lines)
