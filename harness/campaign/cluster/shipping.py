"""Jobs and their results as bytes, which mean the same on machines that keep their tools in different places."""

from __future__ import annotations

import hashlib
import io
import os
import pickle
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ....compiler.options import Tools
from ....oracles.nesting import deep_recursion

_PACKAGES = ("compiler", "generators", "harness", "oracles", "reports")


@dataclass(frozen=True, slots=True)
class PackedJob:
    """A job to send. `variables` are the sender's CC, QBE and SPIRV_VAL, if set. Other tools are the receiver's own."""

    campaign: str
    code: str
    variables: Mapping[str, str]
    targets: bytes
    job: bytes = b""


def tool_variables(tools: Tools) -> dict[str, str]:
    commands = {item.name.upper(): getattr(tools, item.name) for item in fields(tools)}
    return {name: shlex.join(command) for name, command in commands.items() if os.environ.get(name, "").strip()}


def code_digest() -> str:
    """Hashes samebits' source, since another version of the generator would make other kernels from a seed."""
    root, digest = Path(__file__).parents[3], hashlib.sha256()
    for path in sorted(path.relative_to(root) for name in _PACKAGES for path in (root / name).rglob("*.py")):
        if "tests" not in path.parts:
            digest.update((root / path).read_bytes())
    return digest.hexdigest()[:12]


@deep_recursion()
def pack(value: object, own: Tools) -> bytes:
    """Pickles `value`, leaving out each tool that equals the one in `own`, so that the receiver uses its own."""

    class Packer(pickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if type(obj) is not Tools:
                return NotImplemented
            return _own_tools, ({name: tool for name, tool in vars(obj).items() if tool != getattr(own, name)},)

    Packer(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def unpack(data: bytes, own: Tools) -> Any:
    class Unpacker(pickle.Unpickler):
        def find_class(self, module_name: str, global_name: str, /) -> Any:
            if (module_name, global_name) == (__name__, _own_tools.__name__):
                return lambda others: _own_tools(others, own)
            return super().find_class(module_name, global_name)

    return Unpacker(io.BytesIO(data)).load()


def _own_tools(others: Mapping[str, Any], own: Tools) -> Tools:
    return replace(own, **others)
