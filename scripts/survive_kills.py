"""Checks that `kill -9` and the loss of a Dask worker cost a campaign nothing, and leave nothing behind.

One campaign, on a QBE with mutants, is run unbroken; then killed at random moments and resumed; then on a
scheduler and two workers on loopback, one of which is killed. All must give the same counts and findings.
"""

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

import click
import psutil
from samebits.compiler.options import Tools
from samebits.reports.findings import read_finding
from samebits.reports.store import read_store
from samebits.reports.system import cpu_seconds

FAULTS = "s/ udiv / div /; s/ sar / shr /; s/ cltd / cled /; s/ swtof / uwtof /"
COMPARED = ("kernels", "comparisons", "targets", "oracles", "inputs", "coverage", "unexamined", "ending", "findings")
PATIENCE_SECONDS = 1800
# On a Dask worker, PIDS names the file that lists the worker's nanny and the worker itself.
WRAPPER = """#!/bin/sh
if [ -n "$PIDS" ] && echo >>{root}/calls && [ "$(wc -l <{root}/calls)" -ge {fatal_call} ]; then
    mkdir {root}/killed-a-worker 2>/dev/null && kill -9 $(cat "$PIDS")
fi
for file; do case "$file" in *.ssa) sed -i {faults} "$file" ;; esac; done
exec {qbe} "$@"
"""


class KillTest:
    """One campaign, run in several ways. Each process has a working folder and a temporary one under `root`."""

    def __init__(self, root: Path, kernels: int, seed: int, faults: str = FAULTS, jobs: int = 2) -> None:
        self.root, self.kernels, self.random = root, kernels, random.Random(seed)
        self.arguments = ["--targets", "qbe", "--seed", str(seed), "--kernels", str(kernels), "--jobs", str(jobs)]
        self.qbe = root / "qbe"
        words = {"root": str(root), "faults": faults, "fatal_call": str(1 + kernels // 16)}
        real = shlex.join(Tools.from_environment().qbe)
        self.qbe.write_text(WRAPPER.format(qbe=real, **{name: shlex.quote(word) for name, word in words.items()}))
        self.qbe.chmod(0o755)

    def unbroken(self) -> dict[str, Any]:
        return self._results("unbroken", self._fuzz("unbroken"))

    def killed(self, kills: int) -> dict[str, Any]:
        """Returns the results after `kills` kills, each after a random number of kernels and a random time more."""
        for kernels in sorted(self.random.randrange(-self.kernels // 4, self.kernels * 3 // 4) for _ in range(kills)):
            self.kill_once("killed", kernels, self.random.uniform(0, 5))
        return self._results("killed", self._fuzz("killed", "--resume"))

    def kill_once(self, name: str, kernels: int, delay: float) -> None:
        """Kills the campaign `delay` seconds after it has stored `kernels`: CPU seconds, to suit a busy machine."""
        process = self._fuzz(name, "--resume")
        try:
            wait_for(lambda: process.poll() is not None or self._kernels_stored(name) >= kernels, f"{kernels} kernels")
            limit = cpu_seconds(process.pid) + delay
            wait_for(lambda: process.poll() is not None or cpu_seconds(process.pid) >= limit, "the moment")
            was_running = process.poll() is None
        finally:
            process.kill()
            process.wait()
        shown = set(re.findall(r"findings/(\w+)/report\.md", self._log(name)))
        with read_store(self.root / name / ".samebits") as store:
            stored = {entry.finding.id for entry in store.findings()}
        assert shown <= stored, f"findings that were shown are lost: {shown - stored}"
        when = f"at {self._kernels_stored(name)} kernels" if was_running else "too late"
        print(f"Killed {when}; findings shown: {len(shown)}, stored: {len(stored)}", flush=True)

    def on_dask(self) -> dict[str, Any]:
        """Returns the results on a cluster. One call of QBE kills its own worker, which so dies with a job in hand."""
        with self._cluster() as address:
            arguments = (*self.arguments, "--json", "--resume", "--scheduler", address)
            results = self._results("dask", self._start("dask", "samebits.harness.cli", "fuzz", *arguments))
            assert (self.root / "killed-a-worker").exists(), "it ended before a worker was killed"
            wait_for(lambda: not self._has_workers(), "the workers' judges to end", 60)
            assert "Remove worker" in self._log("scheduler"), "the scheduler did not lose a worker"
        return results

    def require_clean(self) -> None:
        wait_for(lambda: not self._processes(""), "every process to end", 60)
        left = [
            *self.root.glob("*/tmp/*"),
            *self.root.glob("*/.samebits/**/.*"),
            *self.root.glob("*/.samebits/*journal"),
        ]
        assert not left, f"files were left behind: {left}"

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

    def _results(self, name: str, process: subprocess.Popen[bytes]) -> dict[str, Any]:
        try:
            status = process.wait(PATIENCE_SECONDS)
        finally:
            process.kill()
        log = self._log(name)
        assert status == 1 and "Traceback" not in log, f"{name} ended with status {status}:\n{log[-3000:]}"
        reply = json.loads((self.root / name / "reply").read_text())
        with read_store(out := self.root / name / ".samebits") as store:
            stored = {entry.finding.id: (entry.finding.hits, entry.finding.source) for entry in store.findings()}
            runs = len(store.runs())
        folders = {each.id: (each.hits, each.source) for each in map(read_finding, (out / "findings").iterdir())}
        return {key: reply[key] for key in COMPARED} | {"stored": stored, "folders": folders, "runs": runs}

    def _has_workers(self) -> bool:
        """Whether a fork server has a child. The server itself lasts as long as its Dask worker."""
        servers = self._processes("workers.server")
        with contextlib.suppress(psutil.Error):
            return any(each.parent() in servers for each in servers)
        return True

    def _processes(self, word: str) -> list[psutil.Process]:
        """Returns this test's processes, orphans too, that have the word in their command line."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("SURVIVE_KILLS") == str(self.root) and word in " ".join(process.cmdline()):
                    found.append(process)
        return found


def wait_for(probe: Callable[[], Any], what: str, seconds: float = PATIENCE_SECONDS) -> Any:
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.3)
    return answer


@click.command(help=__doc__)
@click.option("--kills", default=20)
@click.option("--kernels", default=160)
@click.option("--seed", default=1)
@click.option("--only", type=click.Choice(["kills", "dask"]))
def main(kills: int, kernels: int, seed: int, only: str | None) -> None:
    with tempfile.TemporaryDirectory() as root:
        test = KillTest(Path(root), kernels, seed)
        expected = test.unbroken()
        hits = [finding["hits"] for finding in expected["findings"]]
        print(f"Unbroken: {expected['kernels']} kernels, and {len(hits)} findings with hits {hits}", flush=True)
        for name, way in (("kills", lambda: test.killed(kills)), ("dask", test.on_dask)):
            if only in (None, name):
                got = way()
                differing = {key: (value, got[key]) for key, value in expected.items() if got[key] != value}
                assert not differing, f"{name}: unbroken against broken: {differing}"
                test.require_clean()
                print(f"{name}: the same results, and no process or temporary file is left", flush=True)


if __name__ == "__main__":
    main()
