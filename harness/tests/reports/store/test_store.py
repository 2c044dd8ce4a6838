"""The store by itself: the life cycle, folders, merging, migration, and files that cannot be used."""

import select
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from samebits.reports.findings import Finding, folder_of, read_finding, write_finding
from samebits.reports.store import BENCH, FILE_NAME, Issue, StoreError, open_store, read_store
from samebits.reports.store.database import Database
from samebits.reports.store.pruning import Retention, prune
from samebits.reports.store.schema import MERGED_TABLES, MIGRATIONS

FINDING = Finding("3fa9c1d2", "qbe", "crash", "it's '; DROP TABLE runs", 2, ["qbe"], reproducer=["reproduce.sh"])
FILES = {"kernel.py": "# é\n", "case.json": "{}", "reproduce.sh": "#!/bin/sh\n"}


def live(store, story, finding=FINDING):
    """F: a campaign meets it. f, a: a replay fails, or agrees. Each word is one occasion."""
    for word in story.split():
        batch = None
        for letter in word:
            run = store.start_run("fuzz", batch=batch)
            batch = run.batch
            if letter == "F":
                store.save_finding(run, finding, FILES)
            else:
                store.record_replay(run, finding.id, letter == "f")
    return store.finding(finding.id)


def contents(store):
    return {table: sorted(store.database.rows(f"SELECT * FROM {table}")) for table in MERGED_TABLES}


@pytest.mark.parametrize(
    ("story", "flaky", "state", "kinds"),
    [
        ("F", False, "new", "found"),
        ("FF", False, "new", "found seen"),
        ("F f", False, "known", "found seen"),
        ("F a a", False, "fixed", "found fixed agreed"),
        ("F a F f", False, "regressed", "found fixed regressed seen"),
        ("F a f a", False, "fixed", "found fixed regressed fixed"),
        ("F aF", False, "known", "found agreed seen"),
        ("F a a F a", True, "known", "found agreed agreed seen agreed"),
        ("F a a a", True, "fixed", "found agreed agreed fixed"),
    ],
)
def test_the_life_cycle(tmp_path, story, flaky, state, kinds):
    with read_store(tmp_path) as store:
        entry = live(store, story, replace(FINDING, flaky=flaky))
    assert (entry.state, [event.kind for event in entry.history]) == (state, kinds.split())
    assert entry.finding.hits == 2 * story.count("F")
    assert not list(tmp_path.iterdir())


def test_a_listed_finding_is_known_until_it_is_fixed(tmp_path):
    with read_store(tmp_path) as store:
        store.set_listed(FINDING.id, "upstream knows")
        assert (live(store, "F").state, live(store, "a").state, live(store, "F").state) == ("known", "fixed", "known")
        store.set_listed(FINDING.id, None)
        assert store.changes(store.runs()[-1].batch)["regressed"] == [store.finding(FINDING.id)]
        assert store.finding(FINDING.id).state == "regressed"


def test_a_clock_that_was_ahead_does_not_undo_a_fix(tmp_path):
    with read_store(tmp_path) as store:
        store.save_finding(store.start_run("fuzz"), FINDING, FILES, at=4e9)
        assert live(store, "a").state == "fixed"


@pytest.mark.parametrize("opening", [open_store, read_store])
def test_a_folder_from_before_the_store_opens_whole(tmp_path, opening):
    write_finding(folder_of(tmp_path, FINDING.id), FINDING, FILES)
    write_finding(folder_of(tmp_path, "newer"), replace(FINDING, id="newer"), FILES)
    (newer := folder_of(tmp_path, "newer") / "finding.json").write_text('{"format": 99}')
    for _ in range(2):
        with opening(tmp_path) as store:
            [entry], [warning] = store.findings(), store.warnings
            assert (entry.finding, entry.state, store.files(FINDING.id)) == (FINDING, "new", FILES)
    assert "newer" in warning and newer.read_text() == '{"format": 99}'


def test_folders_are_kept_in_step(tmp_path):
    folder = folder_of(tmp_path, FINDING.id)
    with open_store(tmp_path) as store:
        live(store, "F F")
    (folder / "notes.txt").write_text("mine")
    write_finding(folder, replace(read_finding(folder), cause="reduced further"), FILES | {"kernel.py": "small"})
    open_store(tmp_path).close()
    # As a kill between the two renames leaves it.
    shutil.copytree(folder, folder.with_name(f".{FINDING.id}.99999999.new"))
    folder.rename(folder.with_name(f".{FINDING.id}.99999999.old"))
    open_store(tmp_path).close()
    assert list(folder.parent.iterdir()) == [folder] and (folder / "notes.txt").read_text() == "mine"
    shutil.rmtree(folder)
    open_store(tmp_path).close()
    assert read_finding(folder) == replace(FINDING, cause="reduced further", hits=4)
    assert (folder / "kernel.py").read_text() == "small" and (folder / "reproduce.sh").stat().st_mode & 0o100


def test_merging_adds_up_in_any_order_and_twice_changes_nothing(tmp_path):
    for name, story in (("a", "F"), ("b", "F a")):
        with open_store(tmp_path / name) as store:
            live(store, story)
            store.add_record(BENCH, {"from": name})
            store.put_issue(Issue("Team/Repo" if name == "a" else "team/repo", FINDING.id, 1, "", name))
            store.put_coverage(store.start_run("fuzz", batch="shards"), {"c": [["+", "Int8", 2], ["-", "Int8", 0]]})
    write_finding(folder_of(tmp_path / "old", "0ld"), replace(FINDING, id="0ld"), FILES)
    results = []
    for order in (["a", "b", "old"], ["old", "b", "a"]):
        with open_store(tmp_path / "".join(order)) as store:
            assert store.merge(*(read_store(tmp_path / name) for name in order))["observations"] == 4
            results.append(contents(store))
            assert not any(store.merge(*(read_store(tmp_path / name) for name in order)).values())
            assert contents(store) == results[0]
            assert (store.finding(FINDING.id).state, read_finding(folder_of(store.out, FINDING.id)).hits) == (
                "fixed",
                4,
            )
            assert [issue.state for issue in store.issues("TEAM/repo")] == ["b"]
            assert [record.body["from"] for record in store.records(BENCH)] == ["a", "b"]
            assert store.coverage() == {"c": [["+", "Int8", 4], ["-", "Int8", 0]]}


@pytest.mark.parametrize(("name", "file"), [("../escaped", "kernel.py"), ("plain", "../../escaped")])
def test_a_merged_name_that_is_a_path_is_refused(tmp_path, name, file):
    with read_store(tmp_path / "other") as other, open_store(tmp_path / "out") as store:
        other.save_finding(other.start_run("fuzz"), replace(FINDING, id=name), {file: ""})
        with pytest.raises(StoreError, match="not a plain file name"):
            store.merge(other)
        assert store.runs() == []
    assert not list(tmp_path.rglob("escaped"))


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def zero_a_page(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + bytes(4096) + data[8192:])


SPOILERS = {
    "has version 99": lambda path: sql(path, "PRAGMA user_version = 99"),
    "another program's": lambda path: sql(path, "PRAGMA application_id = 1"),
    "damaged .file is not a database": lambda path: path.write_text("not a database, " * 100),
    "damaged .database disk": lambda path: path.write_bytes(path.read_bytes()[:20000]),
    "damaged": zero_a_page,
    "damaged .it is empty": lambda path: path.write_bytes(b""),
    "damaged .its version": lambda path: sql(path, "PRAGMA user_version = -1"),
    "damaged .records is missing": lambda path: sql(path, "DROP TABLE records"),
    "damaged .issues is missing": lambda path: sql(path, "ALTER TABLE issues DROP COLUMN url"),
    "damaged .a record is not JSON": lambda path: sql(path, "UPDATE findings SET record = '{'"),
}


@pytest.mark.parametrize("opening", [open_store, read_store])
@pytest.mark.parametrize("message", SPOILERS)
def test_a_store_that_cannot_be_used_is_left_as_it_is(tmp_path, opening, message):
    with open_store(tmp_path) as store:
        live(store, "F")
    SPOILERS[message](path := tmp_path / FILE_NAME)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        opening(tmp_path).findings()
    assert path.read_bytes() == before


def test_a_full_disk_costs_only_the_write_that_met_it(tmp_path):
    with open_store(tmp_path) as store:
        live(store, "F")
        before = contents(store)
        store.database.rows("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="the disk is full"), store.transaction():
            store.save_finding(store.start_run("fuzz"), FINDING, {"kernel.py": "#" * 100_000})
    with open_store(tmp_path) as store:
        assert contents(store) == before


def test_a_migration_keeps_the_data_and_one_that_fails_changes_nothing(tmp_path):
    with open_store(tmp_path) as store:
        live(store, "F")
    path, added = tmp_path / FILE_NAME, ("ALTER TABLE findings ADD COLUMN owner", "UPDATE findings SET owner = id")
    before = path.read_bytes()
    with pytest.raises(StoreError):
        Database(path, migrations=[*MIGRATIONS, added, ("DROP TABLE absent",)])
    with closing(Database(path, in_memory=True, migrations=[*MIGRATIONS, added])) as copy:
        assert copy.rows("SELECT owner FROM findings") == [(FINDING.id,)]
    assert path.read_bytes() == before
    for _ in range(2):
        Database(path, migrations=[*MIGRATIONS, added]).close()
    assert sql(path, "SELECT owner, user_version FROM findings, pragma_user_version") == [
        (FINDING.id, len(MIGRATIONS) + 1)
    ]


WRITER = """
import sys
from pathlib import Path
from samebits.reports.findings import Finding
from samebits.reports.store import open_store

with open_store(Path(sys.argv[1])) as store:
    for number in range(10**6):
        run = store.start_run("fuzz")
        store.save_finding(run, Finding(f"f{number % 3}", "c", "crash", "", 1, ["c"]), {"kernel.py": "#" * 20000})
        print(run.id, flush=True)
        if number == 7:  # SQLite's lock is not fair, so one that went on would starve the others.
            sys.stdin.read()
"""


def test_writers_at_once_that_are_killed_lose_nothing_that_they_reported(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    writers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    try:
        reported = [writer.stdout.readline() for writer in writers for _ in range(8)]
        for writer in writers:
            writer.stdin.close()
        for _ in range(8):
            [ready, *_], _, _ = select.select([writer.stdout for writer in writers], [], [])
            reported.append(ready.readline())
    finally:
        for writer in writers:
            writer.kill()
    for writer in writers:
        with writer:
            reported += writer.stdout.read().split()
    with open_store(tmp_path) as store:
        entries = store.findings()
    assert {event.run for entry in entries for event in entry.history} >= set(map(str.strip, reported))
    assert [read_finding(path) for path in sorted((tmp_path / "findings").iterdir())] == sorted(
        (entry.finding for entry in entries), key=lambda finding: finding.id
    )


def test_pruning_stops_the_growth_and_changes_no_state(tmp_path):
    keep = Retention(runs=5, records=2, coverage=2, checkpoints=1, events=3)
    with read_store(tmp_path) as store:
        live(store, "F a F", regressed := replace(FINDING, id="regressed"))
        live(store, "F a a a", flaky := replace(FINDING, id="flaky", flaky=True))
        store.save_finding(store.start_run("fuzz"), replace(FINDING, id="ancient"), FILES, at=1)
        store.record_replay(store.start_run("replay"), "ancient", False, at=2)
        sizes = []
        for _ in range(30):
            live(store, "F"), live(store, "f", regressed), live(store, "a", flaky)
            store.add_record(BENCH, {})
            store.put_coverage(store.runs()[-1], {})
            prune(store, keep)
            sizes.append({table: len(rows) for table, rows in contents(store).items()})
        assert sizes[15] == sizes[-1]
        assert [entry.state for entry in store.findings()] == ["regressed", "fixed", "known"]


@pytest.mark.parametrize("order", [("-0.0", "3.0"), ("3.0", "-0.0")])
def test_a_wrong_value_is_kept_before_a_wrong_sign_of_zero(tmp_path, order):
    def save(store, got):
        row = {"Element": "result 0", "Expected": "0.0", "Got": got}
        store.save_finding(store.start_run("fuzz"), Finding("aa", "qbe", "wrong-value", "", differences=[row]), {})

    with read_store(tmp_path) as one, read_store(tmp_path) as merged:
        for got in order:
            save(one, got)
            with read_store(tmp_path) as shard:
                save(shard, got)
                merged.merge(shard)
        assert [store.finding("aa").finding.differences[0]["Got"] for store in (one, merged)] == ["3.0", "3.0"]
