"""The compilers under test, by name."""

from .protocol import Batch, Target
from .registry import DEFAULT_NAMES, TargetSettings, make_targets

__all__ = ["DEFAULT_NAMES", "Batch", "Target", "TargetSettings", "make_targets"]
