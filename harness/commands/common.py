"""What the subcommands share: options, the console, and turning errors into exit statuses."""

from __future__ import annotations

import errno
import functools
import json
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from ...compiler.backends import BACKEND_NAMES
from ...compiler.options import MATH_MODES
from ...reports.escaping import printable
from ...reports.redaction import Redactor
from ..errors import BadInput, Unavailable
from ..replies import JSON_FORMAT, Exit, Reply, error_object
from ..setup.project import KNOWN_FILE
from ..targets import Target, TargetSettings

Body = Callable[..., Any]
# The first line of each example that needs a finding.
A_FINDING = "samebits check examples/negative_zero.py --targets qbe --no-workarounds  # finds 1032f325\n"
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+\.?\d*|\.\d+)([smhd]|$)"
_TARGETS_HELP = (
    "Backends, variants such as c:clang-O3 or qbe:arm64, other compilers, or MODULE:OBJECT; `samebits doctor` lists "
    f"them.  [default: the project's, or {','.join(BACKEND_NAMES)}]"
)


@dataclass(frozen=True, slots=True)
class Ui:
    """`console` is for people, and is standard error under --json. `errors` is always standard error."""

    console: Console
    errors: Console

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self.errors.print(printable(f"warning: {warning}"))


def subcommand(example: str) -> Callable[[Body], click.Command]:
    """Makes a command of a function that takes `ui` and its options, and returns a Reply."""

    def decorate(body: Body) -> click.Command:
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object; all else goes to standard error.")
        @functools.wraps(body)
        def run(as_json: bool, **options: Any) -> Exit:
            errors = _console(stderr=True)
            reply = _reply_of(body, Ui(errors if as_json else _console(stderr=False), errors), options)
            for error in reply.errors:
                errors.print(f"error: {error}")
            if as_json:
                click.echo(json.dumps({"format": JSON_FORMAT, **Redactor.of_project().record(reply.data)}))
            return reply.status

        lines = "".join(f"\n  {line}" for line in example.splitlines())
        name = body.__module__.rpartition(".")[2]
        return click.command(name, epilog=f"\b\nExample:{lines}")(run)

    return decorate


def _console(stderr: bool) -> Console:
    # Kernels and tools' output are shown as they are. A log has no width to fit, so nothing is folded there.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 160
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True, width=width)


def _reply_of(body: Body, ui: Ui, options: dict[str, Any]) -> Reply:
    try:
        return body(ui=ui, **options)
    except (click.ClickException, click.Abort):
        raise
    except BadInput as error:
        status, message = Exit.USAGE, str(error)
    except (Unavailable, OSError) as error:
        status, message = Exit.UNAVAILABLE, str(error)
        if type(error).__module__ in ("builtins", "shutil") and os.strerror(errno.ENOSPC) in message:
            message = f"the disk is full. Make room for {options.get('out', 'the results')} and for temporary files"
    except Exception as error:
        ui.errors.print(Redactor.of_project().text(traceback.format_exc()))
        status, message = Exit.UNAVAILABLE, f"the harness itself failed: {type(error).__name__}: {error}"
    message = Redactor.of_project().text(message)
    # A compiler's diagnostics already have the usual form.
    ui.errors.print(message if ": error: " in message else f"error: {message}")
    return Reply(error_object(status, message), status)


def target_options(body: Body) -> Body:
    """Adds the target options. The command gets `names`, which is empty if no target was named, and `settings`."""

    @click.option("--targets", "names", metavar="NAME,…", help=_TARGETS_HELP)
    @click.option("--math", type=click.Choice(MATH_MODES), help="One math mode for all, in place of each one's own.")
    @click.option("--no-workarounds", is_flag=True, help="Do not work round the known faults of outside tools.")
    @click.option("--no-passes", is_flag=True, help="Leave out the compiler's optional passes.")
    @click.option("--soft-float", is_flag=True, help="Use exact software floats on Vulkan, even on an exact device.")
    @click.option("--device", metavar="INDEX|NAME", help="The Vulkan device, by index or by part of its name.")
    @click.option("--cflags", metavar="FLAGS", help="More flags for the C compiler of the target c and its variants.")
    @functools.wraps(body)
    def run(names: str | None, **options: Any) -> Any:
        listed = tuple(comma_list(names or ""))
        if names is not None and not listed:
            raise BadInput("--targets names no target")
        settings = TargetSettings(**{name: options.pop(name) for name in TargetSettings().to_json()})
        return body(names=listed, settings=settings, **options)

    return run


def known_option(body: Body) -> Body:
    """Adds --known and --no-known. The command gets `known`, the project's known faults."""

    @known_path_option
    @click.option("--no-known", is_flag=True, help="Treat no fault as known.")
    @functools.wraps(body)
    def run(known_path: Path | None, no_known: bool, **options: Any) -> Any:
        from ..triage.known import KnownFaults, load_known

        if no_known and known_path:
            raise click.UsageError("give --known or --no-known, not both")
        return body(known=KnownFaults() if no_known else load_known(known_path), **options)

    return run


def targets_by_name(names: Sequence[str], settings: TargetSettings) -> dict[str, Target]:
    """Returns `chosen_targets` by the names that the user gave, which may be shorter than the targets' own."""
    from ..targets.usage import chosen_targets

    targets = chosen_targets(names, settings)
    return dict(zip(names or [target.name for target in targets], targets, strict=True))


def comma_list(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def duration(text: str) -> float:
    spans = re.findall(_SPAN, text) if re.fullmatch(f"(?:{_SPAN})+", text) else []
    seconds = sum(float(number) * _UNITS[unit] for number, unit in spans)
    if seconds <= 0:
        raise ValueError(f"{text!r} is not a length of time such as 90s, 10m or 1h30m")
    return seconds


def _cores() -> int:
    # macOS has no affinity.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


known_path_option = click.option(
    "--known",
    "known_path",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help=f"The known-faults file.  [default: the project's {KNOWN_FILE}]",
)
out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default=".samebits",
    show_default=True,
    metavar="FOLDER",
    help="Where results are kept.",
)
allow_ulps_option = click.option(
    "--allow-ulps",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Let `rounding` of up to N units in the last place pass. It is still shown.",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), default=_cores, metavar="N", help="How many processes.  [default: one a core]"
)
