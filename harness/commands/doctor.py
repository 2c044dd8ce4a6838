"""`samebits doctor`"""

from __future__ import annotations

import shutil
from typing import Any

from rich.table import Table

from ...compiler.backends.protocol import Probe
from ...compiler.driver import active_workarounds
from ...compiler.errors import CompileError
from ...compiler.options import ALL, Tools
from ..errors import BadInput, Unavailable
from ..judge import Judge
from ..judge.availability import remedy_for
from ..replies import Exit, Reply
from ..setup.versions import host_versions
from ..targets import Target, TargetSettings, make_targets
from ..targets.backends import adapters
from ..targets.postc import PostcTarget, redactor_of
from ..targets.probes import TRIVIAL, run_probe
from ..targets.registry import listed_names
from ..targets.usage import chosen_targets
from ..workers.process import WorkerDied
from .common import Ui, subcommand, target_options
from .output.tables import plain_table


@subcommand(example="samebits doctor --json")
@target_options
def command(ui: Ui, names: tuple[str, ...], settings: TargetSettings) -> Reply:
    """Show the tools, their versions, the Vulkan device, and which known faults of the tools are present.

    Without --targets, it also lists the other targets, and what each lacks here. Those do not count for the status.
    """
    report: dict[str, Any] = {"host": host_versions(), "tools": _tools(settings.tools), "device": None}
    report |= {"targets": {}, "workarounds": []}
    targets = chosen_targets(names, settings)
    with Judge() as judge:
        others = [] if names else [name for name in listed_names(settings) if all(name != t.name for t in targets)]
        report["other_targets"] = {name: _other(judge, name, settings) for name in others}
        for target in targets:
            remedy = remedy_for(judge, target)
            if not remedy and isinstance(target, PostcTarget):
                remedy = _examine_backend(judge, target, report)
            report["targets"][target.name] = {"available": remedy is None, "remedy": remedy, "math": target.math}
            report["targets"][target.name]["versions"] = {} if remedy else _versions(judge, target)
    for table in _tables(report):
        ui.console.print(table)
    is_ready = all(target["available"] for target in report["targets"].values())
    return Reply(report, Exit.OK if is_ready else Exit.UNAVAILABLE)


def _examine_backend(judge: Judge, target: PostcTarget, report: dict[str, Any]) -> str | None:
    """Adds the backend's device and its tools' faults to `report`. Returns why it cannot be used, or None."""
    if problem := _problem_with(TRIVIAL, judge, target):
        return f"it cannot add 1 to a number: {problem}"
    if device := judge.call(target.adapter.device_report, target.options, worker=target.worker):
        report["device"] = device
        if device["unusable"]:
            return f"its device adds, multiplies or compares {' and '.join(device['unusable'])} wrongly"
    report["workarounds"] += _faults(judge, target)
    return None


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


def _problem_with(probe: Probe, judge: Judge, target: PostcTarget) -> str | None:
    try:
        return judge.call(run_probe, probe, target.options, worker=target.worker, seconds=20)
    except WorkerDied as death:
        return redactor_of(target).text(f"its process {death}")
    except (RuntimeError, OSError) as error:
        return redactor_of(target).text(str(error))


def _faults(judge: Judge, target: PostcTarget) -> list[dict[str, Any]]:
    # All the workarounds go off together, since one may happen to hide another's fault.
    exposed = target.with_options(workarounds_off=frozenset([ALL]))
    guarded = target.with_options(workarounds_off=frozenset())
    faults = []
    for item in active_workarounds(guarded.options):
        try:
            present = _problem_with(item.probe, judge, exposed) is not None
        except CompileError:
            continue  # The device lacks a type that the fault needs.
        works = not present or _problem_with(item.probe, judge, guarded) is None
        faults.append(
            {"target": target.name, "name": item.name, "fault": item.fault, "present": present, "works": works}
        )
    return faults


def _tables(report: dict[str, Any]) -> list[Table]:
    tools = [[name, tool["path"] or "not found", tool["version"] or ""] for name, tool in report["tools"].items()]
    if device := report["device"]:
        tools.append(["Vulkan device", device["name"], device["driver"]])
    tools += [[name, "", version] for name, version in report["host"].items()]
    targets = [
        [name, target["math"], target["remedy"] or "ready", "; ".join(_besides(target["versions"], tools))]
        for name, target in report["targets"].items()
    ]
    others = [
        [name, target["math"], target["remedy"] or "installed"] for name, target in report["other_targets"].items()
    ]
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
        (["Other target", "Math", "State"], others),
        (["Target", "Workaround", "Fault", "What goes wrong"], faults),
    ]
    return [plain_table(headings, rows) for headings, rows in tables if rows]


def _besides(versions: dict[str, str], tools: list[list[str]]) -> list[str]:
    """The versions that the table of tools does not show."""
    shown = {row[2] for row in tools}
    return [f"{name}: {version}" for name, version in versions.items() if version not in shown and name != "device"]
