"""From names and options to targets."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...compiler.backends import BACKEND_NAMES, get_backend
from ...compiler.options import ALL, Options
from ..errors import BadInput
from ..setup.project import Project, find_project
from ..setup.tomlfiles import Table, closest
from .backends import adapter_for, adapters
from .foreign import FOREIGN_NAMES, foreign_target
from .plugins import REFERENCE, entry_points, plugged_target
from .postc import PostcTarget
from .protocol import Target
from .settings import TargetSettings
from .toolchains import Variant
from .variants import project_variants, spelt_variant, split_flags

DEFAULT_NAMES = BACKEND_NAMES
C_ORACLE = "c"


def make_targets(names: Iterable[str], settings: TargetSettings) -> tuple[Target, ...]:
    return tuple(_make_target(name, settings) for name in dict.fromkeys(names))


def default_names(settings: TargetSettings) -> list[str]:
    """The project's targets, or else our backends, less those of ours that lack the math mode asked for."""
    names = find_project(settings.folder).targets or DEFAULT_NAMES
    return [name for name in names if has_mode(name, settings.math)] or list(names)


def listed_names(settings: TargetSettings) -> list[str]:
    """Every target that has a name of its own, and one variant of each kind."""
    project = find_project(settings.folder)
    own = [*project_variants(project), *project.compilers, *entry_points()]
    examples = [name for adapter in adapters() for name in adapter.examples]
    return list(dict.fromkeys([*DEFAULT_NAMES, *examples, *FOREIGN_NAMES, *own]))


def has_mode(name: str, math: str | None) -> bool:
    """Whether a backend of ours has the math mode. True for other targets, which refuse one when they are made."""
    backend = name.partition(":")[0]
    return math is None or backend not in BACKEND_NAMES or math in get_backend(backend).math_modes


def c_oracle(math: str, settings: TargetSettings, chosen: Iterable[Target] = ()) -> Target:
    """Returns the C oracle: the C backend, if that is among the `chosen` in this math mode; or else that unoptimized.

    At -O0 and with no optional pass it compiles several times as fast, and has fewer ways to be wrong.
    """
    own = next((target for target in chosen if (target.name, target.math) == (C_ORACLE, math)), None)
    return own or _make_target(C_ORACLE, replace(settings, math=math, cflags="-O0", no_passes=True))


def _make_target(name: str, settings: TargetSettings) -> Target:
    if name in BACKEND_NAMES:
        return _of_variant(name, Variant(name), settings)
    project = find_project(settings.folder)
    if variant := _project_variant(name, project) or spelt_variant(name, settings.folder):
        return _of_variant(name, variant, settings)
    if name in project.compilers:
        reference = Table(project.compilers, None, f"'compilers' in {project.where}").text(name)
        return plugged_target(name, reference, settings, [project.root, project.root / "src"])
    if name in FOREIGN_NAMES:
        return foreign_target(name, settings)
    if REFERENCE.fullmatch(name):
        return plugged_target(name, name, settings, [settings.folder, project.root, project.root / "src"])
    if reference := entry_points().get(name):
        return plugged_target(name, reference, settings)
    names = listed_names(settings)
    raise BadInput(
        f"there is no target named {name!r}{closest(name, names)}: choose from {', '.join(names)}, "
        "another such variant, or MODULE:OBJECT"
    )


def _project_variant(name: str, project: Project) -> Variant | None:
    """Returns the project's variant of this name, from which the backend may be left out, or None."""
    variants = project_variants(project)
    matches = [full for full in variants if name in (full, full.partition(":")[2])]
    if len(matches) > 1:
        raise BadInput(f"{name!r} could be any of {', '.join(matches)}")
    return variants[matches[0]] if matches else None


def _of_variant(name: str, variant: Variant, settings: TargetSettings) -> Target:
    backend = variant.backend
    # Another machine has another libm, while portable math is the same everywhere.
    math = settings.math or variant.math or ("portable" if variant.emulator else get_backend(backend).default_math)
    if not has_mode(backend, math):
        raise BadInput(f"the target {name} has no math mode {math!r}")
    keys, usual = adapter_for(backend).variant_keys, settings.tools
    tools = replace(
        usual,
        cc=variant.cc or usual.cc,
        qbe=variant.qbe or usual.qbe,
        emulator=variant.emulator,
        environment=variant.environment,
        pinned=frozenset(name for name, command in (("CC", variant.cc), ("QBE", variant.qbe)) if command),
    )
    options = Options(
        backend=backend,
        math=math,
        workarounds_off=frozenset([ALL] if settings.no_workarounds or variant.no_workarounds else []),
        passes_off=frozenset([ALL] if settings.no_passes or variant.no_passes else []),
        verify=True,
        soft_float=(settings.soft_float or variant.soft_float) and "soft_float" in keys,
        device=(variant.device or settings.device) if "device" in keys else None,
        hidden_features=variant.hidden_features,
        architecture=variant.architecture,
        cflags=variant.cflags + split_flags(settings.cflags) if "cflags" in keys else (),
        tools=tools,
    )
    return PostcTarget(name, options, own_cflags=len(variant.cflags))
