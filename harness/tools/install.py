"""Carries out a plan of installation."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..errors import Unavailable

_SUITE_WITH_QBE = "trixie"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_DEFAULT_MIRROR = "http://deb.debian.org/debian/"


def run_as_root(command: Sequence[str], sudo: Sequence[str]) -> None:
    run_shown([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *command])


def run_shown(command: Sequence[str]) -> None:
    _run(command, shown=True)


def unpack_qbe(folder: Path) -> Path:
    """Takes qbe from Debian 13's signed archive, with a private state for apt, so that the system's is untouched."""
    with tempfile.TemporaryDirectory(prefix="samebits-apt-") as temporary:
        work = Path(temporary)
        # Root's apt downloads as a user of its own, who must be able to get in.
        work.chmod(0o755)
        for name in ("lists/partial", "cache/archives/partial"):
            (work / name).mkdir(parents=True)
        source = f"deb [signed-by={_KEYRING} target=Packages] {_mirror()} {_SUITE_WITH_QBE} main\n"
        (work / "sources.list").write_text(source)
        (work / "apt.conf").write_text("#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n")
        settings = {
            "Dir::Etc::SourceList": work / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": work / "lists",
            "Dir::Cache": work / "cache",
        }
        apt = ["apt-get", "-c", str(work / "apt.conf"), *(f"-o{name}={value}" for name, value in settings.items())]
        _run([*apt, "update", "--error-on=any"], cwd=work)
        _run([*apt, "download", "qbe"], cwd=work)
        package = str(next(work.glob("qbe_*.deb")))
        _run(["dpkg-deb", "--extract", package, str(work / "unpacked")])
        version = _run(["dpkg-deb", "--field", package, "Version"])

        folder.mkdir(parents=True, exist_ok=True)
        arriving = shutil.copy2(work / "unpacked/usr/bin/qbe", folder / f".qbe.{os.getpid()}")
        (folder / "qbe.version").write_text(version)
        return Path(arriving).replace(folder / "qbe")


def _mirror() -> str:
    """The archive that the system itself takes its release from."""
    listing = _run(["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"])
    for release, _, address in (line.partition(" ") for line in listing.splitlines()):
        if release in ("bookworm", "oldstable"):
            return address
    return _DEFAULT_MIRROR


def _run(command: Sequence[str], cwd: Path | None = None, shown: bool = False) -> str:
    # What is shown goes to standard error, since standard output is kept for --json.
    stdout, stderr = (2, None) if shown else (subprocess.PIPE, subprocess.PIPE)
    try:
        done = subprocess.run(command, cwd=cwd, stdout=stdout, stderr=stderr, text=True)
    except OSError as error:
        raise Unavailable(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise Unavailable(f"`{shlex.join(command)}` exited with status {done.returncode}\n{done.stderr or ''}".strip())
    return done.stdout or ""
