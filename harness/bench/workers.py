"""The worker processes of one benchmark run. A campaign's would not do: they turn off a driver's threads and cache."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from ..targets.arm import Arm
from ..targets.postc import redactor_of
from ..workers.link import Link
from ..workers.process import Allowance, Worker

T = TypeVar("T")

_ALLOWANCE = Allowance(cpu_seconds=120, idle_seconds=120)


class Workers:
    """A worker for each `Arm.worker`, started when it is needed and again after it has died.

    The folder `scratch` is removed even after `kill -9`, because it belongs to a worker that does nothing else.
    """

    def __init__(self) -> None:
        self._workers = {"": Worker(_do_nothing)}
        self.scratch = self._workers[""].call(_own_folder)

    def close(self) -> None:
        self.dismiss(list(reversed(self._workers)))

    def call(self, arm: Arm, function: Callable[..., T], *args: Any) -> T:
        if arm.worker not in self._workers or not self._workers[arm.worker].alive:
            self._workers[arm.worker] = Worker(_set_up, self.scratch, arm.worker, redact=redactor_of(arm.target).text)
        self._workers[arm.worker].progress[0] = 0
        return self._workers[arm.worker].call(function, *args, allowance=_ALLOWANCE)

    def last_turn(self, arm: Arm) -> int:
        return self._workers[arm.worker].progress[0]

    def dismiss(self, names: Iterable[str]) -> None:
        for name in names:
            if worker := self._workers.pop(name, None):
                worker.stop()


def _do_nothing(link: Link) -> None:
    pass


def _own_folder(link: Link) -> Path:
    return Path(tempfile.gettempdir())


def _set_up(link: Link, scratch: Path, name: str) -> None:
    for variable, _, value in (line.partition("=") for line in name.split("\n")[1:]):
        os.environ[variable] = value
    # A driver's cache starts empty, so the first compilation is a real one, and a later round's is quick.
    for variable in ("MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH"):
        os.environ[variable] = str(scratch / "shaders")
    warnings.simplefilter("ignore")
    link.kept.update(ufuncs={}, placed=None, warm=set())
