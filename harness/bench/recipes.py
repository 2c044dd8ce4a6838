"""`NAME.bench.toml`, beside a kernel file: on what data each of its kernels is timed."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...oracles.gpunames import SUBGROUP_SIZES
from ..errors import BadInput
from ..setup.tomlfiles import parse, read_text, refuse_near_miss, squeezed
from .data import LAYOUTS

FORMAT = 1
SUFFIX = ".bench.toml"
_UFUNC_KEYS, _WORKGROUP_KEYS = ("loop", "sizes"), ("groups", "size", "subgroup_size", "shapes")
_LAUNCH_EXTENTS = ("groups", "invocations", "x", "y", "z")


@dataclass(frozen=True, slots=True)
class Recipe:
    """One kernel's data; what is left out gets a default that suits its signature. `where` starts a message."""

    where: str = ""
    layouts: list[str] = field(default_factory=list)
    loop: int | None = None
    sizes: dict[str, int] = field(default_factory=dict)
    values: dict[str, list[float]] = field(default_factory=dict)
    groups: int | list[int] | None = None
    size: int | list[int] | None = None
    subgroup_size: int | None = None
    shapes: dict[str, list[int | str]] = field(default_factory=dict)

    def require_keys_for(self, is_workgroup: bool) -> None:
        """Raises BadInput for a key that only the other kind of kernel has."""
        for key in _UFUNC_KEYS if is_workgroup else _WORKGROUP_KEYS:
            if getattr(self, key):
                raise BadInput(f"{self.where} {key} is {'not ' * is_workgroup}for workgroup kernels")


def recipes_for(source: Path, kernels: Collection[str]) -> dict[str, Recipe]:
    whole = source.absolute()
    path = whole.with_name(re.sub(r"(?i)\.py$", "", whole.name) + SUFFIX)
    if not path.exists():
        refuse_near_miss(path, rf"{squeezed(path.name.removesuffix(SUFFIX))}(py)?bench(marks?)?to?ml", _has_its_source)
    tables = parse(read_text(path), path) if path.exists() else {}
    # A kernel may be called `format`, and then its table stands in the version's place.
    if not isinstance(tables.get("format"), dict) and (found := tables.pop("format", FORMAT)) != FORMAT:
        raise BadInput(f"{path} has format {found!r}, and this samebits reads only format {FORMAT}")
    require_among(tables, kernels, f"{path}:", "public function")
    return {name: _recipe(f"{path}: [{name}]", tables.get(name, {})) for name in kernels}


def _has_its_source(recipe: Path) -> bool:
    stem = recipe.name.removesuffix(SUFFIX)
    return stem != recipe.name and (recipe.with_name(f"{stem}.py").exists() or (recipe.parent / stem).is_dir())


def require_among(given: Collection[str], known: Collection[str], where: str, what: str) -> None:
    for name in given:
        if name not in known:
            raise BadInput(f"{where} there is no {what} {name!r}; there are: {', '.join(known) or 'none'}")


def _is_count(value: object) -> bool:
    return type(value) is int and value > 0


def _is_grid(value: object) -> bool:
    return _is_count(value) or (isinstance(value, list) and 1 <= len(value) <= 3 and all(map(_is_count, value)))


def _is_shape(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(_is_count(each) or each in _LAUNCH_EXTENTS for each in value)


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, list) and len(value) == 2
    return is_pair and all(type(end) in (int, float) and abs(end) < 1e300 for end in value) and value[0] <= value[1]


def _is_table_of(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(check, value.values()))


_KEYS: Mapping[str, tuple[Callable[[Any], bool], str]] = {
    "layouts": (
        lambda value: isinstance(value, list) and bool(value) and all(each in LAYOUTS for each in value),
        f"a list of some of {', '.join(map(repr, LAYOUTS))}",
    ),
    "loop": (_is_count, "a positive integer"),
    "sizes": (_is_table_of(_is_count), "a table of positive integers, such as { n = 500 }"),
    "values": (_is_table_of(_is_range), "a table of finite ranges, such as { x = [0.0, 1.0] }"),
    **dict.fromkeys(("groups", "size"), (_is_grid, "a positive integer, or a list of up to three")),
    "subgroup_size": (lambda value: _is_count(value) and value in SUBGROUP_SIZES, "a power of two, up to 64"),
    "shapes": (
        _is_table_of(_is_shape),
        f"a table of lists, each of positive integers and any of {', '.join(map(repr, _LAUNCH_EXTENTS))}",
    ),
}


def _recipe(where: str, table: object) -> Recipe:
    if not isinstance(table, dict):
        raise BadInput(f"{where} must be a table")
    require_among(table, _KEYS, where, "key")
    for key, value in table.items():
        is_valid, wanted = _KEYS[key]
        if not is_valid(value):
            raise BadInput(f"{where} {key} must be {wanted}")
    return Recipe(where, **table)
