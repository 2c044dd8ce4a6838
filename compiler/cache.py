"""A cache of built artifacts, safe under any number of readers and writers.

An entry is one zip file, which appears by an atomic rename and is checksummed. A damaged or vanished entry is a miss,
and a cache that cannot be written is merely not used.
"""

import contextlib
import hashlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import platformdirs

_FORMAT = 1
_MOST_ENTRIES = 1000


def default_cache_folder(environment: Mapping[str, str] = os.environ) -> Path:
    return Path(environment.get("POSTC_CACHE") or platformdirs.user_cache_path("samebits") / "postc")


@cache
def _compiler_digest() -> str:
    """A hash of the compiler's own source, since a checkout changes without changing its version."""
    digest = hashlib.sha256()
    for file in sorted(file for file in Path(__file__).parent.rglob("*") if file.suffix in (".py", ".c")):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def entry_for(folder: Path, *key: object) -> Path:
    return folder / f"{hashlib.sha256(ascii((_FORMAT, _compiler_digest(), key)).encode()).hexdigest()}.zip"


def fetch(entry: Path, into: Path) -> Path | None:
    """Unpack the artifact into the folder `into`, and return it."""
    try:
        with zipfile.ZipFile(entry) as archive:
            archive.extractall(into)
        (artifact,) = into.iterdir()
    except (OSError, ValueError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error):
        return None
    with contextlib.suppress(OSError):
        os.utime(entry)
    return artifact


def store(entry: Path, artifact: Path) -> None:
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
            partial = Path(scratch, entry.name)
            with zipfile.ZipFile(partial, "w") as archive:
                for file in (artifact, *artifact.rglob("*")):
                    archive.write(file, file.relative_to(artifact.parent))
            partial.replace(entry)
        _drop_oldest(entry.parent)


def _drop_oldest(folder: Path) -> None:
    entries = list(folder.glob("?" * 64 + ".zip"))
    if len(entries) > _MOST_ENTRIES:
        for entry in sorted(entries, key=os.path.getmtime)[: _MOST_ENTRIES // 10]:
            entry.unlink(missing_ok=True)
