"""The `samebits` command."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from .replies import Exit, error_object
from .workers.supervisor import collect_seldom

# Each is `command` in the module of its name, imported only when it is needed.
COMMANDS = {
    "fuzz": "Run random kernels, and reduce each disagreement to a finding.",
    "check": "Run your own kernels on generated inputs and layouts.",
    "watch": "Run a script or a test suite, and check the Numba functions that it calls.",
    "replay": "See whether findings still fail.",
    "reduce": "Make a failure small, and say whose fault it is.",
    "promote": "Turn a finding into a regression case.",
    "known": "Keep the list of faults that you live with.",
    "bisect": "Find the commit that brought a fault in, or fixed it.",
    "diff": "Show what a change to the compiler did to its code, speed and results.",
    "conform": "Score targets on the fixed conformance suite.",
    "probe": "Find what a compiler lacks, and write its Dialect.",
    "score": "Measure how many mutants the fuzzer catches.",
    "bench": "Time kernels against plain C and other compilers.",
    "survey": "Run the suite, a campaign and the benchmark on a GPU, for one file to send us.",
    "nightly": "Replay, fuzz, benchmark, and report what has changed.",
    "merge": "Add the results of shards or other machines.",
    "report": "Write the dashboard.",
    "file": "Open, close and reopen GitHub issues for findings.",
    "doctor": "Show the tools, and which of their known faults are present.",
    "setup": "Install the tools that are missing.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f".commands.{cmd_name}", __package__).command if cmd_name in COMMANDS else None


@click.group(
    cls=_LazyGroup,
    epilog="\b\nExample:\n  samebits fuzz --targets c,qbe --time 10m",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="samebits")
def samebits() -> None:
    """Find wrong code in compilers of numeric kernels, by comparing their bits with two oracles."""


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    collect_seldom()
    # A CI job that is cancelled keeps its findings too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Compilers inherit the environment, and what they print is stored and published. A bisection runs the user's
    # build, and `watch` the user's command.
    if arguments[:1] not in (["file"], ["bisect"], ["watch"]):
        os.environ.pop("GITHUB_TOKEN", None)
    try:
        return int(samebits.main(arguments, "samebits", standalone_mode=False) or Exit.OK)
    except click.ClickException as error:
        error.show()
        status, message = Exit.USAGE, error.format_message()
    except (click.Abort, KeyboardInterrupt):
        status, message = Exit.INTERRUPTED, "interrupted"
    if "--json" in arguments:
        print(json.dumps(error_object(status, message)))
    return status


if __name__ == "__main__":
    sys.exit(main())
