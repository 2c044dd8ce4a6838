"""postc, the compiler of POST Python kernels to C, QBE, machine code and Vulkan."""

from typing import TYPE_CHECKING, Any

from .errors import CompileError

if TYPE_CHECKING:
    from .api import build, load, to_device

__all__ = ["CompileError", "build", "load", "to_device"]


def __getattr__(name: str) -> Any:
    # Importing one module, such as `options`, need not import the whole compiler.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)
