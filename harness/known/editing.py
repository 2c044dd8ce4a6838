"""Changes a known-faults file one entry at a time, so that the rest of its text stays as its users wrote it."""

from __future__ import annotations

import codecs
import contextlib
import fcntl
import json
import os
import re
import shutil
import tomllib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

import tomlkit

from ..errors import BadInput
from ..tomlfiles import MOST_BYTES, read_text
from .records import FORMAT, KEYS, KnownFault, faults_in

_HEAD = f"""\
# Faults that this project lives with. samebits steers round them, and they do not fail a run.
# Edit `reason`, `link`, `targets`, `checks` and `avoid` as you like. `samebits known` keeps your comments.
format = {FORMAT}
"""
# A heading, with the comments that touch it from above.
_HEADING = re.compile(r"""^(?:[ \t]*#.*\n)*+[ \t]*\[\[[ \t]*(?:fault|"fault"|'fault')[ \t]*\]\]""", re.MULTILINE)
# Comments after a blank line at the end of an entry are not about it.
_TRAILER = re.compile(r"^[ \t]*\n(?:[ \t]*(?:#.*)?\n)*+\Z", re.MULTILINE)
_LONGEST_LIST = 100


def save(path: Path, changed: Sequence[KnownFault] = (), dropped: Collection[str] = ()) -> None:
    """Adds or updates the `changed` entries, and takes out those with the `dropped` ids."""
    try:
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        with _locked(real.parent):
            _write(real, edited(read_text(path) if real.exists() else "", path, changed, dropped))
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def edited(text: str, path: Path, changed: Sequence[KnownFault], dropped: Collection[str]) -> str:
    text += "\n" * (text[-1:] not in ("", "\n"))
    faults = faults_in(text, path)
    head, *entries = _split(text if tomllib.loads(text) else text + _HEAD)
    if len(entries) != len(faults) or "fault" in tomllib.loads(head):
        raise BadInput(f"{path} can be changed only if each fault is headed [[fault]]")
    new = {fault.id: fault for fault in changed}
    for fault, entry in zip(faults, entries, strict=True):
        if fault.id in dropped:
            trailer = _TRAILER.search(entry)
            head += trailer[0].lstrip("\n") if trailer else ""
        else:
            head += _updated(entry, fault, new.pop(fault.id)) if fault.id in new else entry
    for fault in new.values():
        lines = (f"{key} = {_spelt(value)}\n" for key, value in _values(fault).items())
        head = head.rstrip("\n") + "\n\n[[fault]]\n" + "".join(lines)
    if len(head.encode(errors="replace")) > MOST_BYTES:
        raise BadInput(f"{path} would be larger than {MOST_BYTES >> 20} MiB")
    faults_in(head, path)
    return head.rstrip("\n") + "\n"


def _split(text: str) -> list[str]:
    """What looks like a heading may be a line of a string, and then the text before it does not parse."""
    parts, start = [], 0
    for match in _HEADING.finditer(text):
        with contextlib.suppress(tomllib.TOMLDecodeError):
            tomllib.loads(text[start : match.start()])
            parts.append(text[start : match.start()])
            start = match.start()
    return [*parts, text[start:]]


def _updated(entry: str, old: KnownFault, new: KnownFault) -> str:
    trailer = match[0] if (match := _TRAILER.search(entry)) else ""
    document = tomlkit.parse(entry.removesuffix(trailer))
    table: Any = document["fault"][0]  # pyright: ignore[reportIndexIssue]
    before, after = _values(old), _values(new)
    for key in KEYS:
        if key in before and key not in after:
            del table[key]
        elif before.get(key) != after.get(key):
            table[key] = tomlkit.value(_spelt(after[key]))
    return tomlkit.dumps(document) + trailer


def _values(fault: KnownFault) -> dict[str, Any]:
    values = {key: getattr(fault, key) for key in KEYS} | {"avoid": sorted(map(sorted, fault.avoid))}
    return {key: value for key, value in values.items() if value}


def _spelt(value: Any) -> str:
    if isinstance(value, str):
        value = value.encode(errors="replace").decode()
        is_plain = value.replace("\n", "").isprintable() and "'''" not in value and not value.endswith("'")
        if is_plain and "\n" in value:
            return f"'''\n{value}'''"
        if is_plain and '"' in value and "'" not in value:
            return f"'{value}'"
        return _one_line(value)
    if isinstance(value, dict):
        return (
            "{ " + ", ".join(f"{tomlkit.key(key).as_string()} = {_spelt(item)}" for key, item in value.items()) + " }"
        )
    if isinstance(value, list | tuple):
        # Indenting must not reach into a string, so none of these takes several lines.
        items = [_one_line(item) if isinstance(item, str) else _spelt(item) for item in value]
        line = f"[{', '.join(items)}]"
        return (
            line
            if len(line) <= _LONGEST_LIST
            else "[\n" + "".join(indent(f"{item},\n", "    ") for item in items) + "]"
        )
    return tomlkit.item(value).as_string()


def _one_line(text: str) -> str:
    """A JSON string is a TOML string, but for one character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _write(path: Path, text: str) -> None:
    """All at once, and with the byte order mark and line endings that the file had."""
    old = path.read_bytes() if path.exists() else b""
    arriving = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        encoding = "utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"
        arriving.write_text(text, encoding, newline="\r\n" if b"\r\n" in old else "\n")
        if path.exists():
            shutil.copymode(path, arriving)
        arriving.replace(path)
    finally:
        arriving.unlink(missing_ok=True)
