"""Puts a site's files in a folder, where a CNAME or a git checkout of the user's may be too."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ..system import locked, replacing

_SIGNATURE = b'<meta name="generator" content="samebits">'


def write_site(folder: Path, site: Iterable[tuple[str, bytes]]) -> int:
    """Writes the site, each file atomically, and deletes its stale pages. Returns the number of pages."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if (folder / "index.html").exists() and not _is_ours(folder / "index.html"):
            raise FileExistsError(
                f"{folder / 'index.html'} was not written by samebits: move it, or choose another --out"
            )
        # Without this, GitHub Pages runs the files through Jekyll, which leaves some out.
        (folder / ".nojekyll").touch()
        written = set()
        for name, content in site:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as new:
                new.write_bytes(content)
            written.add(folder / name)
        for page in [*folder.glob("findings/*.html"), *folder.glob("kernels/*.html")]:
            if page not in written and _is_ours(page):
                page.unlink()
        return sum(path.suffix == ".html" for path in written)


def _is_ours(page: Path) -> bool:
    with page.open("rb") as file:
        start = file.read(1024)
    return _SIGNATURE in start or not start
