"""postc, the compiler of POST Python kernels to C, QBE and Vulkan."""

from .api import build, load
from .errors import CompileError

__all__ = ["CompileError", "build", "load"]
