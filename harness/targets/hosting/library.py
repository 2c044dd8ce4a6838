"""Builds kernels into a program, and offers them as a library."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ....compiler import driver
from ....compiler.backends import get_backend
from ....compiler.backends.native.backend import WRAPPER_FILE, NativeBackend
from ....compiler.backends.native.wrapper import PUBLIC_PRELUDE, prototypes, with_complex_macro
from ....compiler.ir.exports import Export
from ....compiler.ir.nodes import Module
from ....compiler.library import Library
from ....compiler.limits import deep_recursion
from ....compiler.options import Options
from ....compiler.toolchain import run_tool
from .calls import dispatch_source, remote_kernel
from .host import Host

HOST_SOURCE = Path(__file__).with_name("host.c")
_TRAPPING = ("-fsanitize-trap", "-fsanitize-undefined-trap-on-error")


class HostedLibrary(Library):
    def __init__(self, exports: Sequence[Export], host: Host, folder: tempfile.TemporaryDirectory[str]) -> None:
        def release() -> None:
            host.stop()
            folder.cleanup()

        kernels = {export.name: remote_kernel(host, entry, export) for entry, export in enumerate(exports)}
        super().__init__({export.name: export for export in exports}, kernels, release)
        self.host = host


def _is_linked(options: Options) -> bool:
    return isinstance(get_backend(options.backend), NativeBackend)


def sanitizers(options: Options) -> set[str]:
    """Returns the sanitizers in the flags that need a runtime library. Checks that only trap do not."""
    flags = (*options.tools.cc[1:], *options.cflags) if _is_linked(options) else ()
    wanted = {name for flag in flags if flag.startswith("-fsanitize=") for name in flag.partition("=")[2].split(",")}
    return wanted & {"address"} if any(flag.startswith(_TRAPPING) for flag in flags) else wanted


def is_hosted(options: Options) -> bool:
    # tcc's libraries do not disclaim an executable stack, so glibc 2.41 and later will not load them.
    is_tcc = _is_linked(options) and Path(options.tools.cc[0]).name.rpartition("-")[2] == "tcc"
    return bool(options.tools.emulator) or bool(sanitizers(options)) or is_tcc


def program_flags(options: Options) -> list[str]:
    """Returns the host program's link flags. Under an emulator it is static, to need no libraries of that machine.

    On recent kernels a position-independent program may be put where older sanitizers keep their heap.
    """
    return ["-no-pie"] if sanitizers(options) else ["-static"] if options.tools.emulator else []


def load_anywhere(module: Module, options: Options, observe: driver.Observer | None = None) -> Library:
    """Compiles and loads a module: in this process if it can be, and otherwise in a host program."""
    if not is_hosted(options):
        return driver.load_module(module, options, observe)
    driver.check_support(module, options)
    driver.require_tools(options)
    lowered = driver.lower(module, options, observe)
    files = driver.emit(lowered, options)
    folder = tempfile.TemporaryDirectory(prefix="samebits-")
    try:
        with deep_recursion():
            program = _link_program(lowered, files, Path(folder.name, "kernels"), options)
    except BaseException:
        folder.cleanup()
        raise
    host = Host([*options.tools.emulator, str(program)], program.with_name("log"), keep_alive=folder)
    return HostedLibrary(lowered.exports, host, folder)


def _link_program(module: Module, files: Mapping[str, bytes], program: Path, options: Options) -> Path:
    """Links the host with the emitted code, or else with the library that the backend makes of it."""
    backend, dispatch = get_backend(options.backend), dispatch_source(module.exports)
    if isinstance(backend, NativeBackend):
        added = {WRAPPER_FILE: files[WRAPPER_FILE] + with_complex_macro(dispatch).encode()}
        sources = {**files, **added, HOST_SOURCE.name: HOST_SOURCE.read_bytes()}
        return backend.link(sources, program, options, program_flags(options))
    folder = program.parent
    library = backend.build(module, files, folder, options)
    (folder / "dispatch.c").write_text(PUBLIC_PRELUDE + prototypes(module.exports) + dispatch, encoding="utf-8")
    inputs = [str(HOST_SOURCE), "dispatch.c", str(library)]
    run_tool(options.tools.cc, ["-O0", *loader_flags(options, folder), *inputs, "-o", program.name, "-lm"], folder)
    return program


def loader_flags(options: Options, folder: Path) -> list[str]:
    """Returns flags with which a program uses the dynamic loader and the libc that came with the cross compiler."""
    libraries = Path(run_tool(options.tools.cc, ["-print-file-name=libc.so.6"], folder).strip()).resolve().parent
    loaders = [f"-Wl,-dynamic-linker,{each}" for each in libraries.glob("ld-linux*.so*")]
    return [*loaders[:1], f"-Wl,--disable-new-dtags,-rpath,{libraries}"]
