"""A reproducer for a Vulkan driver: SPIR-V assembly, one buffer as data, and a runner that needs only Python."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from ....oracles.case import Result
from ....reports.redaction import without_secrets
from ..replaying import disassemble, shader_image
from ..staging import Staged
from .elements import elements

FORMAT = 1


def vulkan_reproducer(
    emitted: Mapping[str, bytes],
    staged: Staged,
    expected: Sequence[Result],
    device: str,
    environment: Mapping[str, str],
) -> dict[str, str]:
    buffer, shift, dispatches = shader_image(emitted, staged, 0)
    checks = [each._replace(offset=each.offset + shift)._asdict() for each in elements(staged.results, expected)]
    run = {
        "format": FORMAT,
        "device": device,
        "environment": without_secrets(environment.items()),
        "buffer": buffer.hex(),
        "operands_from": shift,
        "dispatches": [{"invocations": count, "arguments": arguments.hex()} for count, arguments in dispatches],
        "expected": checks,
    }
    return {
        "reproduce.py": (Path(__file__).parent / "vulkan_runner.py").read_text(encoding="utf-8"),
        "shader.spvasm": disassemble(emitted[f"{staged.export.name}.spv"]),
        "dispatch.json": json.dumps(run, indent=1) + "\n",
    }
