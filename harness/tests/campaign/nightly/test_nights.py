"""A fault's whole life over several nights, and the parts of a night."""

import os
import re
import shlex
import shutil
import signal
import time
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest
from samebits.harness.campaign.nightly import benchmarking
from samebits.harness.campaign.nightly.shares import shares_of
from samebits.harness.campaign.options import CampaignOptions, run_to_resume
from samebits.harness.campaign.reducing import due_for_reduction, reduce_all
from samebits.harness.commands import nightly
from samebits.harness.errors import BadInput
from samebits.harness.judge import Judge
from samebits.harness.judge.pool import JudgePool
from samebits.harness.replies import Reply
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.tests.reports.dashboard import histories
from samebits.harness.tests.reports.filing.github import FakeGitHub
from samebits.harness.tests.shell import Shell
from samebits.harness.triage import Failure
from samebits.harness.triage.findings import unreduced_bundle
from samebits.harness.userfiles import tasks_for
from samebits.reports.benchmarks import BenchRun, Measurement
from samebits.reports.findings import Finding
from samebits.reports.news import news_of, read_history
from samebits.reports.nightly import Night, summary_of
from samebits.reports.store import open_store, read_store
from samebits.reports.store.pruning import Retention, prune

ONE = ("--jobs", 1)
NIGHT = ("nightly", "--targets", "qbe", "--engines", "random", "--no-bench", "--seed", 1, "--time", "1s", *ONE)


@pytest.fixture(autouse=True)
def keep_signal_handlers(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)


@pytest.mark.slow
def test_a_planted_fault_is_found_filed_once_closed_and_reopened(samebits, tmp_path):
    planted = Shell(tmp_path).faulty("qbe", """sed -i 's/ sub / add /' "$file" """)
    # A number of kernels, not a time, makes it certain on a machine of any speed.
    _, first = samebits("fuzz", "--targets", "qbe", "--seed", 1, "--kernels", 16, "--stop-after", 1, *ONE, QBE=planted)
    [name] = [finding["id"] for finding in first["findings"]]

    with FakeGitHub() as github:

        def night(**tools):
            _, data = samebits(*NIGHT, **tools)
            assert samebits("file", "--repo", github.repo, "--send", **github.environment)[0] == 0
            with read_store(tmp_path / ".samebits") as store:
                state = store.finding(name).state
            [issue] = [issue for issue in github.issues if name in issue["body"]]
            change = [kind for kind, names in data["changes"].items() if name in names]
            assert name in (tmp_path / data["summary"]).read_text() and (tmp_path / data["report"]).exists()
            return change, state, issue["state"], len(github.comments.get(issue["number"], ()))

        assert night(QBE=planted) == (["found"], "known", "open", 0)
        assert night(QBE=planted) == ([], "known", "open", 0)
        assert night(QBE="/nowhere/qbe") == ([], "known", "open", 0)
        assert night() == (["fixed"], "fixed", "closed", 1)
        assert night(QBE=planted) == (["regressed"], "regressed", "open", 2)


def test_what_was_kept_unreduced_gives_way_to_its_cause(samebits, tmp_path):
    planted = Shell(tmp_path).faulty("qbe", """sed -i 's/ sub / add /' "$file" """)
    (tmp_path / "k.py").write_text("def kernel(a: int, b: int) -> int:\n    return (a - b) * 3\n")
    with mock.patch.dict(os.environ, QBE=planted), Judge() as judge, open_store(tmp_path / ".samebits") as store:
        [task], [target] = tasks_for(tmp_path / "k.py").values(), make_targets(["qbe"], TargetSettings())
        raw = unreduced_bundle(Failure(task, target, judge.judge([task], [target])[0].verdicts["qbe"]), "")
        run = store.start_run("nightly")
        for name in ("raw1", "raw2", "raw3"):
            store.save_finding(run, replace(raw.finding, id=name), raw.files)
        (notes := tmp_path / ".samebits/findings/raw1/notes.txt").write_text("mine")
        with JudgePool(1) as pool:
            reduce_all(pool, store, run, due_for_reduction(store, run.batch)[:2])
        left, cause = (entry.finding for entry in store.findings())
    assert (left.id, cause.reduced, cause.hits, cause.statements) == ("raw3", True, 2, 1)
    assert [finding["id"] for finding in samebits("reduce", "raw3", QBE=planted)[1]["findings"]] == [cause.id]
    with read_store(tmp_path / ".samebits") as store:
        assert [entry.finding.id for entry in store.findings()] == [cause.id]
    assert list(notes.parent.iterdir()) == [notes]


def stored_finding(tmp_path, **changes):
    """Saves a finding whose kernel is `a - b`, and returns a QBE on which it is wrong."""
    planted = Shell(tmp_path).faulty("qbe", """sed -i 's/ sub / add /' "$file" """)
    (tmp_path / "k.py").write_text("def kernel(a: int, b: int) -> int:\n    return a - b\n")
    with mock.patch.dict(os.environ, QBE=planted), Judge() as judge, open_store(tmp_path / ".samebits") as store:
        [task], [target] = tasks_for(tmp_path / "k.py").values(), make_targets(["qbe"], TargetSettings())
        raw = unreduced_bundle(Failure(task, target, judge.judge([task], [target])[0].verdicts["qbe"]), "")
        store.finish_run(run := store.start_run("check"), {})
        store.save_finding(run, replace(raw.finding, id="old", reduced=True, **changes), raw.files)
    return planted


@pytest.fixture
def campaigns(monkeypatch):
    """Stands in for a night's campaigns. Each takes its results from the list, or else agrees. Keeps their orders."""

    def fuzz(ui, session, order, *_):
        made.orders.append(order)
        agreed = {"agreed": 20, "failed": 0, "unsupported": 0, "unjudged": 0}
        data = {"run": "", "engine": order.engine, "targets": dict.fromkeys(order.targets, agreed), "kernels": 20}
        data |= {"comparisons": 1, "seconds": 1, "unexamined": {}, "ending": "time", "findings": []}
        return Reply(data | {"compiled_nothing": []} | (made.results.pop(0) if made.results else {}))

    made = SimpleNamespace(orders=[], results=[])
    monkeypatch.setattr(nightly, "fuzz", fuzz)
    return made


def first_page(tmp_path):
    return re.search("<h1>(.*)</h1>", (tmp_path / ".samebits/report/index.html").read_text())[1]


def test_untraced_failures_fail_the_night_and_head_its_pages(samebits, tmp_path, campaigns):
    campaigns.results.append({"unexamined": {"qbe wrong-value": 3}})
    status, data = samebits(*NIGHT)
    assert (status, data["news"], data["unexamined"]) == (1, True, {"qbe wrong-value": 3})
    assert "3 not traced" in (tmp_path / data["summary"]).read_text().splitlines()[0]
    assert first_page(tmp_path) == "3 failures not traced"


@pytest.mark.parametrize(("attempts", "expected"), [(1, 0), (2, 3)])
def test_a_campaign_that_had_no_time_for_a_kernel_is_given_some(samebits, campaigns, attempts, expected):
    idle = {"qbe": {"agreed": 0, "failed": 0, "unsupported": 0, "unjudged": 0}}
    nothing = {"kernels": 0, "targets": idle, "error": "the target qbe judged nothing"}
    campaigns.results += [nothing, nothing | {"ending": "finished"}][:attempts]
    assert samebits(*NIGHT)[0] == expected
    assert [order.kernels for order in campaigns.orders] == [None, 16]


def test_a_night_does_not_pass_over_an_open_finding(samebits, tmp_path, campaigns):
    planted, on_c = stored_finding(tmp_path), (*NIGHT, "--targets", "c")
    status, data = samebits(*on_c, QBE="/nowhere/qbe")
    assert status == 3 and "`old` was open, and its kernel was not judged" in data["error"]
    with open_store(tmp_path / ".samebits") as store:
        store.set_listed("old", "by another file")
    status, data = samebits(*on_c, "--no-known", QBE=planted)
    assert (status, [finding["id"] for finding in data["findings"]]) == (1, ["old"])


def test_a_kernel_that_now_fails_in_another_way_is_traced(samebits, tmp_path, campaigns):
    planted = stored_finding(tmp_path, kind="crash")
    status, data = samebits(*NIGHT, QBE=planted)
    assert (status, [finding["kind"] for finding in data["findings"]]) == (1, ["wrong-value"])


@pytest.mark.parametrize(("arm", "expected"), [("qbe", 1), ("numba", 1), ("numba-vulkan", 0)])
def test_a_benchmark_with_other_bits_fails_the_night_unless_its_math_is_its_own(tmp_path, monkeypatch, arm, expected):
    with read_store(tmp_path) as made:
        wrong = Measurement("scan", arm, "differs", detail="3 elements")
        histories.bench(made, 0, speeds={"baseline": 1, arm: 1}, more=[wrong])
        run = BenchRun.from_json(made.records("bench")[0].body)
    monkeypatch.setattr(benchmarking, "run_benchmarks", lambda *_: run)
    with read_store(tmp_path) as store:
        own, [target] = store.start_run("nightly"), make_targets([arm], TargetSettings())
        benchmarking.benchmark(night := Night(own.id, 0, 0), store, {arm: target}, TargetSettings(), (), print)
        store.finish_run(own, {"exact_arms": night.exact_arms})
        assert len(news_of(read_history(store)).wrong_benchmarks) == expected
    assert night.problems == [] and ("3 elements" in night.notes[0]) == (not expected)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({}, ""),
        ({"unexamined": {"qbe crash": 2}}, "not traced"),
        ({"error": "the target qbe judged nothing"}, "(shard 2/2) failed"),
        ("killed", "did not finish"),
        ("empty", "nothing ran"),
        ("missing", "lacks the shard 2/2"),
    ],
)
def test_merging_warns_of_a_shard_that_did_not_do_its_share(samebits, tmp_path, second, words):
    for shard, end in enumerate([{}, second]):
        with open_store(tmp_path / str(shard)) as store:
            if end not in ("empty", "missing"):
                run = store.start_run("fuzz", {"seed": 7, "shard": [shard, 2]}, batch="shards")
                if end != "killed":
                    store.finish_run(run, end if isinstance(end, dict) else {})
    for changed in (True, False):
        status, data = samebits("merge", *range(1 if second == "missing" else 2))
        assert (status, data["changed"]) == (0, changed)
        assert words in " ".join(data["warnings"]) and bool(words) == bool(data["warnings"])


@pytest.mark.parametrize(("folders", "expected"), [("a", []), ("ab", ["a2", "b2"])])
def test_merging_into_a_fresh_folder_does_not_make_old_nights_news(samebits, tmp_path, folders, expected):
    for folder in folders:
        with open_store(tmp_path / folder) as store:
            for day in range(3):
                histories.fuzz(store, day, finds=[f"{folder}{day}"])
                histories.nightly(store, day + 0.5)
    samebits("merge", *folders)
    with open_store(tmp_path / ".samebits") as store:
        news = histories.nightly(store, (time.time() - histories.START) / histories.DAY)
    assert [entry.finding.id for entry in news.findings["found"]] == expected


def test_a_tool_that_compiles_nothing_is_an_error_and_is_not_given_the_token(samebits, tmp_path):
    broken = Shell(tmp_path).faulty("qbe", """echo "cannot, with token $GITHUB_TOKEN." >&2; exit 1""")
    options = ("--targets", "qbe", "--seed", 1, "--kernels", 12, *ONE)
    status, data = samebits("fuzz", *options, QBE=broken, GITHUB_TOKEN="made-up-token")
    assert status == 3 and "qbe compiled none" in data["error"]
    assert "cannot, with token ." in data["findings"][0]["cause"]
    preview = samebits("file", "--repo", "team/compiler")[1]
    assert preview["actions"] == [] and "compiled nothing" in preview["left_alone"][0]["reason"]


def test_a_judge_is_not_given_the_token_whoever_starts_it():
    with mock.patch.dict(os.environ, GITHUB_TOKEN="made-up-token"), Judge() as judge:
        assert judge.call(os.getenv, "GITHUB_TOKEN") is None
        assert judge.call(os.getenv, "PATH") == os.environ["PATH"]


def test_the_files_and_commands_of_an_issue_show_the_fault(samebits, tmp_path, monkeypatch):
    (tmp_path / "k.py").write_text("def kernel(a: int, b: int) -> int:\n    return a - b\n")
    found = samebits(
        "check", "k.py", "--targets", "c", "--cflags=-DPLANTED", *ONE, CC=(cc := subtracts_wrongly(tmp_path))
    )
    [finding], [draft] = found[1]["findings"], samebits("file", "--repo", "team/compiler")[1]["actions"]
    (saved := tmp_path / "saved").mkdir()
    for name in ("kernel.py", "case.json"):
        shutil.copy(tmp_path / finding["folder"] / name, saved)
    monkeypatch.chdir(saved)
    [command] = re.findall("^samebits (replay .*)", draft["body"], re.MULTILINE)
    assert (samebits(*shlex.split(command), CC=cc)[0], samebits("replay", ".", "--targets", "c", CC=cc)[0]) == (1, 0)


def subtracts_wrongly(folder):
    """A C compiler whose fault shows only with one option."""
    edit = """case "$*" in *-DPLANTED*) sed -i 's/ - / + /' kernels.c;; esac"""
    (script := folder / "faulty-cc").write_text(f'#!/bin/sh\n{edit}\nexec cc "$@"\n')
    script.chmod(0o755)
    return str(script)


def test_a_change_that_is_merged_in_late_is_told_once(tmp_path):
    def night(store, at):
        store.finish_run(run := store.start_run("nightly", at=at), {}, at=at + 1)
        changes = news_of(read_history(store)).findings
        told = {kind: [entry.finding.id for entry in entries] for kind, entries in changes.items() if entries}
        store.update_run(run, {"changes": told})
        return told

    with read_store(tmp_path / "shard") as shard, read_store(tmp_path / "main") as store:
        for own, name in ((shard, "late"), (store, "here")):
            own.save_finding(own.start_run("fuzz", at=10), Finding(name, "qbe", "crash", "a cause"), {}, at=11)
        assert night(store, 20) == {"found": ["here"]}
        store.merge(shard)
        assert (night(store, 30), night(store, 40)) == ({"found": ["late"]}, {})
        prune(store, Retention(runs=1))
        assert night(store, 50) == {}


def test_a_misspelt_benchmark_is_refused_before_the_night_begins(samebits, tmp_path):
    status, data = samebits("nightly", "--targets", "c", "--bench", "nosuch")
    assert status == 2 and "nosuch" in data["error"] and not (tmp_path / ".samebits").exists()


@pytest.mark.parametrize("command", [("reduce", "k.py"), ("conform", "--only", "shifts"), ("fuzz",), NIGHT])
def test_a_damaged_store_stops_a_command_before_it_writes(samebits, tmp_path, command):
    (tmp_path / "k.py").write_text("def kernel(a: int) -> int:\n    return a\n")
    (out := tmp_path / ".samebits").mkdir()
    (out / "store.sqlite").write_text("not a database, " * 100)
    status, data = samebits(*command, "--targets", "c")
    assert status == 3 and "damaged" in data["error"]
    assert [path.name for path in out.iterdir()] == ["store.sqlite"]


def test_targets_share_the_time_equally():
    c, qbe = make_targets(["c", "qbe"], TargetSettings())
    shares = shares_of({"c": c, "other": object(), "qbe": qbe}, ["random", "hypothesis", "atheris"])
    assert [(share.names, share.engine, round(share.part * 18, 6)) for share in shares] == [
        (["c", "qbe"], "random", 6),
        (["c", "qbe"], "hypothesis", 3),
        (["c", "qbe"], "atheris", 3),
        (["other"], "random", 4),
        (["other"], "hypothesis", 2),
    ]


def test_the_summary_has_only_news_on_top_stays_short_and_keeps_text_as_text(tmp_path):
    with read_store(tmp_path) as store:
        for number in range(40):
            finding = Finding(f"f{number}", "qbe", "crash", "<img src=x>\n# @team " + "x" * 1000, targets=["qbe"])
            store.save_finding(store.start_run("fuzz"), finding, {}, at=number)
        store.set_listed("f39", "known")
        store.record_replay(store.start_run("replay"), "f0", failed=False, at=50)
        prune(store, Retention(runs=0, days_fixed=1e6))
        for at in (9, 55):
            store.finish_run(store.start_run("nightly", at=at), {}, at=at)
        page = summary_of(Night("run", 7, 0), news_of(read_history(store)))
    assert page.startswith("# Night of 1970-01-01: 29 new, 1 fixed\n") and len(page) < 6000
    assert "and 14 more" in page and r"\<img src=x> \# `@team`" in page


def test_resume_picks_the_latest_stopped_campaign_that_has_the_options_given(tmp_path):
    with open_store(tmp_path) as store:
        with pytest.raises(BadInput, match="no campaign to resume"):
            run_to_resume(store, {})
        assert run_to_resume(store, {"seed": 1}) is None
        runs = [
            store.start_run("fuzz", CampaignOptions(seed, ["c"], {}, kernels=9).to_json(), at=seed)
            for seed in (1, 2, 3, 4)
        ]
        for run in runs:
            store.claim(run)
        store.finish_run(runs[2], {})
        store.database.change("UPDATE checkpoints SET owner = '1 0 gone' WHERE run != ?", runs[3].id)
        chosen = [run_to_resume(store, asked).id for asked in ({}, {"seed": 1, "kernels": 9}, {"seed": 3})]
        assert chosen == [runs[1].id, runs[0].id, runs[2].id]
        with pytest.raises(BadInput, match="still running"):
            run_to_resume(store, {"seed": 4})
        with pytest.raises(BadInput, match="differs in --time, --no-passes"):
            run_to_resume(store, {"seconds": 5.0, "no_passes": True})
        assert run_to_resume(store, {"shard": (1, 2)}) is None
