"""`samebits setup`"""

from __future__ import annotations

import os
import shlex
import shutil
import sys

import click

from ...compiler.options import tools_folder
from ..errors import Unavailable
from ..judge.availability import require
from ..replies import Reply
from ..setup.install import has_debian_keyring, install_packages, run_shown, unpack_qbe
from ..setup.packages import QBE, Plan, missing_needs, os_release, plan_for
from ..targets import TargetSettings, make_targets
from ..targets.extras import NEEDS, TEST_NEEDS, TEST_TARGETS, needs_of, requirements_of
from .common import Ui, subcommand


@subcommand(example="samebits setup --yes\nsamebits setup --targets c:clang-asan,qbe:arm64,numba")
@click.option("--targets", "names", metavar="NAME,…", default="", help="Also what these variants or compilers need.")
@click.option("--for-tests", is_flag=True, help="Also what samebits' own tests need.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--quiet", is_flag=True, help="Say nothing if nothing is missing.")
def command(ui: Ui, names: str, for_tests: bool, yes: bool, quiet: bool) -> Reply:
    """Install the tools that the backends need, from the system's packages.

    They are a C compiler, qbe, the Vulkan loader, lavapipe and SPIRV-Tools. On systems without apt, this prints the
    command to run. Another compiler that is a Python package is installed with pip, and
    vulkan:lavapipe-conda with micromamba, mamba or conda.
    """
    asked = [*filter(None, map(str.strip, names.split(","))), *TEST_TARGETS * for_tests]
    targets = make_targets(asked, TargetSettings())
    extras = [*(need for target in targets for need in needs_of(target)), *TEST_NEEDS * for_tests]
    needs = list({need.name: need for need in (*NEEDS, *extras)}.values())
    missing = missing_needs(os.environ, needs)
    plan = plan_for([need for need in missing if not need.installer], os_release())
    requirements = [requirement for target in targets for requirement in requirements_of(target)]
    installed = [need.name for need in missing] + requirements
    if installed:
        as_user = [[*need.installer] for need in missing if need.installer]
        as_user += [[sys.executable, "-m", "pip", "install", *requirements]] * bool(requirements)
        _install(ui, installed, plan, as_user, yes)
        if still := missing_needs(os.environ, needs):
            raise Unavailable(f"still missing after the installation: {', '.join(need.name for need in still)}")
    if names:
        # No package holds a tool of the user's own.
        require(targets)
    if installed or not quiet:
        ui.console.print("Installed." if installed else "Nothing is missing. `samebits doctor` describes the tools.")
    return Reply({"installed": installed})


def _install(ui: Ui, names: list[str], plan: Plan, as_user: list[list[str]], yes: bool) -> None:
    sudo = [] if os.geteuid() == 0 or sys.platform == "darwin" else ["sudo"]
    missing = f"Missing: {', '.join(names)}."
    steps = "".join(f"\n  {step}" for step in [*_steps(plan, sudo), *map(shlex.join, as_user)])
    if plan.needs and not plan.automatic:
        raise Unavailable(f"{missing} " + (f"Run:{steps}" if steps else "Install them from your system's packages."))
    if plan.commands and sudo and not shutil.which("sudo"):
        steps = "".join(f"\n  {shlex.join(step)}" for step in plan.commands)
        raise Unavailable(f"{missing} There is no sudo here. Run these as root, and then `samebits setup`:{steps}")

    ui.console.print(f"{missing} This will:{steps}", soft_wrap=True)
    if not yes and not sys.stdin.isatty():
        raise Unavailable("nothing was installed, as there is no terminal to ask at: run `samebits setup --yes`")
    if not yes and not click.confirm("Go ahead?", default=True, err=True):
        raise Unavailable("nothing was installed")
    refused = install_packages(plan.packages, sudo) if plan.packages else []
    for step in as_user:
        run_shown(step)
    if plan.unpacks_qbe or QBE.packages["debian"] in refused:
        if not has_debian_keyring():
            install_packages(["debian-archive-keyring"], sudo)
        unpack_qbe(tools_folder())


def _steps(plan: Plan, sudo: list[str]) -> list[str]:
    steps = [shlex.join([*sudo, *step]) for step in plan.commands]
    if plan.unpacks_qbe or (plan.automatic and QBE in plan.needs):
        condition = "" if plan.unpacks_qbe else "if apt has no qbe, "
        keyring = "" if has_debian_keyring() else "install debian-archive-keyring and "
        unpacking = f"unpack Debian 13's qbe package into {tools_folder()}, leaving apt's sources as they are"
        steps.append(f"{condition}{keyring}{unpacking}")
    return steps
