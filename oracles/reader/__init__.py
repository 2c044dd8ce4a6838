"""Reads source into one flat kernel tree. It parses and never runs anything, and leaves types to the checker."""

from .units import Unit, read_library, read_path, read_text

__all__ = ["Unit", "read_library", "read_path", "read_text"]
