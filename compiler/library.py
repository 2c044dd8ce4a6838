"""Loaded kernels."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from .ir.exports import Export

Kernel = Callable[..., Any]


class Library:
    """The public functions of one build, as attributes and by `library["name"]`.

    A kernel named `exports` or `close` hides the attribute of that name; `Library.close(library)` still works.
    """

    def __init__(
        self, exports: Mapping[str, Export], kernels: Mapping[str, Kernel], release: Callable[[], None] = lambda: None
    ) -> None:
        self.exports = dict(exports)
        self._kernels = dict(kernels)
        self._release = release
        vars(self).update(kernels)

    def close(self) -> None:
        """Let go of the kernels. One that is still held elsewhere keeps working, and its code is freed with it."""
        release, self._release = self._release, lambda: None
        for name in self._kernels:
            del vars(self)[name]
        self._kernels = {}
        release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        Library.close(self)

    def __getitem__(self, name: str) -> Kernel:
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __getattr__(self, name: str) -> Kernel:
        known = ", ".join(vars(self).get("_kernels", ())) or "none"
        raise AttributeError(f"no public function named {name!r}; there are: {known}")

    def __repr__(self) -> str:
        return f"<Library of {', '.join(self._kernels)}>"
