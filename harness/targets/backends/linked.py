"""What is common to the backends whose code a C compiler links."""

from __future__ import annotations

import os
import shlex
import shutil
from dataclasses import replace

from ....compiler.options import Options, Tools
from ...setup.versions import tool_version
from ..hosting.library import is_hosted
from ..toolchains import problem_with_programs
from .adapter import Adapter, Rebuild


class LinkedAdapter(Adapter):
    def versions(self, options: Options) -> dict[str, str]:
        commands = {"cc": options.tools.cc, "emulator": options.tools.emulator}
        versions = {name: tool_version(command) for name, command in commands.items() if command}
        return versions | ({"flags": shlex.join(options.cflags)} if options.cflags else {})

    def remedy(self, target: str, options: Options) -> str | None:
        tools = options.tools
        commands = [*(getattr(tools, name.lower()) for name in sorted(tools.pinned)), tools.emulator]
        absent = [command[0] for command in commands if command and not shutil.which(command[0])]
        if own := [program for program in absent if os.sep in program]:
            return f"{own[0]} does not exist, or cannot be run"
        remedy = f"run `samebits setup --targets {shlex.quote(target)}`"
        if absent:
            return f"{' and '.join(absent)} {'was' if len(absent) == 1 else 'were'} not found: {remedy}"
        if is_hosted(options) and shutil.which(tools.cc[0]) and (problem := problem_with_programs(options)):
            return f"its tools fail on a trial program: {remedy}\n{problem}"
        return None


def system_tools(tools: Tools) -> Tools:
    """Returns the tools with the system's qbe and cc. A cross compiler stays, as only it links its code."""
    system = Tools.from_environment({"PATH": os.pathsep.join(os.get_exec_path())})
    return replace(tools, cc=tools.cc if tools.emulator else system.cc, qbe=system.qbe)


def rebuild(name: str, options: Options, tools: Tools, cflags: tuple[str, ...] = (), lax: bool = False) -> Rebuild:
    """Returns the Rebuild that has these tools and flags in place of those in `options`."""
    old, new = ([os.path.realpath(word) for word in (*each.cc, *each.qbe)] for each in (options.tools, tools))
    return Rebuild(name, replace(options, tools=tools, cflags=cflags), old != new, lax)
