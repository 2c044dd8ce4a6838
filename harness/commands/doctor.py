"""`samebits doctor`"""

from __future__ import annotations

import shutil
from typing import Any

from rich.table import Table

from ...compiler.options import Tools
from ..errors import BadInput, Unavailable
from ..judge import Judge
from ..judge.availability import remedy_for
from ..judge.examining import examine
from ..replies import Exit, Reply
from ..setup.versions import host_versions
from ..targets import Target, TargetSettings, make_targets
from ..targets.backends import adapters
from ..targets.postc import PostcTarget
from ..targets.registry import listed_names
from ..targets.usage import chosen_targets
from ..workers.process import WorkerDied
from .common import Ui, subcommand, target_options
from .output.tables import plain_table


@subcommand(example="samebits doctor --json")
@target_options
def command(ui: Ui, names: tuple[str, ...], settings: TargetSettings) -> Reply:
    """Show the tools, their versions, the Vulkan devices, and which known faults of the tools are present.

    Without --targets, it also lists the other targets, and what each lacks here. Those do not count for the status.
    """
    report: dict[str, Any] = {"host": host_versions(), "tools": _tools(settings.tools), "device": None}
    report |= {"targets": {}, "workarounds": []}
    targets = chosen_targets(names, settings)
    with Judge() as judge:
        others = [] if names else [name for name in listed_names(settings) if all(name != t.name for t in targets)]
        report["other_targets"] = {name: _other(judge, name, settings) for name in others}
        for target in targets:
            remedy, device = remedy_for(judge, target), None
            if not remedy and isinstance(target, PostcTarget):
                found = examine(judge, target)
                remedy, device = found.problem, found.device
                report["device"] = report["device"] or device
                report["workarounds"] += found.faults
            report["targets"][target.name] = {"available": remedy is None, "remedy": remedy, "math": target.math}
            report["targets"][target.name]["versions"] = {} if remedy else _versions(judge, target)
            report["targets"][target.name] |= {"device": device} if device else {}
    for table in _tables(report):
        ui.console.print(table)
    is_ready = all(target["available"] for target in report["targets"].values())
    return Reply(report, Exit.OK if is_ready else Exit.UNAVAILABLE)


def _other(judge: Judge, name: str, settings: TargetSettings) -> dict[str, Any]:
    try:
        (target,) = make_targets([name], settings)
        remedy, math = remedy_for(judge, target), target.math
    except (BadInput, Unavailable) as error:
        remedy, math = str(error), ""
    return {"available": remedy is None, "remedy": remedy, "math": math}


def _versions(judge: Judge, target: Target) -> dict[str, str]:
    try:
        return judge.call(target.versions, worker=target.worker)
    except WorkerDied:
        return {}


def _tools(tools: Tools) -> dict[str, dict[str, Any]]:
    report = {}
    for name, (command, version_of) in (item for adapter in adapters() for item in adapter.tools(tools).items()):
        path = shutil.which(command[0])
        report[name] = {"path": path, "command": list(command), "version": path and version_of(command)}
    return report


def _tables(report: dict[str, Any]) -> list[Table]:
    tools = [[name, tool["path"] or "not found", tool["version"] or ""] for name, tool in report["tools"].items()]
    tools += [[name, "", version] for name, version in report["host"].items()]
    targets = [
        [name, target["math"], target["remedy"] or "ready", "; ".join(_besides(target["versions"], tools))]
        for name, target in report["targets"].items()
    ]
    others = [
        [name, target["math"], target["remedy"] or "installed"] for name, target in report["other_targets"].items()
    ]
    devices = [row for name, target in report["targets"].items() for row in _device_rows(name, target.get("device"))]
    states = {
        (False, True): "absent",
        (True, True): "present, worked round",
        (True, False): "present, NOT worked round",
    }
    faults = [
        [item["target"], item["name"], states[item["present"], item["works"]], item["fault"]]
        for item in report["workarounds"]
    ]
    tables = [
        (["Tool", "Where", "Version"], tools),
        (["Target", "Math", "State", "With"], targets),
        (["Vulkan device", "Kind", "Driver", "Chosen by", "Emulates"], devices),
        (["Other target", "Math", "State"], others),
        (["Target", "Workaround", "Fault", "What goes wrong"], faults),
    ]
    return [plain_table(headings, rows) for headings, rows in tables if rows]


def _device_rows(target: str, chosen: dict[str, Any] | None) -> list[list[str]]:
    """A row for the target's device, and one for each other that `--device` could give it."""
    if not chosen:
        return []
    others = [each for each in chosen["devices"] if each["index"] != chosen["index"]]
    return [
        [chosen["name"], chosen["kind"], chosen["driver"], target, ", ".join(chosen["emulated"])],
        *([each["name"], each["kind"], each["driver"], f"{target} --device {each['index']}", ""] for each in others),
    ]


def _besides(versions: dict[str, str], tools: list[list[str]]) -> list[str]:
    """The versions that the table of tools does not show."""
    shown = {row[2] for row in tools}
    return [f"{name}: {version}" for name, version in versions.items() if version not in shown and name != "device"]
