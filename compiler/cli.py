"""The `postc` command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from . import driver
from .api import build as build_artifact
from .backends import BACKEND_NAMES, flags_for, get_backend
from .errors import CompileError, InvalidIR, ToolFailed, ToolMissing
from .ir.nodes import Module
from .ir.printer import format_module
from .options import ALL, MATH_MODES, Options
from .products import refuse_shadowing

DOES_NOT_COMPILE, BAD_USAGE, TOOL_TROUBLE = 1, 2, 3
_MACHINES = {"x86-64": "amd64", "aarch64": "arm64"}
_SOURCE = click.Path(exists=True, path_type=Path)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="samebits")
def main() -> None:
    """Compile POST Python kernels to C, QBE, machine code or Vulkan.

    \b
    Example:
      postc build examples/kernels.py --backend qbe -o libkernels.so
    """


@contextmanager
def _exit_statuses() -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        click.echo(str(error), err=True)
        sys.exit(DOES_NOT_COMPILE)
    except (ValueError, OSError, ToolMissing, ToolFailed, InvalidIR) as error:
        click.echo(f"postc: error: {error}", err=True)
        sys.exit(BAD_USAGE if isinstance(error, (ValueError, OSError)) else TOOL_TROUBLE)


@dataclass
class _Watcher:
    """Serves --dump-after and --time-passes."""

    options: Options
    dumps: frozenset[str]
    seconds: dict[str, float] = field(default_factory=dict)

    def __call__(self, name: str, module: Module, seconds: float) -> None:
        self.seconds[name] = seconds
        backend = get_backend(self.options.backend)
        for stage in backend.inner_stages if name == driver.EMIT else ():
            if not self.dumps.isdisjoint((stage, ALL)):
                click.echo(f"; after {stage}\n{backend.dump(stage, module, self.options)}")
        if name == driver.OUTSIDE_TOOLS or self.dumps.isdisjoint((name, ALL)):
            return
        click.echo(f"; after {name}")
        if name != driver.EMIT:
            click.echo(format_module(module))
            return
        for file, content in driver.emit(module, self.options).items():
            try:
                text = content.decode()
            except UnicodeDecodeError:  # SPIR-V, or machine code
                text = f"{len(content)} bytes"
            click.echo(f"; {file}\n{text}")

    def print_times(self) -> None:
        width = max(map(len, self.seconds))
        for name, seconds in (*self.seconds.items(), ("total", sum(self.seconds.values()))):
            click.echo(f"{name:<{width}} {seconds * 1000:10.1f} ms", err=True)


def _check_names(option: str, given: tuple[str, ...], known: list[str]) -> None:
    if unknown := [name for name in given if name not in (*known, ALL)]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(known)} or {ALL}", param_hint=option)


@main.command()
@click.argument("source", type=_SOURCE)
@click.option("--backend", type=click.Choice(BACKEND_NAMES), default="c", envvar="POSTC_BACKEND", show_envvar=True)
@click.option("-o", "--output", metavar="OUT", help="The artifact, or a folder for it. By default libSOURCE.so.")
@click.option("--math", type=click.Choice(MATH_MODES), help="By default libm, and portable on Vulkan.")
@click.option("--arch", type=click.Choice(_MACHINES), help="The machine, if the backend needs no cross tools.")
@click.option("--debug", is_flag=True, help="Check indices, shapes, range steps and asserts.")
@click.option("--ext-module", is_flag=True, help="Build an importable CPython module of ufuncs.")
@click.option("--emit-header", is_flag=True, help="Write a C header beside the artifact.")
@click.option("--emit-manifest", is_flag=True, help="Write a JSON manifest of the exports beside the artifact.")
@click.option("--emit-asm", is_flag=True, help="Write the backend's own assembly beside the artifact.")
@click.option("--dump-after", metavar="PASS", multiple=True, help="Print the IR after this pass, or after all.")
@click.option("--time-passes", is_flag=True, help="Print the time that each pass takes.")
@click.option("--no-pass", metavar="PASS", multiple=True, help="Leave out this optional pass, or all of them.")
@click.option("--no-workarounds", is_flag=True, help="Do not avoid the known faults of the outside tools.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the build cache.")
@click.option("--verify", is_flag=True, help="Verify the IR after every pass.")
@click.option("--soft-float", is_flag=True, help="Use the exact software float routines on any hardware.")
@click.option("--device", help="The Vulkan device: its index, or part of its name.")
def build(
    source: Path,
    output: str | None,
    dump_after: tuple[str, ...],
    time_passes: bool,
    no_pass: tuple[str, ...],
    no_workarounds: bool,
    no_cache: bool,
    ext_module: bool,
    emit_header: bool,
    emit_manifest: bool,
    emit_asm: bool,
    arch: str | None,
    **settings: Any,
) -> None:
    """Compile SOURCE, a file or a package folder.

    \b
    Example:
      postc build examples/kernels.py --emit-header -o libkernels.so
    """
    with _exit_statuses():
        # An extension module that is named after a Python file is meant to stand in for it.
        if output and not ext_module:
            refuse_shadowing(Path(output))
        if arch and not get_backend(settings["backend"]).cross_compiles:
            able = flags_for(lambda backend: backend.cross_compiles)
            raise ValueError(f"--arch needs {able}; for another backend, name a cross compiler in CC")
        settings["architecture"] = arch and _MACHINES[arch]
        settings["workarounds_off"] = frozenset({ALL} if no_workarounds else ())
        if dump_after or no_pass:
            driver.require_tools(Options(**settings))
            passes = driver.pipeline(Options(**settings))
            stages = [*(each.name for each in passes), *get_backend(Options(**settings).backend).inner_stages]
            _check_names("--dump-after", dump_after, [driver.FRONT_END, *stages, driver.EMIT])
            _check_names("--no-pass", no_pass, [each.name for each in passes if each.optional])
        settings["passes_off"] = frozenset(no_pass)
        watcher = _Watcher(Options(**settings), frozenset(dump_after))
        artifact = build_artifact(
            source,
            output,
            ext_module=ext_module,
            emit_header=emit_header,
            emit_manifest=emit_manifest,
            emit_asm=emit_asm,
            use_cache=not no_cache,
            observe=watcher if dump_after or time_passes else None,
            **settings,
        )
    if time_passes:
        watcher.print_times()
    click.echo(f"built {artifact}", err=True)


@main.command()
@click.argument("sources", nargs=-1, required=True, type=_SOURCE)
def check(sources: tuple[Path, ...]) -> None:
    """Report the errors in each of SOURCES, files or package folders, and build nothing.

    \b
    Example:
      postc check examples/kernels.py examples/negative_zero.py
    """
    diagnostics = {}
    for source in sources:
        try:
            driver.analyze(source)
        except CompileError as error:
            diagnostics.update(dict.fromkeys(error.diagnostics))
    with _exit_statuses():
        if diagnostics:
            raise CompileError(diagnostics)
