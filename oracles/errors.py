"""What the oracle raises when it is given bad input."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class KernelError(ValueError):
    """The source is not a valid kernel. `code` is one of the language page's PP codes."""

    def __init__(self, code: str, message: str, file: str = "", line: int = 0) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line) if part)
        return f"{place} error: {self.code} {self.message}".lstrip()


@contextmanager
def located(file: str, line: int) -> Iterator[None]:
    """Gives this place to a KernelError from the block, unless it has a closer one already."""
    try:
        yield
    except KernelError as error:
        if not error.line:
            error.file, error.line = file, line
        raise


class CaseError(ValueError):
    """A stored case is malformed, or an input does not fit its function."""
