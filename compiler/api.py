"""`build` and `load`."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import cache, driver
from .backends import get_backend
from .backends.native.backend import NativeBackend
from .defaults import with_computed_defaults
from .errors import CompileError, Diagnostic, Location
from .ir.nodes import Module
from .library import Library
from .limits import deep_recursion
from .options import Options
from .products import artifact_files, choose_destination, install, side_files

if TYPE_CHECKING:
    from .backends.vulkan.arrays import DeviceArray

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
    destination = choose_destination(source, output, chosen.artifact_ext, ext_module)
    extension = destination.name if ext_module else None
    is_native = isinstance(chosen, NativeBackend)
    beside = side_files(destination, module.exports, debug, emit_header, emit_manifest) if is_native else {}
    with _artifact(module, settings, use_cache and not observe, observe, extension) as artifact:
        install(artifact_files(artifact, destination) | beside)
    return destination.path


def to_device(array: Any, device: int | str | None = None) -> "DeviceArray":
    """Copy an array to a Vulkan device, where it stays between calls. `device` is chosen as for `load`."""
    from .backends.vulkan.arrays import upload_array
    from .backends.vulkan.device.heap import heap_of
    from .backends.vulkan.session import open_device

    return upload_array(heap_of(open_device(Options(device=None if device is None else str(device)))), array)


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
    module = driver.analyze(source, options.debug, partial(driver.unsupported, options=options))
    if observe:
        with deep_recursion():
            observe(driver.FRONT_END, module, time.perf_counter() - started)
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
