"""What the released samebits 0.1.0 stored opens whole, and its ids still mean the same faults.

The files in data/released were written by that version, with QBE 1.2 and these commands. Never write them again with a
later one. FAULTY is a `qbe` that turns `xor` into `or`.

    project:   check negative_zero.py --targets qbe --no-workarounds
               QBE=FAULTY check mix.py --targets qbe
               QBE=FAULTY conform --targets qbe --only bitwise/Int32,Int32
               bench --targets c --only axpy --rounds 3 --scale 0.01
               fuzz --targets qbe --no-workarounds --seed 1 --kernels 8
               QBE=FAULTY known add --reason 'reported upstream' --link https://example.org/bugs/1
    campaign:  fuzz --targets c,qbe --no-workarounds --seed 3 --kernels 32, killed after its first finding

Each store is kept as SQLite's dump of it. The host's name and the paths of the two `qbe`s were replaced with neutral
ones, and the digests of the folders follow. The coverage files and the failed check's large case are left out.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import pytest
from samebits.harness.triage import Cause
from samebits.harness.triage.known import load_known
from samebits.harness.triage.known.editing import save
from samebits.oracles import casefile
from samebits.reports.benchmarks import BenchRun
from samebits.reports.conformance import results_of
from samebits.reports.findings import read_finding
from samebits.reports.store import BENCH, CONFORMANCE, open_store

DATA = Path(__file__).parent / "data" / "released"
OUT = Path(".samebits")
ZERO, XOR, CHECK = "1032f325", "4cb65ec2", "qbe/bitwise"


def unpack(name):
    shutil.copytree(DATA / name, ".", dirs_exist_ok=True)
    Path("out").rename(OUT)
    sql((OUT / "store.sql").read_text("utf-8"))


def sql(script):
    with closing(sqlite3.connect(OUT / "store.sqlite")) as connection:
        connection.executescript(script)


def ids(records):
    return sorted(record["id"] for record in records)


def holds(whole, part):
    """Whether `whole`, as JSON, has all of `part`. Later versions may add keys."""
    whole = json.loads(json.dumps(whole))
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return len(whole) == len(part) and all(map(holds, whole, part)) if isinstance(part, list) else whole == part


@pytest.fixture
def released(project, faulty, monkeypatch):
    unpack("project")
    monkeypatch.setenv("QBE", str(faulty("qbe", "s/=w xor /=w or /")))


def test_the_store_has_its_findings_runs_and_records(released):
    with open_store(OUT) as store:
        entries, runs, warnings = store.findings(), store.runs(), []
        (bench,), (result,) = store.records(BENCH), results_of(store.records(CONFORMANCE), warnings)
        assert store.coverage()["qbe"] and "reproduce.sh" in store.files(XOR)
    assert [(each.finding.id, each.state, each.finding.hits) for each in entries] == [
        (ZERO, "known", 1),
        (XOR, "known", 1),
    ]
    assert [each.finding for each in entries] == [read_finding(OUT / "findings" / name) for name in (ZERO, XOR)]
    assert [(run.command, run.summary["kernels"]) for run in runs] == [("check", 1), ("check", 1), ("fuzz", 8)]
    run = BenchRun.from_json(bench.body)
    assert holds(run.to_json(), bench.body) and len(run.times("axpy", "c")) == 3
    assert ([each.rule for each in result.failures], warnings) == (["bitwise"], [])


@pytest.mark.parametrize("name", [ZERO, XOR])
def test_a_findings_folder_loses_nothing(name):
    folder = DATA / "project/out/findings" / name
    finding = read_finding(folder)
    assert holds({"format": 1, **asdict(finding)}, json.loads((folder / "finding.json").read_bytes()))
    assert holds(Cause.from_json(finding.recognition).to_json(), finding.recognition)
    assert casefile.dumps(casefile.read_case(folder)) == (folder / "case.json").read_text()


def test_the_folders_alone_make_a_store(released):
    (OUT / "store.sqlite").unlink()
    with open_store(OUT) as store:
        assert sorted(each.finding.id for each in store.findings()) == [ZERO, XOR]


def test_the_report_shows_everything(released, samebits):
    assert samebits("report")[0] == 0
    pages = "".join(page.read_text("utf-8") for page in OUT.rglob("*.html"))
    assert all(word in pages for word in (ZERO, XOR, "axpy", "bitwise")) and "cannot be read" not in pages


def test_the_findings_replay(released, samebits):
    status, replayed = samebits("replay", ZERO, XOR, "--no-known")
    assert (status, ids(replayed["findings"])) == (1, [ZERO, XOR])


@pytest.mark.parametrize(("name", "arguments"), [(ZERO, ["negative_zero.py", "--no-workarounds"]), (XOR, ["mix.py"])])
def test_a_fault_gets_the_same_id_and_is_still_excused(released, samebits, name, arguments):
    check = ("check", *arguments, "--targets", "qbe", "--jobs", 1)
    status, found = samebits(*check, "--no-known", "--out", "unlisted")
    assert (status, ids(found["findings"])) == (1, [name])
    status, excused = samebits(*check, "--out", "listed")
    assert (status, excused["findings"]) == (0, [])
    assert [each["id"] for each in excused["known"] if each["hits"]] == [name]


def test_the_listed_check_is_still_excused(released, samebits):
    conform = ("conform", "--targets", "qbe", "--only", "bitwise/Int32,Int32", "--jobs", 1)
    assert (samebits(*conform)[0], samebits(*conform, "--no-known")[0]) == (0, 1)


def test_editing_the_known_faults_leaves_the_other_entries_as_they_were(released):
    path = Path("known-faults.toml")
    before = path.read_text()
    assert [fault.id for fault in load_known().faults] == [ZERO, XOR, CHECK]
    save(path, dropped=[CHECK])
    assert path.read_text() == before[: before.rindex("\n[[fault]]")]


def test_the_killed_campaign_is_finished(samebits):
    unpack("campaign")
    with open_store(OUT) as store:
        (run,) = store.runs()
    # No kernel leaves this count, so it shows that the checkpoint's counts went on and were not made again.
    sql("UPDATE checkpoints SET state = json_set(state, '$.tally.notes.restored', 1)")
    status, done = samebits("fuzz", "--resume", "--jobs", 1)
    assert (status, done["run"], done["ending"], done["kernels"]) == (1, run.id, "finished", 32)
    assert ZERO in ids(done["findings"]) and done["notes"]["restored"] == 1


@pytest.mark.parametrize(
    ("table", "column", "place", "field"),
    [
        ("checkpoints", "state", "$.tally.targets.c.kernels.agreed", ".kernels"),
        ("checkpoints", "state", "$.ledger.found", "$.ledger.found"),
        ("checkpoints", "state", "$.ledger.causes[0].broken", "$.broken"),
        ("checkpoints", "state", "$.schedule.given", "$.schedule.given"),
        ("runs", "options", "$.kernels", "$.kernels"),
        ("findings", "record", "$.statements", "$.statements"),
    ],
)
def test_a_damaged_field_is_named(samebits, table, column, place, field):
    unpack("campaign")
    sql(f"UPDATE {table} SET {column} = json_set({column}, '{place}', 'text')")
    status, reply = samebits("fuzz", "--resume", "--jobs", 1)
    assert status in (2, 3) and field in reply["error"] and "store" in reply["error"], reply
    assert "harness itself" not in reply["error"]
