"""Carries out a plan of installation."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from ..errors import Unavailable
from .packages import apt_install

_SUITE_WITH_QBE = "trixie"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_DEBIAN_RELEASES = ("buster", "bullseye", "bookworm", "trixie", "oldoldstable", "oldstable", "stable")
_BY_HAND = "build qbe from its source, and put it on PATH or name it in QBE"
_DEFAULT_MIRROR = "http://deb.debian.org/debian/"


def install_packages(packages: Sequence[str], sudo: Sequence[str]) -> list[str]:
    """Installs with apt as many as it can, and returns the others. apt's own complaints go to standard error."""
    if sudo:
        run_shown([*sudo, "true"])  # A wrong password stops here, and is not asked for again for each package.
    # One source that is out of order fails the update, and the others are still of use.
    _succeeds_as_root(["apt-get", "update"], sudo)
    if _succeeds_as_root(apt_install(*packages), sudo):
        return []
    # apt installs nothing if it lacks one of the packages, as Debian's derivatives may.
    return [name for name in packages if len(packages) == 1 or not _succeeds_as_root(apt_install(name), sudo)]


def _succeeds_as_root(command: Sequence[str], sudo: Sequence[str]) -> bool:
    try:
        run_shown([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *command])
    except Unavailable:
        return False
    return True


def has_debian_keyring() -> bool:
    return os.path.exists(_KEYRING)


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
        (work / "apt.conf").write_text("#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n")
        settings = {
            "Dir::Etc::SourceList": work / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": work / "lists",
            "Dir::Cache": work / "cache",
        }
        apt = ["apt-get", "-c", str(work / "apt.conf"), *(f"-o{name}={value}" for name, value in settings.items())]
        _update_from_a_mirror(apt, work)
        _run([*apt, "download", "qbe"], cwd=work)
        package = str(next(work.glob("qbe_*.deb")))
        _run(["dpkg-deb", "--extract", package, str(work / "unpacked")])
        version = _run(["dpkg-deb", "--field", package, "Version"])

        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".qbe-", dir=folder) as arriving:
            shutil.copy2(work / "unpacked/usr/bin/qbe", arriving)
            # It may need a newer C library than this system has.
            _run([os.path.join(arriving, "qbe"), "-h"])
            Path(arriving, "qbe.version").write_text(version)
            Path(arriving, "qbe.version").replace(folder / "qbe.version")
            return Path(arriving, "qbe").replace(folder / "qbe")


def _update_from_a_mirror(apt: Sequence[str], work: Path) -> None:
    """Takes the package lists of the first mirror whose Debian 13 bears Debian's signature."""
    problems = []
    for mirror in _mirrors():
        source = f"deb [signed-by={_KEYRING} target=Packages] {mirror} {_SUITE_WITH_QBE} main\n"
        (work / "sources.list").write_text(source)
        try:
            _run([*apt, "update", "--error-on=any"], cwd=work)
        except Unavailable as error:
            problems.append(str(error))
        else:
            return
    raise Unavailable("\n".join([f"no mirror gave Debian 13's qbe: {_BY_HAND}", *problems]))


def _mirrors() -> list[str]:
    """The system's sources that are or may be Debian's own archive, the likeliest first, and then Debian's address.

    Third parties use Debian's names for their releases too. Only a source's Release file says whose it is, and apt
    has that only after an update.
    """
    publishers = {address: rest for _, address, rest in _sources("$(ORIGIN)/$(LABEL)")}
    listed = [address for release, address, _ in _sources("", "--no-release-info") if release in _DEBIAN_RELEASES]
    own = [address for address in listed if publishers.get(address) == "Debian/Debian"]
    unknown = [address for address in listed if not publishers.get(address)]
    unknown.sort(key=lambda address: not f".{urlsplit(address).hostname}".endswith(".debian.org"))
    return list(dict.fromkeys([*own, *unknown, _DEFAULT_MIRROR]))


def _sources(more: str, *flags: str) -> list[list[str]]:
    """The release and the address of each of apt's sources, and what the format `more` gives."""
    listing = _run(["apt-get", "indextargets", *flags, "--format", f"$(RELEASE) $(REPO_URI) {more}".strip()])
    return [[*line.split(" ", 2), "", ""][:3] for line in listing.splitlines()]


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
