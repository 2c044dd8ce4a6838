"""`build` and `load`."""

import json
import os
import shutil
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import cache, driver
from .backends import get_backend
from .backends.native.backend import NativeBackend
from .backends.native.wrapper import emit_header as header_text
from .defaults import with_computed_defaults
from .errors import CompileError, Diagnostic, Location
from .frontend.finder import PACKAGE_ENTRIES
from .ir.nodes import Module
from .library import Library
from .limits import deep_recursion
from .manifest import export_manifest
from .options import Options

StrPath = str | os.PathLike[str]


def load(
    path: StrPath,
    backend: str | None = None,
    *,
    math: str | None = None,
    debug: bool = False,
    use_cache: bool = True,
    **options: Any,
) -> Library:
    """Compile a file or a package, and load its public functions. `options` are further fields of `Options`."""
    settings = _settings(backend, math, debug, options)
    module = with_computed_defaults(_analyze(Path(path), settings, None), settings)
    with _artifact(module, settings, use_cache, None) as artifact:
        return get_backend(settings.backend).open(artifact, module.exports, settings)


def build(
    path: StrPath,
    output: StrPath | None = None,
    *,
    backend: str | None = None,
    math: str | None = None,
    debug: bool = False,
    ext_module: bool = False,
    emit_header: bool = False,
    emit_manifest: bool = False,
    use_cache: bool = True,
    observe: driver.Observer | None = None,
    **options: Any,
) -> Path:
    """Compile a file or a package, and return the artifact's path. The header and the manifest go beside it."""
    source, settings = Path(path), _settings(backend, math, debug, options)
    chosen = get_backend(settings.backend)
    _check_products(source, settings, ext_module, emit_header or emit_manifest)
    module = _analyze(source, settings, observe)
    module = with_computed_defaults(module, settings) if ext_module else module
    destination = _destination(source, output, chosen.artifact_ext, ext_module)
    name = destination.name.partition(".")[0]
    with _artifact(module, settings, use_cache and not observe, observe, name if ext_module else None) as artifact:
        _install(artifact, destination)
    if emit_header:
        destination.with_name(f"{name}.h").write_text(header_text(module.exports, name, debug), encoding="utf-8")
    if emit_manifest:
        manifest = json.dumps(export_manifest(module.exports, name), indent=2)
        destination.with_name(f"{name}.json").write_text(manifest + "\n", encoding="utf-8")
    return destination


def _settings(backend: str | None, math: str | None, debug: bool, options: dict[str, Any]) -> Options:
    settings = Options(backend or os.environ.get("POSTC_BACKEND") or "c", math, debug, **options)
    return replace(settings, math=driver.math_mode(settings))


def _check_products(source: Path, options: Options, ext_module: bool, has_c_interface: bool) -> None:
    problem = None
    if ext_module and options.backend != "c":
        problem = f"the {options.backend!r} backend does not build CPython extension modules"
    elif has_c_interface and not isinstance(get_backend(options.backend), NativeBackend):
        problem = f"the {options.backend!r} backend has no C ABI for a header or a manifest to describe"
    if problem:
        raise CompileError(
            [Diagnostic.at(Location(str(source)), "PP902", f"{problem}; use the C backend (--backend c)")]
        )


@contextmanager
def _stage(name: str, module: Module, observe: driver.Observer | None) -> Iterator[None]:
    started = time.perf_counter()
    yield
    if observe:
        observe(name, module, time.perf_counter() - started)


def _analyze(source: Path, options: Options, observe: driver.Observer | None) -> Module:
    started = time.perf_counter()
    module = driver.analyze(source, options.debug)
    if observe:
        with deep_recursion():
            observe(driver.FRONT_END, module, time.perf_counter() - started)
    driver.check_support(module, options)
    driver.require_tools(options)
    return module


@contextmanager
def _artifact(
    module: Module, options: Options, use_cache: bool, observe: driver.Observer | None, extension: str | None = None
) -> Iterator[Path]:
    """The built artifact, in a temporary folder."""
    backend = get_backend(options.backend)
    extra_files: dict[str, bytes] = {}
    if extension:
        from .backends.c.extension import emit_extension, include_flags

        extra_files["extension.c"] = emit_extension(module.exports, extension, options.debug).encode()
        options = replace(options, cflags=(*include_flags(), *options.cflags))
    with tempfile.TemporaryDirectory(prefix="postc-") as scratch, deep_recursion():
        entry = _cache_entry(module, options, extra_files) if use_cache else None
        artifact = cache.fetch(entry, Path(scratch, "cached")) if entry else None
        if artifact is None:
            lowered = driver.lower(module, options, observe)
            with _stage(driver.EMIT, lowered, observe):
                files = driver.emit(lowered, options) | extra_files
            (folder := Path(scratch, "built")).mkdir()
            with _stage(driver.OUTSIDE_TOOLS, lowered, observe):
                artifact = backend.build(lowered, files, folder, options)
            if entry:
                cache.store(entry, artifact)
        yield artifact


def _cache_entry(module: Module, options: Options, extra_files: dict[str, bytes]) -> Path:
    # A set's order changes from run to run.
    settings = {name: sorted(value) if isinstance(value, frozenset) else value for name, value in vars(options).items()}
    passes = [step.name for step in driver.pipeline(options)]
    identity = get_backend(options.backend).identity(options)
    return cache.entry_for(cache.default_cache_folder(), module.digest, settings, passes, identity, extra_files)


def _destination(source: Path, output: StrPath | None, suffix: str, ext_module: bool) -> Path:
    """By default, and in an `output` that is a folder, the artifact is named after the source."""
    resolved = source.resolve()
    stem = resolved.name if source.is_dir() else resolved.parent.name if source.name in PACKAGE_ENTRIES else source.stem
    if ext_module:
        # Not the bare stem: beside its source, the module would be imported in its place.
        stem = "".join(c if f"_{c}".isidentifier() else "_" for c in stem) + "_native"
        stem, suffix = stem if stem.isidentifier() else f"_{stem}", sysconfig.get_config_var("EXT_SUFFIX")
    if output is None:
        return Path(stem + suffix)
    destination = Path(output)
    if destination.suffix == ".py" or destination.resolve() == resolved:
        raise ValueError(f"refusing to write the artifact over source: {destination}")
    names_folder = os.fspath(output).endswith(os.sep) or (destination.is_dir() and destination.suffix != suffix)
    return destination / (stem + suffix) if names_folder else destination


def _install(artifact: Path, destination: Path) -> None:
    """A file is replaced whole, never rewritten, since a running process may have it mapped."""
    if artifact.is_dir() and destination.suffix == ".spv":
        modules = list(artifact.glob("*.spv"))
        if len(modules) != 1:
            raise ValueError(f"there are {len(modules)} SPIR-V modules, one an export, so the output must be a folder")
        artifact = modules[0]
    if artifact.is_dir():
        shutil.copytree(artifact, destination, dirs_exist_ok=True)
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.exists() and not destination.is_file():  # such as /dev/null
        shutil.copyfile(artifact, destination)
        return
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        Path(shutil.copyfile(artifact, Path(scratch, "artifact"))).replace(destination)
