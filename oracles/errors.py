"""What the oracle raises when it is given bad input."""

from __future__ import annotations


class KernelError(ValueError):
    """The source is not a valid kernel. `code` is one of the language page's PP codes."""

    def __init__(self, code: str, message: str, file: str = "", line: int = 0) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.file = file
        self.line = line

    def locate(self, file: str, line: int) -> None:
        """Gives the error a place, unless it has a closer one already."""
        if not self.line:
            self.file, self.line = file, line

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line) if part)
        return f"{place} error: {self.code} {self.message}".lstrip()


class CaseError(ValueError):
    """A stored case is malformed, or an input does not fit its function."""
