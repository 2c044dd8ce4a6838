"""Variants of our backends: those that a name spells out, such as `c:clang-O3`, and those of the user's project."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ...compiler.backends import BACKEND_NAMES
from ...compiler.options import MATH_MODES, Tools
from ...reports.redaction import Secret
from ..errors import BadInput
from ..setup.project import Project
from ..setup.tomlfiles import Table
from .toolchains import ARCHITECTURES, DRIVER_VARIABLES

# One of each kind, for lists. Names are not limited to these.
EXAMPLES = ("c:gcc-O3-native", "c:clang-O3", "c:tcc", "c:ubsan", "c:asan", "qbe:arm64", "qbe:rv64")

_COMPILER = re.compile(r"(?:gcc|clang)(?:-\d+)?(?=-|$)|tcc(?=-|$)")
# gcc leaves a float that does not fit its integer out of `undefined`.
_UBSAN = ("-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all")
_ASAN = ("-fsanitize=address",)
_FLAGS = {
    **{f"O{level}": (f"-O{level}",) for level in "0123sg"},
    "native": ("-march=native",),
    "ubsan": _UBSAN,
    "asan": _ASAN,
    "sanitize": _UBSAN + _ASAN,
}
_SWITCHES = ("no_workarounds", "no_passes")
_KEYS = {
    "c": ("base", "cc", "cflags", "architecture", "emulator", "math", "env", *_SWITCHES),
    "qbe": ("base", "qbe", "cc", "architecture", "emulator", "math", "env", *_SWITCHES),
    "vulkan": ("base", "device", "driver", "soft_float", "math", "env", *_SWITCHES),
}
_NAME = re.compile(rf"(?:({'|'.join(BACKEND_NAMES)}):)?(\w[\w.+-]*)")


@dataclass(frozen=True)
class Variant:
    """The changes that a variant makes to its backend's usual tools and options."""

    backend: str
    cc: tuple[str, ...] = ()
    qbe: tuple[str, ...] = ()
    emulator: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    architecture: str | None = None
    math: str | None = None
    device: str | None = None
    environment: tuple[tuple[str, str], ...] = ()
    no_workarounds: bool = False
    no_passes: bool = False
    soft_float: bool = False

    def tools(self, usual: Tools) -> Tools:
        pinned = frozenset(name for name, command in (("CC", self.cc), ("QBE", self.qbe)) if command)
        own = {"emulator": self.emulator, "environment": self.environment, "pinned": pinned}
        return replace(usual, cc=self.cc or usual.cc, qbe=self.qbe or usual.qbe, **own)


def spelt_variant(name: str, folder: Path) -> Variant | None:
    """Parses a name such as `c:clang-O3` into a variant. Returns None unless it starts with a backend's name."""
    backend, colon, rest = name.partition(":")
    if backend not in BACKEND_NAMES:
        return None
    variant = Variant(backend)
    if not colon:
        return variant
    if backend == "vulkan" and rest:
        is_manifest = rest.endswith(".json")
        return _with_driver(variant, folder / rest) if is_manifest else replace(variant, device=rest)
    if backend == "qbe" and rest in ARCHITECTURES:
        return _for_machine(variant, rest)
    if backend == "c" and rest:
        return _c_variant(name, rest)
    choices = {"qbe": ", ".join(f"qbe:{each}" for each in ARCHITECTURES), "c": "c:gcc", "vulkan": "vulkan:lavapipe"}
    raise BadInput(f"there is no target named {name!r}: try {choices[backend]}")


def _c_variant(name: str, rest: str) -> Variant:
    compiler = match[0] if (match := _COMPILER.match(rest)) else ""
    parts = rest[len(compiler) :].split("-")[bool(compiler) :]
    machines = [part for part in parts if part in ARCHITECTURES]
    flags = [part for part in parts if part not in machines]
    if not set(flags) <= set(_FLAGS) or len(machines) > 1:
        raise BadInput(
            f"there is no target named {name!r}. A variant of c is gcc, clang or tcc, then any of "
            f"{', '.join([*_FLAGS, *ARCHITECTURES])}, as in c:clang-O3-native; or one of [tool.samebits.variants]"
        )
    beyond_levels = [part for part in flags if not part.startswith("O")]
    # tcc takes these flags and does nothing with them, which would look like a clean result.
    if compiler == "tcc" and (beyond_levels or machines):
        raise BadInput(f"there is no target {name}: tcc does not have {(beyond_levels + machines)[0]}")
    variant = Variant("c", (compiler,) * bool(compiler), cflags=tuple(flag for part in flags for flag in _FLAGS[part]))
    if machines and not ARCHITECTURES[machines[0]].is_native and (beyond_levels or compiler not in ("", "gcc")):
        raise BadInput(f"there is no target {name}: for {machines[0]} there is only gcc, at any level of optimization")
    return _for_machine(variant, machines[0]) if machines else variant


def _for_machine(variant: Variant, name: str) -> Variant:
    machine = ARCHITECTURES[name]
    if machine.is_native:
        return replace(variant, architecture=name)
    emulator = next(filter(shutil.which, machine.emulators), machine.emulators[0])
    return replace(variant, architecture=name, cc=(machine.cc,), emulator=(emulator,))


def _with_driver(variant: Variant, manifest: Path) -> Variant:
    return _with_environment(variant, [(name, os.path.expanduser(manifest)) for name in DRIVER_VARIABLES])


def _with_environment(variant: Variant, pairs: Iterable[tuple[str, str]]) -> Variant:
    return replace(variant, environment=tuple((dict(variant.environment) | dict(pairs)).items()))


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
            raise BadInput(f"{where}: 'base' must be {name[1] or 'c, qbe or vulkan'}, or a built-in variant of that")
        table = Table(values, _KEYS[variant.backend], where)
        variants[f"{variant.backend}:{name[2]}"] = _changed(variant, table, project.root)
    return variants


def _changed(variant: Variant, table: Table, root: Path) -> Variant:
    if architecture := _choice(table, "architecture", ARCHITECTURES):
        variant = _for_machine(variant, architecture)
    if driver := table.text("driver"):
        variant = _with_driver(variant, root / os.path.expanduser(driver))
    variables = Table(table.table("env"), None, f"{table.where}: 'env'")
    pairs = [(name, Secret(variables.text(name))) for name in variables.values]
    if any(not re.fullmatch(r"\w+", name) or set(value) & set("\n\0") for name, value in pairs):
        raise BadInput(f"{variables.where} has a name or a value that no variable can have")
    device = table.values.get("device")
    return replace(
        _with_environment(variant, pairs),
        **{key: _command(table, key, root) or getattr(variant, key) for key in ("cc", "qbe", "emulator")},
        **{key: table.flag(key) for key in (*_SWITCHES, "soft_float")},
        cflags=variant.cflags + _words(table, "cflags"),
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
