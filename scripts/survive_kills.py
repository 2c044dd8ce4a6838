"""Checks that `kill -9` and the loss of a Dask worker cost a campaign nothing, and leave nothing behind.

One campaign, on a QBE with mutants, is run unbroken; then killed at random moments and resumed; then on a
scheduler and two workers on loopback, one of which is killed. All must give the same counts and findings.

    python scripts/survive_kills.py [--kills 20] [--kernels 160] [--seed 1] [--only kills|dask]
"""

# Pyright cannot follow the mapping of our folders into the `samebits` namespace.
# pyright: reportMissingImports=false

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil
from samebits.compiler.options import Tools
from samebits.reports.findings import read_finding
from samebits.reports.store import read_store

FAULTS = "s/ udiv / div /; s/ sar / shr /; s/ cltd / cled /; s/ swtof / uwtof /"
COMPARED = ("kernels", "comparisons", "targets", "oracles", "inputs", "coverage", "unexamined", "ending")
PATIENCE_SECONDS = 1800
# On a Dask worker, PIDS names the file that lists the worker's nanny and the worker itself.
WRAPPER = """#!/bin/sh
if [ -n "$PIDS" ] && echo >>{root}/calls && [ "$(wc -l <{root}/calls)" -ge {fatal_call} ]; then
    mkdir {root}/struck 2>/dev/null && kill -9 $(cat "$PIDS")
fi
for file; do case "$file" in *.ssa) sed -i {faults} "$file" ;; esac; done
exec {qbe} "$@"
"""


class KillTest:
    """Each process has a working folder and a temporary folder of its own under `root`."""

    def __init__(self, root: Path, kernels: int, seed: int, faults: str = FAULTS, jobs: int = 2) -> None:
        self.root, self.kernels, self.chance = root, kernels, random.Random(seed)
        self.arguments = ["--targets", "qbe", "--seed", str(seed), "--kernels", str(kernels), "--jobs", str(jobs)]
        self.qbe = root / "qbe"
        words = {"root": str(root), "faults": faults, "fatal_call": str(1 + kernels // 16)}
        real = shlex.join(Tools.from_environment().qbe)
        self.qbe.write_text(WRAPPER.format(qbe=real, **{name: shlex.quote(word) for name, word in words.items()}))
        self.qbe.chmod(0o755)

    def unbroken(self) -> dict[str, Any]:
        return self._results("unbroken", self._fuzz("unbroken"))

    def killed(self, kills: int) -> dict[str, Any]:
        """The moments are spread over the campaign: after a random number of kernels, and a random time more."""
        for kernels in sorted(self.chance.randrange(-self.kernels // 4, self.kernels * 3 // 4) for _ in range(kills)):
            self.kill_once("killed", kernels, self.chance.uniform(0, 5))
        return self._results("killed", self._fuzz("killed", "--resume"))

    def kill_once(self, name: str, kernels: int, cpu_seconds: float) -> None:
        process = self._fuzz(name, "--resume")
        try:
            self._await_kernels(name, process, kernels)
            limit = _cpu_seconds(process.pid) + cpu_seconds
            wait_for(lambda: process.poll() is not None or _cpu_seconds(process.pid) >= limit, "the moment")
            was_running = process.poll() is None
        finally:
            process.kill()
            process.wait()
        shown = set(re.findall(r"findings/(\w+)/report\.md", self._log(name)))
        with read_store(self.root / name / ".samebits") as store:
            stored = {entry.finding.id for entry in store.findings()}
        require(shown <= stored, f"findings that were shown are lost: {shown - stored}")
        when = f"at {self._kernels_stored(name)} kernels" if was_running else "too late"
        print(f"Killed {when}; findings shown: {len(shown)}, stored: {len(stored)}", flush=True)

    def on_dask(self) -> dict[str, Any]:
        """Only the workers have the faulty QBE. One call of it kills its own worker, which so has a job in hand."""
        with self._cluster() as address:
            arguments = (*self.arguments, "--json", "--resume", "--scheduler", address)
            results = self._results("dask", self._start("dask", "samebits.harness.cli", "fuzz", *arguments))
            require((self.root / "struck").exists(), "it ended before a worker was killed")
            wait_for(lambda: not self._processes("supervisor"), "the workers' judges to end", 60)
            require("Remove worker" in self._log("scheduler"), "the scheduler did not lose a worker")
        return results

    def require_clean(self) -> None:
        wait_for(lambda: not self._processes(""), "every process to end", 60)
        left = [
            *self.root.glob("*/tmp/*"),
            *self.root.glob("*/.samebits/**/.*"),
            *self.root.glob("*/.samebits/*journal"),
        ]
        require(not left, f"files were left behind: {left}")

    def _start(self, name: str, module: str, *arguments: str, **variables: str) -> subprocess.Popen[bytes]:
        folder = self.root / name
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
        environment = (
            os.environ | {"TMPDIR": str(folder / "tmp"), "SURVIVE_KILLS": str(self.root), "PIDS": ""} | variables
        )
        with (folder / "reply").open("w") as reply, (folder / "log").open("a") as log:
            command = [sys.executable, "-m", module, *arguments]
            return subprocess.Popen(command, cwd=folder, env=environment, stdout=reply, stderr=log)

    def _fuzz(self, name: str, *more: str) -> subprocess.Popen[bytes]:
        return self._start(name, "samebits.harness.cli", "fuzz", *self.arguments, "--json", *more, QBE=str(self.qbe))

    @contextlib.contextmanager
    def _cluster(self) -> Iterator[str]:
        contact, started = self.root / "scheduler/contact.json", []
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

        def dask(name: str, *arguments: str, **variables: str) -> None:
            variables["DASK_TEMPORARY_DIRECTORY"] = str(self.root / name)
            started.append(self._start(name, "dask", *arguments, *local, **variables))

        try:
            dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(contact))
            wait_for(lambda: contact.exists() and contact.read_text().endswith("}"), "the scheduler")
            address = json.loads(contact.read_text())["address"]
            lists = [self.root / name / "pids" for name in ("worker-1", "worker-2")]
            for path in lists:
                dask(path.parent.name, "worker", address, "--nthreads", "1", QBE=str(self.qbe), PIDS=str(path))
            wait_for(lambda: self._log("scheduler").count("Register worker") >= 2, "two workers")
            for path, nanny in zip(lists, started[1:], strict=True):
                path.write_text(" ".join(str(each.pid) for each in [nanny, *psutil.Process(nanny.pid).children()]))
            yield address
        finally:
            for process in reversed(started):
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(60)
                process.kill()

    def _log(self, name: str) -> str:
        return (self.root / name / "log").read_text(errors="replace")

    def _kernels_stored(self, name: str) -> int:
        with read_store(self.root / name / ".samebits") as store:
            return sum(run.summary.get("kernels", 0) for run in store.runs())

    def _await_kernels(self, name: str, process: subprocess.Popen[bytes], kernels: int) -> None:
        wait_for(lambda: process.poll() is not None or self._kernels_stored(name) >= kernels, f"{kernels} kernels")

    def _results(self, name: str, process: subprocess.Popen[bytes]) -> dict[str, Any]:
        try:
            status = process.wait(PATIENCE_SECONDS)
        finally:
            process.kill()
        log = self._log(name)
        require(status == 1 and "Traceback" not in log, f"{name} ended with status {status}:\n{log[-3000:]}")
        reply = json.loads((self.root / name / "reply").read_text())
        with read_store(out := self.root / name / ".samebits") as store:
            stored = {entry.finding.id: (entry.finding.hits, entry.finding.source) for entry in store.findings()}
            runs = len(store.runs())
        folders = {each.id: (each.hits, each.source) for each in map(read_finding, (out / "findings").iterdir())}
        return {key: reply[key] for key in (*COMPARED, "findings")} | {
            "stored": stored,
            "folders": folders,
            "runs": runs,
        }

    def _processes(self, word: str) -> list[psutil.Process]:
        """Those of this trial, orphans too, with the word in their command line."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("SURVIVE_KILLS") == str(self.root) and word in " ".join(process.cmdline()):
                    found.append(process)
        return found


def _cpu_seconds(pid: int) -> float:
    """Of a process and all below it. Unlike the clock, it says how far they have got on a busy machine too."""
    total = 0.0
    with contextlib.suppress(psutil.Error):
        for each in [(process := psutil.Process(pid)), *process.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += sum(each.cpu_times()[:4])
    return total


def wait_for(probe: Callable[[], Any], what: str, seconds: float = PATIENCE_SECONDS) -> Any:
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        require(time.monotonic() < deadline, f"waited in vain for {what}")
        time.sleep(0.3)
    return answer


def require(holds: bool, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("kills", 20), ("kernels", 160), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--only", choices=("kills", "dask"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        trial = KillTest(Path(root), options.kernels, options.seed)
        expected = trial.unbroken()
        hits = [finding["hits"] for finding in expected["findings"]]
        print(f"Unbroken: {expected['kernels']} kernels, and {len(hits)} findings with hits {hits}", flush=True)
        for name, way in (("kills", lambda: trial.killed(options.kills)), ("dask", trial.on_dask)):
            if options.only in (None, name):
                got = way()
                differing = {key: (value, got[key]) for key, value in expected.items() if got[key] != value}
                require(not differing, f"{name}: unbroken against broken: {differing}")
                trial.require_clean()
                print(f"{name}: the same results, and no process or temporary file is left", flush=True)


if __name__ == "__main__":
    main()
