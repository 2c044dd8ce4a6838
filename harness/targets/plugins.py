"""Whole compilers of the user's own, named as `module:object` or through an entry point."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import importlib
import inspect
import pickle
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from importlib import machinery, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...compiler.options import MATH_MODES
from ..errors import BadInput, Unavailable
from .protocol import Target

if TYPE_CHECKING:
    from .settings import TargetSettings

GROUP = "samebits.targets"
REFERENCE = re.compile(r"(?P<module>.+\.py|\w+(?:\.\w+)*):(?P<object>\w+(?:\.\w+)*)")
_MEMBERS = [name for name in vars(Target) if not name.startswith("_")]


def entry_points() -> dict[str, str]:
    return {each.name: f"{each.module}:{each.attr}" for each in metadata.entry_points(group=GROUP)}


def plugged_target(name: str, reference: str, settings: TargetSettings, folders: Sequence[Path] = ()) -> Target:
    """Imports `reference` (a target, its class, or a function from settings to one) as the target `name`."""
    parts = REFERENCE.fullmatch(reference)
    if parts is None:
        raise BadInput(f"the target {name} must be given as module:object, not as {reference!r}")
    module_name = _make_importable(parts["module"], folders)
    with _users_code(name, module_name, folders):
        module = importlib.import_module(module_name)
    try:
        found: Any = functools.reduce(getattr, parts["object"].split("."), module)
    except AttributeError:
        raise BadInput(f"there is no target {name}: {module_name} has no {parts['object']!r}") from None
    with _users_code(name, module_name, folders):
        if inspect.isclass(found):
            found = found(**({"name": name} if "name" in inspect.signature(found).parameters else {}))
        elif callable(found) and not hasattr(found, "compile"):
            found = found(settings)
    return _checked(name, found, settings.math)


def _make_importable(module: str, folders: Sequence[Path]) -> str:
    """Adds the module's folder to `sys.path`, which workers inherit and need to unpickle it. Returns its name."""
    if module.endswith(".py"):
        path = next(filter(Path.is_file, (folder / Path(module).expanduser() for folder in folders)), None)
        if path is None or not path.stem.isidentifier():
            raise BadInput(f"{module} is not a file" if path is None else f"{module} does not have a module's name")
        module, folders = path.stem, [path.parent.resolve()]
    top = module.partition(".")[0]
    importlib.invalidate_caches()
    for folder in map(str, folders):
        spec = machinery.PathFinder.find_spec(top, [folder])
        if spec is None or (spec.origin is None and module == top):
            continue
        if top in sys.stdlib_module_names:
            raise BadInput(f"{top} in {folder} has the name of one of Python's own modules: rename it")
        if folder not in sys.path:
            # After Python's own modules, since a compiler's folder may well have an ast.py or a token.py.
            installed = sysconfig.get_path("purelib")
            sys.path.insert(sys.path.index(installed) if installed in sys.path else len(sys.path), folder)
        break
    return module


@contextlib.contextmanager
def _users_code(name: str, module: str, folders: Sequence[Path]) -> Iterator[None]:
    try:
        # Standard output is kept for --json.
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (BadInput, Unavailable):
        raise
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise Unavailable(f"the target {name} is unavailable: it imports {error.name}, so install that") from None
        places = "".join(f", or in {folder}" for folder in dict.fromkeys(folders))
        raise BadInput(f"there is no target {name}: no module {module} is installed{places}") from None
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        is_theirs = last.filename != __file__ and not last.filename.startswith("<")
        place = f" at {last.filename}:{last.lineno}" * is_theirs
        raise BadInput(f"the target {name} cannot be loaded: {type(error).__name__}{place}: {error}") from None


def _checked(name: str, target: Any, math: str | None) -> Target:
    if lacking := [member for member in _MEMBERS if member != "name" and not hasattr(target, member)]:
        shown = f"{', '.join(lacking[:4])}{', …' * (len(lacking) > 4)}"
        raise BadInput(f"{name} is not a target: it is of type {type(target).__name__}, which has no {shown}")
    try:
        target = _named(name, target)
        is_stable = len({target, pickle.loads(pickle.dumps(target))}) == 1
    except Exception as error:
        raise BadInput(f"{name} cannot be sent to a worker: {error}. Make it a top-level, frozen dataclass") from None
    if not is_stable:
        raise BadInput(f"a copy of {name} is not equal to it. Make it a top-level, frozen dataclass")
    if target.math not in MATH_MODES or math not in (None, target.math):
        raise BadInput(f"the target {name} has no math mode {math or target.math!r}")
    return target


def _named(name: str, target: Any) -> Any:
    """Returns the target renamed to `name`, since a finding is replayed by its target's name."""
    if getattr(target, "name", None) == name:
        return target
    if dataclasses.is_dataclass(type(target)) and any(each.name == "name" for each in dataclasses.fields(target)):
        return dataclasses.replace(target, name=name)
    target = copy.copy(target)
    object.__setattr__(target, "name", name)
    return target
