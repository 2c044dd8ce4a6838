"""Running `samebits` in a process of its own."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass

from samebits.compiler.options import Tools


@dataclass
class Finished:
    status: int
    data: dict
    errors: str


@dataclass
class Shell:
    """Runs `samebits` as a user would, in a folder of its own."""

    folder: os.PathLike

    def start(self, *arguments, **variables):
        (self.folder / "tmp").mkdir(exist_ok=True)
        return subprocess.Popen(
            [sys.executable, "-m", "samebits.harness.cli", *map(str, arguments), "--json"],
            cwd=self.folder,
            env=os.environ | {"TMPDIR": str(self.folder / "tmp")} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process):
        try:
            output, errors = process.communicate(timeout=600)
        finally:
            process.kill()
        assert "Traceback" not in errors, errors
        assert not list((self.folder / "tmp").iterdir())
        return Finished(process.returncode, json.loads(output), errors)

    def __call__(self, *arguments, **variables):
        return self.finish(self.start(*arguments, **variables))

    def faulty(self, tool, script):
        """A `cc` or `qbe` that first runs `script` on each source file, which is in "$file"."""
        path = self.folder / f"faulty {tool}"
        real = shlex.join(getattr(Tools.from_environment(), tool))
        loop = f'for file; do case "$file" in *.ssa | *.c) {script} ;; esac; done'
        path.write_text(f'#!/bin/sh\n{loop}\nexec {real} "$@"\n')
        path.chmod(0o755)
        return str(path)
