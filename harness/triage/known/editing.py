"""Changes a known-faults file one entry at a time, so that the rest of its text stays as its users wrote it."""

from __future__ import annotations

import codecs
import contextlib
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.container import Container
from tomlkit.items import AoT, Item, Table

from ....reports.system import locked, replacing
from ...errors import BadInput
from ...setup.tomlfiles import MOST_BYTES, parse, read_text
from .records import FORMAT, KEYS, KnownFault, faults_in

_HEAD = f"""\
# Faults that this project lives with. samebits steers round them, and they do not fail a run.
# Edit `reason`, `link`, `targets`, `checks` and `avoid` as you like. `samebits known` keeps your comments.
format = {FORMAT}
"""
_LONGEST_LIST = 100


def save(path: Path, changed: Sequence[KnownFault] = (), dropped: Collection[str] = ()) -> None:
    """Adds or updates the `changed` entries, and takes out those with the `dropped` ids."""
    try:
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # some network file systems have no locks
                stack.enter_context(locked(real.parent))
            _write(real, edited(read_text(path) if real.exists() else "", path, changed, dropped))
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def edited(text: str, path: Path, changed: Sequence[KnownFault], dropped: Collection[str]) -> str:
    """Returns the file's text after the changes."""
    text += "\n" * (text[-1:] not in ("", "\n"))
    faults = faults_in(text, path)
    document = tomlkit.parse(text if parse(text, path) else text + _HEAD)
    tables = document.get("fault", tomlkit.aot())
    if not isinstance(tables, AoT):
        raise BadInput(f"{path} can be changed only if each fault is headed [[fault]]")
    new = {fault.id: fault for fault in changed}
    if tables:
        document.body.pop()  # the entries, which TOML puts after all plain keys
    own, apart, above = _take_comments(document, bool(tables))
    text = document.as_string() + own + apart
    for fault, table in zip(faults, tables, strict=True):
        own, apart, above_next = _take_comments(table.value, fault is not faults[-1])
        if fault.id in dropped:
            text += apart.lstrip("\n")
        else:
            _update(table, _values(fault), _values(new.pop(fault.id, fault)))
            text += above + _entry_text(table) + own + apart
        above = above_next
    for fault in new.values():
        _update(table := tomlkit.table(), {}, _values(fault))
        text = text.rstrip("\n") + "\n\n" + _entry_text(table)
    if len(text.encode(errors="replace")) > MOST_BYTES:
        raise BadInput(f"{path} would be larger than {MOST_BYTES >> 20} MiB")
    faults_in(text, path)
    return text.rstrip("\n") + "\n"


def _take_comments(container: Container, is_followed: bool) -> tuple[str, str, str]:
    """Removes the comments and blank lines at the end of a table, where tomlkit puts all that precedes the next.

    Returns those that touch this table, those that stand apart, and those that touch the next entry from above.
    """
    body, lines = container.body, []
    while body and body[-1][0] is None:
        lines.insert(0, body.pop()[1].as_string())
    if not lines and body and isinstance(last := body[-1][1], Table):
        return _take_comments(last.value, is_followed)
    blanks = [number for number, line in enumerate(lines) if line.isspace()]
    end = max(blanks, default=-1) + 1 if is_followed else len(lines)
    start = min(blanks, default=end)
    return "".join(lines[:start]), "".join(lines[start:end]), "".join(lines[end:])


def _entry_text(table: Table) -> str:
    return tomlkit.document().add("fault", AoT([table], parsed=True)).as_string()


def _update(table: Table, before: dict[str, Any], after: dict[str, Any]) -> None:
    for key in KEYS:
        if key in before and key not in after:
            del table[key]
        elif before.get(key) != after.get(key):
            table[key] = _item(after[key])


def _values(fault: KnownFault) -> dict[str, Any]:
    values = {key: getattr(fault, key) for key in KEYS} | {"avoid": sorted(map(sorted, fault.avoid))}
    return {key: value for key, value in values.items() if value}


def _item(value: Any) -> Item:
    """Returns the value as TOML that is easy to read: inline tables, long lists by the line, and few escapes."""
    if isinstance(value, str):
        return _string(value.encode(errors="replace").decode())
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _item(item) for key, item in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array.multiline(len(array.as_string()) > _LONGEST_LIST)
    return tomlkit.item(value)


def _string(text: str) -> Item:
    is_plain = text.replace("\n", "").isprintable() and "'''" not in text and not text.endswith("'")
    if is_plain and "\n" in text:
        return tomlkit.value(f"'''\n{text}'''")
    return tomlkit.string(text, literal=is_plain and '"' in text and "'" not in text)


def _write(path: Path, text: str) -> None:
    """Replaces the file atomically, keeping its byte order mark and line endings."""
    old = path.read_bytes() if path.exists() else b""
    encoding = "utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"
    with replacing(path) as new:
        new.write_text(text, encoding, newline="\r\n" if b"\r\n" in old else "\n")
        if path.exists():
            shutil.copymode(path, new)
