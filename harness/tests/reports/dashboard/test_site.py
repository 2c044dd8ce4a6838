"""`samebits report` and its folder."""

import json
import re
from html import unescape
from pathlib import Path

import pytest
from samebits.harness.cli import main
from samebits.harness.results import build_report
from samebits.harness.tests.reports.dashboard import histories
from samebits.reports.benchmarks import Measurement
from samebits.reports.dashboard import wording
from samebits.reports.store import BENCH, CONFORMANCE, open_store


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as opened:
        yield opened


def html(store, page="index"):
    return (Path(build_report(store.out)["index"]).parent / f"{page}.html").read_text()


def headline(store):
    return unescape(re.search("<h1>(.*)</h1>", html(store))[1])


def lines(store, page):
    """For each chart, each line's name and its number of points."""
    charts = re.findall('<script type="application/json">(.*?)</script>', html(store, page))
    return [{line["name"]: len(line["points"]) for line in json.loads(chart)} for chart in charts]


def test_without_nights_the_headline_is_about_the_last_occasion_alone(store):
    histories.fuzz(store, 0, finds=["aa", "bb"])
    assert headline(store) == "2 new findings"
    histories.fuzz(store, 1, finds=["aa"])
    assert headline(store) == "Nothing new"
    histories.fuzz(store, 2, fixes=["aa"])
    assert headline(store) == "1 fixed finding"
    histories.fuzz(store, 3, fixes=["bb"], batch="night")
    histories.fuzz(store, 3.1, finds=["aa", "cc"], batch="night")
    assert headline(store) == "1 new finding, 1 regressed and 1 fixed"


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ({"finished": False}, "did not finish"),
        ({"error": "the target qbe judged nothing"}, "qbe judged nothing"),
        ({"ending": "interrupted"}, "was interrupted"),
        ({"unexamined": {"qbe crash": 4}}, "not traced to a finding: 4"),
    ],
)
def test_a_broken_run_is_not_good_news(store, trouble, words):
    histories.fuzz(store, 0, **trouble)
    assert headline(store) == ("4 failures not traced" if "unexamined" in trouble else "1 step not done")
    assert words in html(store)


def test_a_night_is_counted_once_and_speaks_for_its_steps(store):
    night = store.start_run("nightly", at=histories.START)
    histories.fuzz(store, 0, batch=night.id, error="allow it more time")
    store.finish_run(night, {"kernels": 1000, "notes": ["`aa` stays open."]}, at=histories.START + 200)
    assert headline(store) == "Nothing new"
    assert all(words in html(store) for words in ("1,000 kernels", "<code>aa</code> stays open."))


def test_only_like_benchmark_runs_are_compared_or_joined(store):
    histories.bench(store, 0)
    histories.bench(store, 1, slower={"qbe": 2}, cpu="Another CPU")
    assert headline(store) == "Nothing new"
    assert "was not compared" in html(store)
    histories.bench(store, 2, kernels=["saxpy"])
    histories.bench(store, 3, slower={"qbe": 1.15})
    assert headline(store) == "qbe is slower"
    assert lines(store, "speed")[0] == {"One CPU, 2 kernels": 2, "One CPU, 1 kernel": 1, "Another CPU, 2 kernels": 1}
    assert lines(store, "kernels/saxpy")[0] == {"One CPU": 3, "Another CPU": 1}


def test_a_benchmark_between_two_nights_hides_no_slowdown(store):
    histories.bench(store, 0)
    histories.fuzz(store, 0.1)
    histories.bench(store, 1, slower={"qbe": 1.2})
    histories.bench(store, 2, slower={"qbe": 1.2})
    histories.fuzz(store, 2.1)
    assert headline(store) == "qbe is slower"


def test_an_old_slowdown_and_a_listed_fault_are_no_news(store):
    histories.bench(store, 0)
    histories.bench(store, 1, slower={"qbe": 1.15})
    histories.fuzz(store, 2)
    assert headline(store) == "qbe is slower"
    histories.fuzz(store, 3, finds=["aa"])
    store.set_listed("aa", "upstream knows")
    assert headline(store) == "Nothing new"
    assert "qbe takes 15% more time" in html(store).partition("Earlier changes")[2]


def test_a_backend_that_computes_something_else_is_news(store):
    histories.bench(store, 0, kernels=["saxpy"], more=[Measurement("scan", "qbe", "differs", detail="3 elements")])
    assert headline(store) == "qbe fails a benchmark"


def test_conformance_is_compared_between_runs_with_the_same_options(store):
    histories.conform(store, 0, failed=1)
    histories.conform(store, 1, failed=50, settings={"no_workarounds": True})
    histories.fuzz(store, 1.1)
    histories.fuzz(store, 1.2)
    histories.conform(store, 2, failed=1)
    assert headline(store) == "Nothing new"
    histories.conform(store, 3, failed=2)
    assert headline(store) == "qbe fails more conformance checks"
    assert "shifts 1 → 2" in html(store)


def test_a_check_that_fails_with_only_is_named_until_it_is_run_again(store):
    def named():
        return re.findall("<code>(shifts/.*?)</code>", html(store, "conformance"))

    histories.conform(store, 0, names=[])
    histories.conform(store, 1, names=["shifts/left/Int8", "shifts/right/Int8"], only=["shifts"])
    assert headline(store) == "qbe fails more conformance checks" and "shifts/left/Int8" in html(store)
    histories.conform(store, 2, names=[], only=["casts", "shifts/l*"])
    assert named() == ["shifts/right/Int8"]
    assert "2,000/2,000" in html(store, "conformance") and "1 failing" in html(store)
    histories.conform(store, 3, names=[])
    assert (named(), headline(store)) == ([], "qbe fails fewer conformance checks")


def test_a_record_that_only_counts_its_failures_hides_none(store):
    histories.conform(store, 0)
    histories.conform(store, 1, failed=3, partial=True)
    assert "3 checks of <code>shifts</code>" in html(store, "conformance")
    assert histories.nightly(store, 2).conformance
    histories.conform(store, 3, names=["shifts/a", "shifts/b", "shifts/c"])
    assert not histories.nightly(store, 4).sections


def test_coverage_adds_up_the_campaigns(store):
    histories.cover(store, histories.fuzz(store, 0))
    store.put_coverage(histories.fuzz(store, 1), {"qbe": [["+", "Int8", 1], ["+", "Float64", 0], ["<<", "Int8", 0]]})
    page = html(store, "coverage").partition('data-tab="qbe"')[2]
    assert "2 of 3 pairs ran in 2 campaigns, and 1 in the latest" in page
    assert re.findall('<td class="[a-z]+">(.*?)<', page) == ["121", "(4)", "0"]


def test_a_record_that_cannot_be_read_is_named_and_the_rest_is_shown(store):
    histories.bench(store, 0)
    store.add_record(BENCH, {"format": 2})
    store.add_record(CONFORMANCE, {"targets": 3})
    assert len(build_report(store.out)["warnings"]) == 2
    assert html(store).count("It is left out") == 2
    assert lines(store, "speed") == [{"2 kernels": 1}] * 2


def test_old_pages_go_and_a_users_files_stay(store):
    histories.fuzz(store, 0, finds=["aa", "bb"])
    folder = Path(build_report(store.out)["index"]).parent
    for name in ("CNAME", "findings/notes.html"):
        (folder / name).write_text("mine")
    store.forget("bb")
    build_report(store.out)
    assert sorted(path.name for path in (folder / "findings").iterdir()) == ["aa.html", "notes.html"]
    assert {"CNAME", ".nojekyll"} <= {path.name for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("report/index.html", 2, "not written by samebits"),
        ("report", 2, "cannot write"),
        ("store.sqlite", 3, "damaged"),
    ],
)
def test_what_is_in_the_way_is_named_and_kept(tmp_path, capsys, path, status, words):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text("mine" * 100)
    assert main(["report", "--out", str(tmp_path), "--json"]) == status
    assert words in json.loads(capsys.readouterr().out)["error"]
    assert (tmp_path / path).read_text() == "mine" * 100


def test_figures_do_not_flatter_and_names_do_not_collide():
    assert [wording.share(*pair) for pair in ((9999, 10000), (3, 3), (0, 0))] == ["99.9%", "100%", "–"]
    assert [wording.figure(value) for value in (0.004567, 0.95, 1234.5)] == ["0.00457", "0.950", "1,234"]
    names = [wording.page_name(name) for name in ("dot/strided", "dot-strided", "Dot", "dot", "../dot", "é" * 300)]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_-]{1,70}\.html", name) for name in names)
