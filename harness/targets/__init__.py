"""The compilers under test, by name."""

from typing import TYPE_CHECKING, Any

from .protocol import Batch, Target
from .settings import TargetSettings

if TYPE_CHECKING:
    from .registry import DEFAULT_NAMES, make_targets

__all__ = ["DEFAULT_NAMES", "Batch", "Target", "TargetSettings", "make_targets"]


def __getattr__(name: str) -> Any:
    # The registry imports postc and all its adapters, which a worker for another compiler does not need.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import registry

    return getattr(registry, name)
