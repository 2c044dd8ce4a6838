import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def gnu_as(tmp_path_factory):
    """Gives the bytes that GNU as and ld make of a listing, placed at address 0."""

    def assemble(machine, text):
        folder, prefix = tmp_path_factory.mktemp("as"), f"{machine}-linux-gnu-"
        if not shutil.which(f"{prefix}as"):
            pytest.skip(f"{prefix}as is not installed")
        (folder / "code.s").write_text(text)
        for tool, *arguments in (
            ("as", "code.s", "-o", "code.o"),
            ("ld", "-Ttext=0", "-e0", "code.o", "-o", "code"),
            ("objcopy", "-Obinary", "-j.text", "code", "code.bin"),
        ):
            done = subprocess.run([prefix + tool, *arguments], cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr[:3000]
        return (folder / "code.bin").read_bytes()

    return assemble
