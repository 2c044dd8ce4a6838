"""The default reproducers hold the target's own code. Each is run here in a Python that cannot import samebits."""

import subprocess
import sys
from pathlib import Path

import pytest
from samebits.harness.targets import TargetSettings, make_targets
from samebits.oracles.reader import read_text

WITHOUT_SAMEBITS = "import sys\nsys.modules['samebits'] = None\nimport numpy as np\n"
KERNEL = "from postpyc import vectorize\n\n\n@vectorize\ndef less(a: int, b: int) -> int:\n    return a - b\n"
HEAD = """\
import functools
import os
from dataclasses import dataclass

import numpy as np
from samebits.harness.targets import kit
from samebits.harness.targets.base import BaseTarget, Functions, Kernel, Refused, Unsupported
from samebits.harness.targets.dialect import Dialect
from samebits.harness.targets.kit import Idiom, TypedTarget, imported, source_file
from samebits.oracles.ordinary.subjects import function_of
"""
BASES = """
from samebits.harness.targets.base import BaseTarget

STEP = 3

class Base(BaseTarget):
    def load(self, kernel):
        return STEP
"""
TARGETS = {
    "constants": """
os.environ["MINE"] = "1"
TABLE = {"a": 1}
TABLE["b"] = 2
TABLE.update(c=3)
CALLS = 0

@functools.cache
def same(kernel: Kernel):
    global CALLS
    CALLS += sum(TABLE.values())
    return CALLS + int(os.environ["MINE"])

class Mine(BaseTarget):
    dialect = Dialect(lacks=("kind:plain",))

    def load(self, kernel: Kernel):
        if "a - b" not in kernel.text:
            raise Unsupported(kernel.entry)
        return same(0)
""",
    "fields": """
@dataclass(frozen=True)
class Mine(BaseTarget):
    level: int = 2
    START = 3
    TWICE = staticmethod(lambda x: 2 * x)

    @property
    def size(self):
        return Mine.TWICE(self.level) + self.START

    def load(self, kernel):
        return self.size
""",
    "signature": """
class Mine(BaseTarget):
    def load(self, kernel):
        function = kernel.function
        assert (function.kind, str(function.returns)) == ("vectorize", "Int64")
        return sum(len(param.type.numpy_name) for param in function.params) - 3
""",
    "batch": """
class Mine(BaseTarget):
    def load(self, kernel):
        return 7

    def compile(self, kernels):
        return Functions(self.load_each(kernels))
""",
    "inherited": """
from bases import Base as Parent

class Mine(Parent):
    def load(self, kernel):
        return super().load(kernel) + 4
""",
    "module_of_the_kit": """
class Mine(BaseTarget):
    def load(self, kernel):
        return kit.imported(kit.source_file("value = 7")).value
""",
}
TYPED = """
class Mine(TypedTarget):
    idiom = Idiom(imports="# for my compiler")

    def build(self, text):
        return imported(source_file(text.replace(" - ", " + ")))
"""


def target_of(text):
    Path("bases.py").write_text(BASES)
    Path("mine.py").write_text(HEAD + text)
    return make_targets([f"{Path('mine.py').absolute()}:Mine"], TargetSettings())[0]


def run_alone(script, start=WITHOUT_SAMEBITS, folder="/"):
    assert str(Path.cwd()) not in script
    done = subprocess.run([sys.executable, "-c", start + script], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout.strip() or done.stderr


@pytest.mark.parametrize("name", TARGETS)
def test_a_script_does_what_load_does(project, name):
    target = target_of(TARGETS[name])
    kernel = target.kernel(read_text(KERNEL).program, "less")
    assert run_alone(f"{target.script(kernel)}print(kernel)") == (0, "7")


def test_a_target_that_cannot_be_copied_says_why_and_still_names_no_path(project):
    target = target_of(
        "class Mine(BaseTarget):\n    def load(self, kernel):\n        return kernel.program.functions[0].name"
    )
    script = target.script(target.kernel(read_text(KERNEL).program, "less"))
    assert script.startswith("# This script needs samebits, since it reads the kernel's `program`.")
    assert run_alone(f"{script}print(kernel)", start="", folder=project) == (0, "less")


def test_the_scripts_for_ordinary_python_and_for_an_invalid_program(project):
    target = target_of("""
class Mine(BaseTarget):
    def compile_function(self, subject, arguments):
        function = function_of(subject)
        return lambda *values: function(*values) + subject.source.read().count("def")

    def accept(self, source):
        raise Refused(source)
""")
    script = target.function_script("def kernel(a):\n    return 2 * a\n", "kernel", (3,))
    assert run_alone(f"{script}print(python(3), compiled(3))") == (0, "6 7")
    assert run_alone(target.accepting_script("x = (") + "print(accepted)") == (0, "False")


def test_a_finding_shows_what_the_compiler_was_given_and_can_be_filed_as_it_stands(samebits):
    Path("kernels.py").write_text(KERNEL)
    Path("mine.py").write_text(HEAD + TYPED)
    status, reply = samebits("reduce", "kernels.py", "--targets", "mine:Mine", "--seconds", 0)
    folder = Path(reply["findings"][0]["folder"])
    report = (folder / "report.md").read_text()
    assert (status, reply["findings"][0]["culprit"]) == (1, "mine:Mine")
    assert "## As the compiler was given it\n\n```python\n# for my compiler\n" in report
    assert "The reproducer was run once, and shows the fault.\n" in report
    status, output = run_alone((folder / "reproduce.py").read_text())
    assert status == 1 and output.startswith("expected")
