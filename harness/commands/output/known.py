"""How known faults stand, for people and as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rich.console import Console

from ...triage.known.records import KnownFault, reason_of
from ...triage.known.standings import Review, State
from .tables import plain_table


def fault_json(fault: KnownFault) -> dict[str, Any]:
    texts = {name: getattr(fault, name) for name in ("id", "kind", "cause", "reason")}
    lists = {"targets": list(fault.targets), "checks": list(fault.checks)}
    return texts | lists | {"target": fault.targets[0], "link": fault.link or None}


def known_json(checked: Review, hits: Mapping[str, int]) -> dict[str, Any]:
    records = [
        fault_json(each.fault) | {"state": each.state.value, "detail": each.detail, "hits": hits.get(each.fault.id, 0)}
        for each in checked.standings
    ]
    return {
        "known": [record for record in records if record["state"] != State.FIXED],
        "fixed": [record for record in records if record["state"] == State.FIXED],
    }


def show_known(console: Console, checked: Review, hits: Mapping[str, int] | None = None) -> None:
    rows = [
        [
            each.fault.id,
            ", ".join(each.fault.targets),
            each.state.value if each.state is State.PRESENT and hits is not None else f"{each.state}: {each.detail}",
            *([] if hits is None else [hits.get(each.fault.id, 0)]),
            reason_of(each.fault),
        ]
        for each in checked.standings
        if each.state is not State.FIXED
    ]
    if rows:
        console.print(plain_table(["Known fault", "Target", "State", *["Hits"] * (hits is not None), "Reason"], rows))
    for each in checked.standings:
        if each.state is State.FIXED:
            message = f"The known fault {each.fault.id} is fixed: {each.detail}. It was: {reason_of(each.fault)}"
            console.print(message, style="green", soft_wrap=True)
    if checked.fixed and hits is not None:
        console.print("`samebits known prune` takes fixed faults off the list.")
