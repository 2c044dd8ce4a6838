"""Moves the user's git checkout between commits, and restores it afterwards."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ...errors import BadInput, Unavailable

_UNDER_WAY = {
    "BISECT_START": "a bisection",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
}
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Checkout:
    """A git checkout as it was found. `private` is its git directory. `branch` is empty if HEAD is detached."""

    root: Path
    private: Path
    head: str
    branch: str

    @staticmethod
    def at(folder: Path) -> Checkout:
        if not shutil.which("git"):
            raise Unavailable("git was not found: install it from your system's packages")
        found = _git(folder, "rev-parse", "--show-toplevel", "--absolute-git-dir", "HEAD")
        if found.returncode:
            raise BadInput(f"{folder} is not in a git checkout with commits: give --repo\n{found.stderr}".strip())
        root, private, head = found.stdout.splitlines()
        branch = _git(folder, "symbolic-ref", "--quiet", "HEAD").stdout.strip().removeprefix("refs/heads/")
        return Checkout(Path(root), Path(private), head, branch)

    def git(self, *arguments: str, allowed: Collection[int] = (0,)) -> str:
        done = _git(self.root, *arguments)
        if done.returncode not in allowed:
            raise Unavailable(f"`git {' '.join(arguments)}` failed: {(done.stderr or done.stdout).strip()}")
        return done.stdout

    def commit(self, revision: str) -> str:
        found = _git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        if found.returncode:
            raise BadInput(f"{self.root} has no commit {revision!r}")
        return found.stdout.strip()

    def subject(self, commit: str) -> str:
        return self.git("log", "-1", "--no-show-signature", "--format=%s", commit, "--").strip()

    def untracked(self, ignored_too: bool) -> set[str]:
        return self._names("ls-files", "-z", "--others", *["--exclude-standard"] * (not ignored_too))

    def require_safe(self, old: str, new: str) -> None:
        """Raises BadInput if forced checkouts could destroy the user's work, or `old` is no ancestor of `new`."""
        for name, work in _UNDER_WAY.items():
            if (self.private / name).exists():
                raise BadInput(f"{work} is under way in {self.root}: finish it first")
        changed = self._names("diff", "-z", "--name-only", "HEAD", "--")
        changed |= self._names("diff", "-z", "--name-only", "--cached", "--")
        # Git does not report edits to a file that it was told to assume unchanged.
        marks = self._names("ls-files", "-z", "-v")
        changed |= {line[2:] for line in marks if line[0] != "H" and os.path.lexists(self.root / line[2:])}
        if changed:
            raise BadInput(f"{self.root} has uncommitted changes, in {_some(changed)}: commit or stash them first")
        if self.git("merge-base", old, new, allowed=(0, 1)).strip() != old or old == new:
            raise BadInput(f"{old[:12]} is not an ancestor of {new[:12]}")
        ever = self._names("ls-tree", "-rz", "--name-only", old)
        ever |= self._names("log", "-z", "--root", "-m", "--no-renames", "--name-only", "--format=", f"{old}..{new}")
        folders = {str(parent) for name in ever for parent in Path(name).parents}
        in_the_way = [
            name
            for name in self.untracked(ignored_too=True)
            if name in ever or name in folders or any(str(parent) in ever for parent in Path(name).parents)
        ]
        # A submodule is tracked as a name, and git leaves what is in it alone.
        if in_the_way := [name for name in in_the_way if not name.endswith("/")]:
            raise BadInput(f"other commits would overwrite the untracked {_some(in_the_way)}: move that away first")

    def go_to(self, commit: str) -> None:
        self.git("checkout", "--quiet", "--force", "--detach", commit, "--")

    def go_back(self) -> None:
        if (self.private / "BISECT_START").exists():
            self.git("bisect", "reset")
        self.git("checkout", "--quiet", "--force", *([self.branch] if self.branch else ["--detach", self.head]), "--")

    def set_aside(self, names: Collection[str], folder: Path) -> None:
        """Moves files into `folder`. None is deleted, since the user may have made one of them meanwhile."""
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.root / name, folder / name)
            for parent in Path(name).parents[:-1]:
                if any((self.root / parent).iterdir()):
                    break
                (self.root / parent).rmdir()

    def _names(self, *arguments: str) -> set[str]:
        return {name for item in self.git(*arguments).split("\0") if (name := item.strip("\n"))}


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    # In a session of its own, so that Ctrl-C cannot leave a checkout half done.
    command = ["git", "-C", str(folder), "-c", "core.hooksPath=/dev/null", *arguments]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="surrogateescape",
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate()
        except KeyboardInterrupt:
            process.communicate()
            raise
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _some(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:_NAMES_SHOWN] + ["…"] * (len(names) > _NAMES_SHOWN))
