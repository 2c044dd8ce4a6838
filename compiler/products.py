"""The files that `build` leaves: their names, what they may replace, and how they are put in place."""

import json
import os
import re
import sysconfig
import tempfile
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import NamedTuple

from .backends.native.wrapper import HEADER_MARK, LIBRARY_MARK
from .backends.protocol import Backend
from .frontend.finder import PACKAGE_ENTRIES
from .ir.exports import Export
from .jsonfiles import json_object
from .manifest import export_manifest

# What each path is to hold. None: the file is to go.
Files = dict[Path, bytes | None]
HEADER, MANIFEST, LISTING = ".h", ".json", ".s"


class Destination(NamedTuple):
    path: Path  # of the artifact
    name: str  # of the artifact without its suffix, and so of an extension module
    side_name: str  # of the header, the manifest and the listing
    is_default: bool  # the user did not choose the artifact's name


def choose_destination(
    source: Path, output: str | os.PathLike[str] | None, backend: Backend, is_module: bool
) -> Destination:
    """Where the artifact goes. With no `output`, or a folder, it is named after the source."""
    resolved, given, suffix = source.resolve(), Path(output or ""), backend.artifact_ext
    if given.suffix == ".py" or (output and given.resolve() == resolved):
        raise ValueError(f"refusing to write the artifact over source: {given}")
    is_artifact = given.suffix == suffix or backend.built_files(given)
    if not output or os.fspath(output).endswith(os.sep) or given == Path() or (given.is_dir() and not is_artifact):
        in_package = source.name in PACKAGE_ENTRIES
        stem = resolved.name if source.is_dir() else resolved.parent.name if in_package else source.stem
        # Never the bare stem with `.so`, which Python would import in place of the source.
        if is_module:
            name = "".join(c if f"_{c}".isidentifier() else "_" for c in stem) + "_native"
            name = stem = name if name.isidentifier() else f"_{name}"
            suffix = sysconfig.get_config_var("EXT_SUFFIX")
        else:
            name = f"lib{stem}" if suffix == ".so" else stem
        refuse_shadowing(given / (name + suffix))
        return Destination(given / (name + suffix), name, stem, True)
    if not is_module and (problem := _shadowing(given)):
        warnings.warn(problem, stacklevel=3)  # A program that only loads the library by its path is sound.
    # A number after the last dot is a version, which tells `libk.so.1` from `libk.so.2`.
    name = given.name.partition(".")[0] if is_module else given.name if given.suffix[1:].isdigit() else given.stem
    return Destination(given, name, name, False)


def refuse_shadowing(path: Path) -> None:
    if problem := _shadowing(path):
        raise ValueError(f"{problem}; choose another name with -o")


def _shadowing(path: Path) -> str | None:
    name, dot, rest = path.name.partition(".")
    if dot + rest in EXTENSION_SUFFIXES and (hidden := path.parent / f"{name}.py").exists():
        return f"Python would import {path} in place of {hidden}"
    return None


def artifact_files(artifact: Path, destination: Destination, backend: Backend) -> Files:
    """The artifact's files at their destination, and those of an earlier build that must go."""
    path = destination.path
    if artifact.is_dir() and path.suffix == backend.source_ext:
        modules = list(artifact.glob(f"*{backend.source_ext}"))
        if len(modules) != 1:
            raise ValueError(
                f"there are {len(modules)} {path.suffix} modules, one an export, so the output must be a folder"
            )
        artifact = modules[0]
    if artifact.is_file():
        if destination.is_default and _is_occupied(path) and LIBRARY_MARK.encode() not in path.read_bytes():
            raise _not_ours(path)
        return {path: artifact.read_bytes()}
    earlier, files = backend.built_files(path), {path / file.name: file.read_bytes() for file in artifact.iterdir()}
    for file in files:
        if file not in earlier and _is_occupied(file):
            raise _not_ours(file)
    return {**dict.fromkeys(earlier), **files}


def side_files(
    destination: Destination, texts: Mapping[str, Callable[[], str] | None], wanted: Collection[str]
) -> Files:
    """The files to write beside the artifact: those `wanted`, and those of an earlier build, which would go stale.

    `texts` makes each one's text, by its suffix. Where it has None, this build has no such file, and a stale one goes.
    """
    artifact = destination.path
    files: Files = {}
    for suffix, text in texts.items():
        path, is_wanted = artifact.parent / (destination.side_name + suffix), suffix in wanted
        owner = _manifest_owner(path) if suffix == MANIFEST else _owner_in_comment(path)
        if is_wanted and path == artifact:
            raise ValueError(f"{path} cannot be both the artifact and a file beside it")
        if is_wanted and owner is None and _is_occupied(path):
            raise _not_ours(path)
        if is_wanted and owner and owner != artifact.name and (path.parent / owner).exists():
            raise ValueError(f"refusing to replace {path}, which describes {owner}; choose another name with -o")
        if is_wanted or (owner == artifact.name and path != artifact):
            files[path] = text().encode() if text else None
    return files


def manifest_text(destination: Destination, exports: Sequence[Export]) -> str:
    return json.dumps(export_manifest(exports, destination.name, destination.path.name), indent=2) + "\n"


def signed_listing(destination: Destination, listing: str) -> str:
    """The listing, after a comment by which a later build knows it."""
    return f"{HEADER_MARK} for {json.dumps(destination.path.name)}. */\n{listing}"


def _owner_in_comment(path: Path) -> str | None:
    """The file that a header or a listing describes: "" if it does not say, and None if postc did not write it."""
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    found = re.match(rf'{re.escape(HEADER_MARK)}(?: for ("(?:[^"\\\n]|\\["\\bfnrt]|\\u[0-9a-f]{{4}})*"))?\.', text)
    return json.loads(found[1] or '""') if found else None


def _manifest_owner(path: Path) -> str | None:
    """The file that a manifest describes: "" if it does not say, and None if this is no manifest."""
    manifest = json_object(path)
    return str(manifest.get("file", "")) if "post_abi" in manifest else None


def _is_occupied(path: Path) -> bool:
    return path.is_dir() or (path.is_file() and path.stat().st_size > 0)


def _not_ours(path: Path) -> ValueError:
    return ValueError(f"refusing to replace {path}, which postc did not write; move it, or choose another name with -o")


def install(files: Mapping[Path, bytes | None]) -> None:
    """Write every file aside, and only then rename them into place, so that a full disk leaves the earlier build whole.

    No file is rewritten where it lies, since a running process may have it mapped.
    """
    with ExitStack() as stack:
        scratch: dict[Path, Path] = {}
        written: dict[Path, Path] = {}
        for path, content in files.items():
            if content is None:
                continue
            if path.exists() and not path.is_file():  # such as /dev/null
                path.write_bytes(content)
                continue
            if path.parent not in scratch:
                path.parent.mkdir(parents=True, exist_ok=True)
                scratch[path.parent] = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=path.parent)))
            written[path] = scratch[path.parent] / path.name
            written[path].write_bytes(content)
        for path, content in files.items():
            if content is None:
                path.unlink(missing_ok=True)
            elif path in written:
                written[path].replace(path)
