"""The compilers under test, by name."""

from .protocol import Batch, Target
from .registry import DEFAULT_NAMES, make_targets
from .settings import TargetSettings

__all__ = ["DEFAULT_NAMES", "Batch", "Target", "TargetSettings", "make_targets"]
