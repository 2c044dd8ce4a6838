"""The campaign's side of Atheris. libFuzzer takes over its process and never returns, so it runs in a child."""

from __future__ import annotations

import atexit
import os
import platform
import select
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ...reports.findings import Language
from ..errors import Unavailable

# Operations in a kernel, at most: under instrumentation the compiler is several times slower.
LARGEST = 120
# Each run starts by compiling the whole corpus under instrumentation, so its size is bounded.
_MOST_KEPT = 400
_SECONDS_FOR_ONE = 300
_RESTARTS = 3


class EngineUnavailable(Unavailable):
    """An engine cannot run here. The message holds the remedy."""


def require_atheris() -> None:
    if find_spec("atheris") is None:
        raise EngineUnavailable(atheris_remedy(sys.platform, platform.machine(), sys.version_info[:2]))


def atheris_remedy(system: str, machine: str, python: tuple[int, int]) -> str:
    """Says how to get Atheris on this platform. The test must match the markers of the `atheris` extra."""
    if (system, machine) == ("linux", "x86_64") and python < (3, 15):
        return "Atheris is not installed. Install it with: pip install 'samebits[atheris]'"
    return (
        f"Atheris has no build for Python {python[0]}.{python[1]} on {system} {machine}. Use --engine random or "
        "--engine hypothesis, or build it from source, which needs Clang with libFuzzer: pip install atheris"
    )


def instrumented() -> AbstractContextManager[object]:
    """Returns a context in which our modules, when first imported, are instrumented for coverage."""
    from atheris.import_hook import instrument_imports

    return instrument_imports(include=[__name__.partition(".")[0]])


def prepare_corpus(corpus: Path) -> Path:
    """Makes the folder, and drops the oldest inputs past the bound. libFuzzer finds again what only they reached."""
    corpus.mkdir(parents=True, exist_ok=True)
    for old in sorted(corpus.iterdir(), key=lambda path: path.stat().st_mtime)[:-_MOST_KEPT]:
        old.unlink(missing_ok=True)
    return corpus


class _Child:
    """Tries one mutant for each byte that it is sent, answers with that mutant, and ends when its input does."""

    def __init__(self, corpus: Path, seed: int, language: Language) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the child)
        command = [sys.executable, "-P", "-m", f"{__package__}.guided", str(corpus), str(seed), language]
        pipe = subprocess.PIPE
        # In a session of its own, Ctrl-C reaches only the campaign.
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log, start_new_session=True)

    def mutant(self) -> bytes | None:
        """Returns the next input that libFuzzer tries, or None if the child has died or hung."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            os.write(requests.fileno(), b".")
        except BrokenPipeError:
            return None
        line = answers.readline() if select.select([answers], [], [], _SECONDS_FOR_ONE)[0] else b""
        return bytes.fromhex(line.decode()) if line.endswith(b"\n") else None

    def stop(self) -> str:
        """Kills the child, and returns the end of what it printed."""
        with self._process, self._log:
            self._process.kill()
            self._log.seek(0)
            return self._log.read()[-2000:].decode(errors="replace")


@cache
def _running(corpus: Path) -> list[_Child]:
    """Returns the list that holds this process's child, if any. It outlasts a batch, as coverage is slow to build."""
    children: list[_Child] = []
    atexit.register(lambda: [child.stop() for child in children])
    return children


def mutants(corpus: Path, seed: int, count: int, language: Language = Language.POST) -> list[bytes]:
    """The next inputs that libFuzzer tries. One that kills it was given out first, so the campaign judges it too."""
    running, failures = _running(corpus), 0
    found: list[bytes] = []
    while len(found) < count:
        if not running:
            require_atheris()
            running.append(_Child(corpus, seed + len(found) + failures, language))
        if (data := running[0].mutant()) is not None:
            found.append(data)
            failures = 0
            continue
        printed, failures = running.pop().stop(), failures + 1
        if failures == _RESTARTS:
            raise EngineUnavailable(f"Atheris stopped {failures} times running without trying an input:\n{printed}")
    return found
