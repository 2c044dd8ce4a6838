"""How a command ends: its JSON, its errors and its exit status."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

JSON_FORMAT = 1


class Exit(IntEnum):
    OK = 0
    FINDINGS = 1
    USAGE = 2
    UNAVAILABLE = 3
    INTERRUPTED = 130


@dataclass(frozen=True, slots=True)
class Reply:
    """A command's result. `data` is what --json prints. Each of `errors` is printed last, on standard error."""

    data: dict[str, Any]
    status: Exit = Exit.OK
    errors: tuple[str, ...] = ()

    def with_data(self, **data: Any) -> Reply:
        return replace(self, data=self.data | data)

    def with_errors(self, errors: Iterable[str]) -> Reply:
        """Adds the errors that are not empty, also to the JSON. With any, the status is 3."""
        if not (errors := (*self.errors, *filter(None, errors))):
            return self
        return Reply(self.data | {"error": "\n".join(errors)}, Exit.UNAVAILABLE, errors)


def exit_status(has_findings: object, interrupted: bool = False) -> Exit:
    if has_findings:
        return Exit.FINDINGS
    return Exit.INTERRUPTED if interrupted else Exit.OK


def error_object(status: Exit, message: str) -> dict[str, Any]:
    return {"format": JSON_FORMAT, "error": message, "status": int(status)}
