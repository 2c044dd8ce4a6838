import json
from dataclasses import replace

import pytest
from samebits.reports.decoding import RecordError
from samebits.reports.findings import Finding, read_finding, write_finding
from samebits.reports.markdown import fenced, report, table

FINDING = Finding("3fa9c1d2", "qbe", "wrong-value", "`a * b` on <Int8> is *wrong*", reproducer=["reproduce.sh"])


def test_a_finding_is_replaced_whole_but_a_users_notes_stay(tmp_path):
    folder = tmp_path / FINDING.id
    write_finding(folder, FINDING, {"reproduce.sh": "#!/bin/sh\n"})
    assert (folder / "reproduce.sh").stat().st_mode & 0o100
    (folder / "notes.txt").write_text("mine")
    newer = replace(FINDING, hits=5, reproducer=["reproduce.py"])
    write_finding(folder, newer, {"reproduce.py": ""})
    assert read_finding(folder) == newer
    assert sorted(path.name for path in folder.iterdir()) == ["finding.json", "notes.txt", "reproduce.py"]


def test_a_failed_write_leaves_the_old_finding(tmp_path):
    folder = tmp_path / FINDING.id
    write_finding(folder, FINDING, {})
    with pytest.raises(OSError):
        write_finding(folder, replace(FINDING, hits=5), {"no/such/folder": ""})
    assert read_finding(folder) == FINDING
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"format": 2}',
        '{"format": 1}',
        json.dumps({"format": 1, "id": 3}),
        pytest.param("[" * 10**5, id="deep"),
    ],
)
def test_a_damaged_or_newer_record_is_a_clear_error(tmp_path, text):
    (tmp_path / "finding.json").write_text(text)
    with pytest.raises(RecordError, match=r"finding\.json"):
        read_finding(tmp_path)


def test_users_text_stays_text():
    assert report(FINDING).startswith("# qbe: `a * b` on \\<Int8> is \\*wrong\\*\n")
    assert fenced("x = '```'").startswith("````\n")
    assert table([{"Name": "a | b\nc"}]).endswith("| a \\| b c |")
