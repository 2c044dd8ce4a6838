"""Variants of our backends: those that a name spells out, such as `c:clang-O3`, and those of the user's project."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...compiler.backends import BACKEND_NAMES
from ...compiler.options import MATH_MODES
from ...reports.redaction import Secret
from ..errors import BadInput
from ..setup.project import Project
from ..setup.tomlfiles import Table
from .backends import adapter_for
from .toolchains import ARCHITECTURES, Variant

_SWITCHES = ("no_workarounds", "no_passes")
_NAME = re.compile(rf"(?:({'|'.join(BACKEND_NAMES)}):)?(\w[\w.+-]*)")


def spelt_variant(name: str, folder: Path) -> Variant | None:
    """Parses a name such as `c:clang-O3` into a variant. Returns None unless it starts with a backend's name."""
    backend, colon, spelling = name.partition(":")
    if backend not in BACKEND_NAMES:
        return None
    return adapter_for(backend).variant(spelling, folder) if colon else Variant(backend)


def project_variants(project: Project) -> dict[str, Variant]:
    """Returns the project's variants by their full names: the variant `fast` of c is `c:fast`."""
    variants = {}
    for key, values in project.variants.items():
        where = f"the variant {key!r} in {project.where}"
        name = _NAME.fullmatch(key)
        if name is None or key in BACKEND_NAMES:
            raise BadInput(f"{where} needs a name of letters, digits and . + - _ that is not a backend's")
        base = Table(values, None, where).text("base", required=not name[1]) or name[1]
        variant = spelt_variant(base, project.root)
        if variant is None or variant.backend != (name[1] or variant.backend):
            backends = name[1] or f"{', '.join(BACKEND_NAMES[:-1])} or {BACKEND_NAMES[-1]}"
            raise BadInput(f"{where}: 'base' must be {backends}, or a built-in variant of that")
        table = Table(values, ("base", *adapter_for(variant.backend).variant_keys, "math", "env", *_SWITCHES), where)
        variants[f"{variant.backend}:{name[2]}"] = _changed(variant, table, project.root)
    return variants


def _changed(variant: Variant, table: Table, root: Path) -> Variant:
    if architecture := _choice(table, "architecture", ARCHITECTURES):
        variant = variant.for_machine(architecture)
    if driver := table.text("driver"):
        variant = variant.with_driver(root / os.path.expanduser(driver))
    variables = Table(table.table("env"), None, f"{table.where}: 'env'")
    pairs = [(name, Secret(variables.text(name))) for name in variables.values]
    if any(not re.fullmatch(r"\w+", name) or set(value) & set("\n\0") for name, value in pairs):
        raise BadInput(f"{variables.where} has a name or a value that no variable can have")
    device = table.values.get("device")
    return replace(
        variant.with_environment(pairs),
        **{key: _command(table, key, root) or getattr(variant, key) for key in ("cc", "qbe", "emulator")},
        **{key: table.flag(key) for key in (*_SWITCHES, "soft_float")},
        cflags=variant.cflags + _words(table, "cflags"),
        hidden_features=variant.hidden_features.union(_words(table, "hide")),
        math=_choice(table, "math", MATH_MODES),
        device=str(device) if type(device) is int else table.text("device") or variant.device,
    )


def _choice(table: Table, key: str, choices: Iterable[str]) -> str | None:
    if (value := table.text(key)) and value not in choices:
        raise BadInput(f"{table.where}: {key!r} must be one of {', '.join(choices)}")
    return value or None


def _words(table: Table, key: str) -> tuple[str, ...]:
    value = table.values.get(key, [])
    words = split_flags(value) if isinstance(value, str) else table.as_texts(key, value)
    if any("\0" in word for word in words):
        raise BadInput(f"{table.where}: {key!r} has a null character")
    return words


def _command(table: Table, key: str, root: Path) -> tuple[str, ...]:
    """Returns a tool's command. A path starts at the project's root; as for CC, one that exists may hold spaces."""
    value = table.values.get(key)
    is_path = isinstance(value, str) and os.sep in value and os.path.isfile(root / value)
    words = (str(value),) if is_path else _words(table, key)
    if not words or os.sep not in words[0]:
        return words
    return (os.path.abspath(root / os.path.expanduser(words[0])), *words[1:])


def split_flags(flags: str | None) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(flags or ""))
    except ValueError as error:
        raise BadInput(f"cannot read the flags {flags!r}: {error}") from None
