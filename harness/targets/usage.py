"""Refuses an option that would have no effect, since a clean result would then be taken for one with that option."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..errors import BadInput
from .backends import adapters
from .protocol import Target
from .registry import default_names, make_targets
from .settings import TargetSettings

_FOR_EVERY_BACKEND = ("math", "no_workarounds", "no_passes")


def require_used(settings: TargetSettings, targets: Iterable[Target]) -> None:
    """Raises BadInput for an option in `settings` that none of the targets uses."""
    targets = list(targets)
    names = list(dict.fromkeys(target.name for target in targets))
    held = [{"math": target.math, **target.settings()} for target in targets]
    require_effect(settings, names, lambda each: make_targets(names, each), held)


def require_effect(
    settings: TargetSettings,
    names: Sequence[str],
    make: Callable[[TargetSettings], object],
    held: Sequence[Mapping[str, Any]],
) -> None:
    """Raises BadInput for an option that neither changes what `make` gives nor has its value in one of `held`."""
    for option, value in settings.to_json().items():
        if not value or not str(value).strip() or any(each.get(option) == value for each in held):
            continue
        if make(settings) == make(replace(settings, **{option: False if value is True else None})):
            raise BadInput(f"--{option.replace('_', '-')} has no effect on {', '.join(names)}: {meant_for(option)}")


def meant_for(option: str) -> str:
    """Says which targets take an option, as the end of a complaint."""
    users = [each.name for each in adapters() if option in (*_FOR_EVERY_BACKEND, *each.variant_keys)]
    variants = f"{'their' if users[1:] else 'its'} variants"
    ending = f", and {variants} that name no device" if option == "device" else f" and {variants}"
    return f"it is for {', '.join(users)}{ending}"


def chosen_targets(names: Sequence[str], settings: TargetSettings) -> tuple[Target, ...]:
    """Returns the named targets, or else the default ones. Raises BadInput for an option that none of them uses."""
    targets = make_targets(names or default_names(settings), settings)
    require_used(settings, targets)
    return targets
