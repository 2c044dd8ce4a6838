"""A campaign's options, as the store keeps them, and the choice of the run that `--resume` continues."""

from __future__ import annotations

import random
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ...compiler.options import Tools
from ...reports.decoding import RecordError, decode
from ...reports.findings import Language
from ...reports.store import Run, Store
from ..errors import BadInput
from ..targets import TargetSettings

_FLAGS = {"seconds": "time"}


@dataclass(frozen=True, slots=True)
class CampaignOptions:
    """A campaign's options. `settings` are those of TargetSettings that are set. `shard` counts from 0."""

    seed: int
    targets: list[str]
    settings: dict[str, Any]
    engine: str = "random"
    kernels: int | None = None
    seconds: float | None = None
    stop_after: int | None = None
    shard: tuple[int, int] = (0, 1)
    language: Language = Language.POST
    focus: str | None = None
    hunt: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Returns the options with the current tools, which a resumed campaign is compared with."""
        tools = asdict(Tools.from_environment())
        return asdict(self) | {"tools": {name: list(words) for name, words in tools.items()}}

    @staticmethod
    def of(run: Run) -> CampaignOptions:
        try:
            return decode(run.options, CampaignOptions, "its record in the store")
        except RecordError as error:
            raise BadInput(f"the run {run.id} cannot be resumed: {error}. Leave out --resume") from None

    @property
    def batch(self) -> str | None:
        """The batch name that a campaign's shards share on one day, so that what several of them find is still new."""
        shards = self.shard[1]
        return f"{time.strftime('%Y-%m-%d', time.gmtime())} seed {self.seed} in {shards}" if shards > 1 else None


def fresh_seed() -> int:
    return random.SystemRandom().randrange(2**32)


def settings_that_are_set(settings: TargetSettings) -> dict[str, Any]:
    return {name: value for name, value in settings.to_json().items() if value}


def run_to_resume(store: Store, asked: Mapping[str, Any]) -> Run | None:
    """The latest unfinished campaign with the options that were `asked` for, or else the latest finished one.

    None means that a new one should start: the command was killed before it had stored anything.
    """
    runs = [run for run in reversed(store.runs("fuzz")) if "seed" in run.options]
    running = store.resumable()
    matching = [run for run in runs if not _differences(run, asked)]
    stopped = [run for run in runs if running.get(run.id) is False]
    if found := next((run for run in matching if run in stopped), None):
        return found
    if found := next((run for run in matching if running.get(run.id)), None):
        raise BadInput(f"the campaign from seed {found.options['seed']} is still running, so it cannot be resumed")
    if found := next((run for run in matching if run.finished is not None), None):
        return found
    # Shards may share a folder, so that another one is unfinished says nothing about this one.
    if others := [run for run in stopped if "shard" not in asked or tuple(run.options["shard"]) == asked["shard"]]:
        flags = ", ".join(f"--{_FLAGS.get(name, name).replace('_', '-')}" for name in _differences(others[0], asked))
        raise BadInput(
            f"the unfinished campaign in {store.out}, from seed {others[0].options['seed']}, differs in {flags}. "
            "Give --resume alone to finish it, or leave --resume out to begin another"
        )
    if not asked:
        raise BadInput(f"there is no campaign to resume in {store.out}")
    return None


def _differences(run: Run, asked: Mapping[str, Any]) -> list[str]:
    stored = (
        {"language": Language.POST} | run.options | run.options["settings"] | {"shard": tuple(run.options["shard"])}
    )
    return [name for name, value in asked.items() if stored.get(name) != value]
