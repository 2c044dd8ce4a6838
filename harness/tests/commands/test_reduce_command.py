"""`samebits reduce`, as users run it."""

import json
from pathlib import Path

import pytest

KERNELS = """\ufefffrom postpyc import guvectorize\r
from postyp import Array, Float64\r
\r
def fine(x: Float64) -> Float64:\r
\treturn x * 2.0\r
\r
@guvectorize([], "(n)->()")\r
def größe(a: Array[Float64], out: Array[Float64]) -> None:\r
\ttotal = 0.0\r
\tfor i in range(len(a)):\r
\t\ttotal += a[i] - total / 4.0\r
\tout[0] = total\r
"""


@pytest.fixture(autouse=True)
def kernels(tmp_path):
    (tmp_path / "my kernels.py").write_bytes(KERNELS.encode())


def test_a_users_file_and_then_its_finding(shell, tmp_path):
    qbe = shell.faulty("qbe", """sed -i 's/ sub / add /' "$file" """)
    first = shell("reduce", "my kernels.py", "--targets", "qbe", QBE=qbe)
    (finding,) = first.data["findings"]
    assert (first.status, finding["culprit"], finding["statements"]) == (1, "qbe", 1)
    assert (tmp_path / "my kernels.py").read_bytes() == KERNELS.encode()
    folder = tmp_path / finding["folder"]
    assert {"kernel.py", "case.json", "report.md", "reproduce.sh"} <= {path.name for path in folder.iterdir()}

    (record,) = (path for path in folder.glob("*.json") if path.name != "case.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"hits": 12}))
    (again,) = shell("reduce", finding["id"], QBE=qbe).data["findings"]
    assert (again["id"], again["hits"], again["source"]) == (finding["id"], 12, finding["source"])

    mended = shell("reduce", Path(finding["folder"], "kernel.py"))
    assert (mended.status, mended.data["findings"]) == (0, [])
    assert record.exists()


@pytest.mark.parametrize("reference", ["missing.py", "0123abcd"])
def test_what_does_not_exist_is_named(shell, reference):
    finished = shell("reduce", reference)
    assert finished.status == 2
    assert reference in finished.errors
