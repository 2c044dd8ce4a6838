"""`samebits setup`"""

from __future__ import annotations

import os
import shlex
import shutil
import sys

import click

from ...compiler.options import tools_folder
from ..errors import Unavailable
from ..tools.install import run_as_root, unpack_qbe
from ..tools.packages import Plan, missing_needs, os_release, plan_for
from .common import Reply, Ui, subcommand


@subcommand(example="samebits setup --yes")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--quiet", is_flag=True, help="Say nothing if nothing is missing.")
def command(ui: Ui, yes: bool, quiet: bool) -> Reply:
    """Install the tools that the backends need, from the system's packages.

    They are a C compiler, qbe, the Vulkan loader, lavapipe and SPIRV-Tools. On systems without apt, this prints the
    command to run.
    """
    plan = plan_for(missing_needs(os.environ), os_release())
    if not plan.needs:
        if not quiet:
            ui.console.print("Nothing is missing. `samebits doctor` describes the tools.")
        return Reply({"installed": []})

    sudo = [] if os.geteuid() == 0 or sys.platform == "darwin" else ["sudo"]
    missing = f"Missing: {', '.join(need.name for need in plan.needs)}."
    steps = "".join(f"\n  {step}" for step in _steps(plan, sudo))
    if not plan.automatic:
        raise Unavailable(f"{missing} " + (f"Run:{steps}" if steps else "Install them from your system's packages."))
    if plan.commands and sudo and not shutil.which("sudo"):
        steps = "".join(f"\n  {shlex.join(step)}" for step in plan.commands)
        raise Unavailable(f"{missing} There is no sudo here. Run these as root, and then `samebits setup`:{steps}")

    ui.console.print(f"{missing} This will:{steps}", soft_wrap=True)
    if not yes and not sys.stdin.isatty():
        raise Unavailable("nothing was installed, as there is no terminal to ask at: run `samebits setup --yes`")
    if not yes and not click.confirm("Go ahead?", default=True, err=True):
        raise Unavailable("nothing was installed")
    for step in plan.commands:
        run_as_root(step, sudo)
    if plan.unpacks_qbe:
        unpack_qbe(tools_folder())
    if still := missing_needs(os.environ):
        raise Unavailable(f"still missing after the installation: {', '.join(need.name for need in still)}")
    ui.console.print("Installed.")
    return Reply({"installed": [need.name for need in plan.needs]})


def _steps(plan: Plan, sudo: list[str]) -> list[str]:
    steps = [shlex.join([*sudo, *step]) for step in plan.commands]
    if plan.unpacks_qbe:
        steps.append(f"unpack Debian 13's qbe package into {tools_folder()}, leaving apt's sources as they are")
    return steps
