"""Engines: the sources of a campaign's trials. All drive the one generator, and differ in who makes its choices."""

from .engines import ENGINE_NAMES, Engine, open_engine
from .libfuzzer import EngineUnavailable

__all__ = ["ENGINE_NAMES", "Engine", "EngineUnavailable", "open_engine"]
