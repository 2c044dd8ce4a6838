"""Takes the user's name, the host's name and the folders of paths out of a record that is to be sent to others."""

from __future__ import annotations

import contextlib
import getpass
import os
import platform
import re
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

# A path that starts at the root, at a home or at a folder already taken out; or any that names a target's driver.
_FOLDERS_OF_A_PATH = re.compile(r"(?<=vulkan:)\S*/|(?<![\w.)\]/…])(?:~\w*|…)?/(?:[^\s/'\"`:;,()]+/)+")
# These hold what a tool printed or an error said. All else is our text or the driver's description of itself, which
# must stay exact even if the user is called `nvidia` or the host `kernel`.
_MESSAGES = ("problem", "error", "cause", "detail", "evidence", "absent", "skipped", "recognition", "first_difference")
_MESSAGES += ("failure", "versions")


@dataclass(frozen=True, slots=True)
class Anonymizer:
    """`folders` are known whole, so they may hold spaces. Of any other absolute path, only the last part is kept."""

    folders: tuple[str, ...]
    names: tuple[str, ...]

    @staticmethod
    def of_this_machine(more_folders: Iterable[str] = ()) -> Anonymizer:
        folders = [os.path.expanduser("~"), os.getcwd(), sys.prefix, tempfile.gettempdir(), *more_folders]
        folders = {spell(each) for each in folders for spell in (os.path.abspath, os.path.realpath)} - {os.sep}
        names = {platform.node(), platform.node().partition(".")[0]}
        with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
            names.add(getpass.getuser())
        return Anonymizer(_longest_first(folders), _longest_first(names - {""}))

    def record(self, value: Any, is_message: bool = False) -> Any:
        """Returns JSON data without paths, and without the names in any message."""
        if isinstance(value, str):
            return self._without_names(self._without_paths(value)) if is_message else self._without_paths(value)
        if isinstance(value, list | tuple):
            return [self.record(item, is_message) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            # A key with a space is a message that is counted. The others are the names of fields.
            self.record(key, " " in key): self.record(item, is_message or key in _MESSAGES)
            for key, item in value.items()
        }

    def _without_paths(self, text: str) -> str:
        for folder in self.folders:
            text = re.sub(rf"(?<![\w.]){re.escape(folder)}(?![\w.-])", "…", text)
        return _FOLDERS_OF_A_PATH.sub("…/", text)

    def _without_names(self, text: str) -> str:
        for name in self.names:
            text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "…", text)
        return text


def _longest_first(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(texts, key=len, reverse=True))
