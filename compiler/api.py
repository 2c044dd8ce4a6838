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
from .backends import flags_for, get_backend
from .backends.native import wrapper
from .backends.protocol import ASSEMBLY
from .defaults import with_computed_defaults
from .errors import CompileError, Diagnostic, Location
from .ir.nodes import Module
from .library import Library
from .limits import deep_recursion
from .options import Options
from .products import (
    HEADER,
    LISTING,
    MANIFEST,
    Destination,
    Files,
    artifact_files,
    choose_destination,
    install,
    manifest_text,
    side_files,
    signed_listing,
)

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
    emit_asm: bool = False,
    use_cache: bool = True,
    observe: driver.Observer | None = None,
    **options: Any,
) -> Path:
    """Compile a file or a package, and return the artifact's path. What `emit_…` asks for goes beside it."""
    source, settings = Path(path), _settings(backend, math, debug, options)
    chosen = get_backend(settings.backend)
    wanted = {
        suffix for suffix, is_on in ((HEADER, emit_header), (MANIFEST, emit_manifest), (LISTING, emit_asm)) if is_on
    }
    _check_products(source, settings, ext_module, wanted)
    module = _analyze(source, settings, observe)
    if ext_module:
        _refuse_workgroup_kernels(module)
        module = with_computed_defaults(module, settings)
    destination = choose_destination(source, output, chosen, ext_module)
    extension = destination.name if ext_module else None
    beside = _side_files(destination, module, settings, wanted) if chosen.has_c_abi else {}
    with _artifact(module, settings, use_cache and not observe, observe, extension) as artifact:
        install(artifact_files(artifact, destination, chosen) | beside)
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


def _check_products(source: Path, options: Options, ext_module: bool, beside: set[str]) -> None:
    backend, problem, remedy = get_backend(options.backend), None, "use the C backend (--backend c)"
    if ext_module and options.backend != "c":
        problem = f"the {options.backend!r} backend does not build CPython extension modules"
    elif LISTING in beside and ASSEMBLY not in backend.inner_stages:
        problem = f"the {options.backend!r} backend writes no assembly"
        remedy = f"use {flags_for(lambda each: ASSEMBLY in each.inner_stages)}"
    elif beside and not backend.has_c_abi:
        problem = f"the {options.backend!r} backend has no C ABI for a header or a manifest to describe"
    if problem:
        raise CompileError([Diagnostic.at(Location(str(source)), "PP902", f"{problem}; {remedy}")])


def _refuse_workgroup_kernels(module: Module) -> None:
    message = "an extension module cannot launch a workgroup kernel; use `load`, or leave it out of `__all__`"
    if diagnostics := [Diagnostic.at(each.location, "PP902", message) for each in module.exports if each.workgroup]:
        raise CompileError(diagnostics)


def _side_files(destination: Destination, module: Module, options: Options, wanted: set[str]) -> Files:
    backend, exports = get_backend(options.backend), module.exports

    def listing() -> str:
        with deep_recursion():
            return signed_listing(destination, backend.dump(ASSEMBLY, driver.lower(module, options), options))

    texts = {
        HEADER: partial(wrapper.emit_header, exports, destination.side_name, options.debug, destination.path.name),
        MANIFEST: partial(manifest_text, destination, exports),
        LISTING: listing if ASSEMBLY in backend.inner_stages else None,
    }
    return side_files(destination, texts, wanted)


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
