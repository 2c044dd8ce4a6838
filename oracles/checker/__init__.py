"""Checks that a program is valid, and finds the type of everything in it."""

from .instances import Instance
from .program import Checked, check, first_error

__all__ = ["Checked", "Instance", "check", "first_error"]
