"""`samebits probe`, on a compiler that is CPython with some edits."""

from pathlib import Path

import pytest

MINE = """
import re
import numpy as np
from samebits.harness.targets.base import Unsupported
from samebits.harness.targets.kit import Idiom, TypedTarget, imported, source_file

class Mine(TypedTarget):
    def build(self, text):
        if re.search(r":=|<<|np\\.(u?int(8|16|32)|uint|float|complex)", text):
            raise Unsupported("not yet\\nimport os")
        text = re.sub(r"a % b", "np.fmod(a, b) if b else a * 0", text)  # by design
        return imported(source_file(text.replace("a ^ b", "a | b")))  # a fault

    def translate(self, program, entry):
        kinds = [getattr(param.type, "dtype", param.type) for param in program.function(entry).params]
        if program.function(entry).kind == "plain" or {str(kind) for kind in kinds} - {"Int64", "Bool"}:
            raise Unsupported("only ufuncs of integers")
        return super().translate(program, entry)
"""


def test_only_clean_refusals_enter_the_dialect(samebits):
    Path("mine.py").write_text(MINE)
    status, reply = samebits("probe", "--targets", "mine:Mine", "--write", "dialect.py")
    names = {}
    exec(Path("dialect.py").read_text(), names)
    dialect = names["DIALECT"]
    assert status == 0 and list(dialect.lacks) == list(reply["lacks"]) and not dialect.gaps and "os" not in names
    assert {"kind:plain", "type:Float64", "op:shl:Int*", "flow:walrus"} <= set(dialect.lacks)
    assert not [item for item in dialect.lacks if not any(word in item for word in ("kind", "type", "shl", "walrus"))]
    assert set(reply["failures"]) == {"op:xor:Bool", "op:xor:Int*"}
    (modulo,) = [each for each in reply["departures"] if each["gap"] == "kit.NEGATIVE_DIVISION"]
    assert (modulo["operations"], modulo["others"]) == (["%"], ["//"])

    # Each line that is left to confirm is valid once it is taken out of its comment.
    confirmed = reply["dialect"].replace("# kit.only_in(", "kit.only_in(").replace('# "op:', '"op:')
    exec(confirmed, names)
    assert names["DIALECT"].gaps and "op:xor:Int*" in names["DIALECT"].lacks


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["--targets", "c"], 2, "not ours"),
        (["--targets", "mine:Mine", "--write", "mine.py"], 2, "exists already"),
        (["--targets", "mine:Mine"], 3, "must define `load`"),
    ],
)
def test_what_cannot_be_probed_says_why(samebits, arguments, status, complaint):
    Path("mine.py").write_text("from samebits.harness.targets.base import BaseTarget\nclass Mine(BaseTarget): ...\n")
    got, reply = samebits("probe", *arguments)
    assert got == status and complaint in reply["error"]
