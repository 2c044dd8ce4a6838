"""Copies the compiler out of a git checkout, which is only read."""

from __future__ import annotations

import shutil
import tarfile
from pathlib import Path
from typing import NamedTuple

from ... import compiler
from ..errors import BadInput
from ..triage.bisection.checkout import Checkout

_FOLDER = "compiler"


class Revision(NamedTuple):
    """`label` is for people. `commit` is None for the work tree."""

    label: str
    commit: str | None
    folder: Path


def checkout_of_postc(repo: Path | None) -> Checkout:
    """Returns the checkout at `repo`; or else the one that this is run in, or the installed one, if it holds postc."""
    for folder in [repo] if repo else [Path.cwd(), Path(compiler.__file__).resolve().parent]:
        try:
            checkout = Checkout.at(folder)
        except BadInput:
            continue
        if (checkout.root / _FOLDER / "driver.py").is_file():
            return checkout
    where = f"{repo} is not in" if repo else "neither this folder nor the installed samebits is in"
    raise BadInput(f"{where} a git checkout of postc, with {_FOLDER}/driver.py: name one with --repo")


def copy_revision(checkout: Checkout, name: str | None, into: Path) -> Revision:
    """Copies the compiler at the revision `name`, or as it is in the work tree, so that later edits do not matter."""
    if name is None:
        # An editor may keep a link to nowhere as a lock.
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(checkout.root / _FOLDER, into / _FOLDER, ignore=ignore, ignore_dangling_symlinks=True)
        return Revision("the work tree", None, into / _FOLDER)
    commit = checkout.commit(name)
    if not checkout.git("ls-tree", "--name-only", commit, f"{_FOLDER}/driver.py"):
        raise BadInput(f"{name} has no {_FOLDER}/driver.py")
    into.mkdir()
    checkout.git("archive", "--format=tar", f"--output={into / 'tree.tar'}", commit, _FOLDER)
    with tarfile.open(into / "tree.tar") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (into / member.name).parent.mkdir(parents=True, exist_ok=True)
            (into / member.name).write_bytes(archive.extractfile(member).read())  # pyright: ignore[reportOptionalMemberAccess]
    label = commit[:7] if commit.startswith(name) else f"{name} ({commit[:7]})"
    return Revision(label, commit, into / _FOLDER)
