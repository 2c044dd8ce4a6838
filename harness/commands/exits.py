"""How a command ends."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

JSON_FORMAT = 1


class Exit(IntEnum):
    OK = 0
    FINDINGS = 1
    USAGE = 2
    UNAVAILABLE = 3
    INTERRUPTED = 130


def error_object(status: Exit, message: str) -> dict[str, Any]:
    return {"format": JSON_FORMAT, "error": message, "status": int(status)}
