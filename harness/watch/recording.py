"""The private folder in which watched processes leave what they record, and reading it back.

Any number of processes write at once, and may be killed at any time. So a file is either renamed into place when it is
whole, or added to by single writes.
"""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...oracles.ordinary.calls import Call, Unrecordable
from ...oracles.ordinary.standalone import Place, Standalone

MOST_CALLS = 16
ALL_BYTES = 1 << 30
# What all processes together may keep of one function, for `MOST_CALLS` to be chosen from.
_MOST_KEPT = 256
_PAGE_BYTES = 4096


@dataclass(frozen=True, slots=True, order=True)
class Origin:
    """Where a function is defined, and its qualified name."""

    place: Place
    name: str


@dataclass(frozen=True, slots=True)
class Sampled:
    """A recorded call. `types` stands for its types, layouts and aliasing, and `shapes` for its shapes and signs.

    Calls of one process were made in the order of `number`. `roots` go on `sys.path` if an argument needs an import.
    """

    call: Call
    types: str
    shapes: str
    number: int
    roots: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Watched:
    """A function as Numba compiled it, and the calls to check, the most telling first."""

    origin: Origin
    module: Standalone
    calls: tuple[Sampled, ...]


@dataclass(frozen=True, slots=True)
class Recording:
    folder: Path

    def add(self, origin: Origin, module: Standalone, sampled: Sampled) -> Path | None:
        """Keeps a call and returns its file, unless it is kept already. Raises Unrecordable past the limit."""
        own = self.folder / f"{_digest((origin, module.text))}.function"
        own.mkdir(exist_ok=True)
        present, name = os.listdir(own), f"{_digest(sampled.call)}.call"
        if name in present or len(present) > _MOST_KEPT:
            return None
        data = pickle.dumps(sampled)
        self._charge(max(len(data), sampled.call.size))
        if "module" not in present:
            _write(own / "module", pickle.dumps((origin, module)))
        _write(own / name, data)
        return own / name

    def miss(self, origin: Origin, reason: str) -> None:
        """Counts a call that belongs in the sample and could not be recorded."""
        line = json.dumps([origin.place.path, origin.place.line, origin.name, reason])
        with (self.folder / "missed").open("ab", buffering=0) as file:
            file.write(f"{line}\n".encode())

    def _charge(self, size: int) -> None:
        # The file has one byte for each page that has been kept.
        with (self.folder / "pages").open("ab", buffering=0) as file:
            if file.tell() * _PAGE_BYTES + size > ALL_BYTES:
                raise Unrecordable(f"the recording has reached its limit of {ALL_BYTES:,} bytes")
            file.write(bytes(size // _PAGE_BYTES + 1))

    def functions(self) -> list[Watched]:
        found = []
        for own in sorted(self.folder.glob("*.function")):
            if calls := [pickle.loads(path.read_bytes()) for path in sorted(own.glob("*.call"))]:
                origin, module = pickle.loads((own / "module").read_bytes())
                found.append(Watched(origin, module, _most_telling(calls)))
        return sorted(found, key=lambda each: (each.origin, min(call.number for call in each.calls)))

    def missed(self) -> Counter[tuple[Origin, str]]:
        """Returns how many calls were not recorded, by function and reason."""
        lines = map(json.loads, self._lines("missed"))
        return Counter(sorted((Origin(Place(path, line), name), reason) for path, line, name, reason in lines))

    def foreign(self) -> list[str]:
        """Returns each Python that imported Numba and could not be watched."""
        return sorted(set(self._lines("foreign")))

    @property
    def has_started(self) -> bool:
        """Whether any Python ran the start-up file."""
        return (self.folder / "started").exists()

    def _lines(self, name: str) -> Iterator[str]:
        if (path := self.folder / name).exists():
            yield from os.fsdecode(path.read_bytes()).split("\n")[:-1]


def _most_telling(calls: Sequence[Sampled]) -> tuple[Sampled, ...]:
    """Returns up to MOST_CALLS: one of each set of types, then one of each set of shapes, then the rest."""
    # CPython is slow, so small calls come first.
    ordered = sorted(calls, key=lambda each: (each.call.size >> 16, each.number))
    of_types = {each.types: each for each in reversed(ordered)}
    of_shapes = {(each.types, each.shapes): each for each in reversed(ordered)}
    ordered.sort(key=lambda each: (of_types[each.types] is not each, of_shapes[each.types, each.shapes] is not each))
    return tuple(ordered[:MOST_CALLS])


def _digest(value: object) -> str:
    return hashlib.sha256(pickle.dumps(value)).hexdigest()[:24]


def _write(path: Path, data: bytes) -> None:
    partial = path.with_name(f"{os.getpid()}-{threading.get_ident()}.partial")
    partial.write_bytes(data)
    partial.replace(path)
