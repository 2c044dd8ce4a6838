"""Opens the folder of results, and makes and stores a run's summary, which is also its command's JSON."""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..reports.findings import Finding, folder_of
from ..reports.news import read_history
from ..reports.store import FILE_NAME, Run, Store, open_store, read_store
from .errors import BadInput
from .replies import Reply
from .triage.known import KnownFault, Review, State


def prepare_out(out: Path) -> None:
    """Checks that results can be kept in `out`, so that this does not fail only at the first finding."""
    require_writable(out)
    if (out / FILE_NAME).exists():
        open_store(out).close()


def require_writable(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise BadInput(f"cannot write to the folder {out}: {error.strerror}") from None


def record_end(store: Store, run: Run, reply: Reply, is_finished: bool = True) -> None:
    """Stores the reply as the run's summary, with only the ids of the findings, which have their own tables."""
    data = {name: value for name, value in reply.data.items() if name != "findings"} | {"status": int(reply.status)}
    data["finding_ids"] = [finding["id"] for finding in reply.data["findings"]]
    (store.finish_run if is_finished else store.update_run)(run, data)


def finding_json(finding: Finding, folder: Path) -> dict[str, Any]:
    names = ("id", "target", "kind", "cause", "hits", "targets", "culprit", "flaky", "reduced", "statements")
    names += ("language", "ulps", "documented", "line")
    return {name: getattr(finding, name) for name in names} | {"folder": os.fspath(folder)}


def findings_json(store: Store, findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """Returns the records of findings that are in the store, with their states."""
    assert store.out is not None
    states = {entry.finding.id: entry.state.value for entry in store.findings()}
    return [finding_json(each, folder_of(store.out, each.id)) | {"state": states[each.id]} for each in findings]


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


def build_report(out: Path) -> dict[str, Any]:
    """Writes the dashboard, and returns its `index`, the number of `pages` and the `warnings`."""
    from ..reports.dashboard.folder import write_site
    from ..reports.dashboard.site import site_files

    folder = out / "report"
    option = "" if out == Path(".samebits") else f" --out {shlex.quote(os.fspath(out))}"
    with read_store(out) as store:
        history = read_history(store)
        try:
            pages = write_site(folder, site_files(store, history, option))
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise BadInput(f"cannot write to {folder}: {error.strerror or error}") from None
    return {"index": os.fspath(folder / "index.html"), "pages": pages, "warnings": history.warnings}
