"""The news, which the night's summary and the first page share."""

import random

import pytest
from samebits.harness.tests.reports.dashboard import histories
from samebits.harness.tests.reports.dashboard.histories import DAY, START, nightly
from samebits.reports.benchmarks import Measurement
from samebits.reports.dashboard.news import headline_of
from samebits.reports.dashboard.site import site_files
from samebits.reports.news import news_of, read_history
from samebits.reports.store import read_store

FAULT = {"id": "qbe-sub", "reason": "sub is wrong"}
WRONG = Measurement("scan", "qbe", "differs", detail="3 elements")
# What can happen by day, and the heading under which the next night tells of it.
EVENTS = {
    "New": lambda store, day: histories.fuzz(store, day, finds=[f"f{day}"]),
    "Fixed": lambda store, day: histories.fuzz(store, day, fixed=[FAULT]),
    "Slower": lambda store, day: histories.bench(store, day, slower={"qbe": 1.3**day}),
    "Wrong in the benchmarks": lambda store, day: histories.bench(store, day, kernels=[], more=[WRONG]),
    "Worse in conformance": lambda store, day: histories.conform(store, day, names=[f"shifts/{day}"], only=["x"]),
    "Not traced": lambda store, day: histories.fuzz(store, day, unexamined={"qbe crash": 2}),
    "Not done": lambda store, day: histories.fuzz(store, day, finished=False),
}


@pytest.fixture
def store(tmp_path):
    """It has had a quiet night, with a benchmark."""
    with read_store(tmp_path) as opened:
        histories.bench(opened, 0)
        assert nightly(opened, 0).sections == {}
        yield opened


def headline(store):
    history = read_history(store)
    return headline_of(history, news_of(history))


def small_runs(store, day):
    histories.fuzz(store, day)
    histories.bench(store, day, kernels=["another"])
    histories.conform(store, day, names=[], only=["casts"])


@pytest.mark.parametrize("is_merged", [False, True])
@pytest.mark.parametrize("heading", EVENTS)
def test_news_is_told_once_and_no_later_run_takes_it_off_the_page(store, tmp_path, heading, is_merged):
    if is_merged:
        # It is older than the last night here, and another machine's night has told of it.
        with read_store(tmp_path) as other:
            EVENTS[heading](other, 1)
            nightly(other, 1.1)
            nightly(store, 1.2)
            other.mark_merged(at=START + 1.3 * DAY)
            store.merge(other)
    else:
        EVENTS[heading](store, 1)
    small_runs(store, 1.5)
    assert list(nightly(store, 2).sections) == [heading]
    told = headline(store)
    small_runs(store, 2.5)
    assert headline(store) == told != "Nothing new"
    assert (nightly(store, 3).sections, headline(store)) == ({}, "Nothing new")


def test_the_page_has_every_line_of_the_last_summary_whatever_has_run_since(store):
    chance, told = random.Random(1), {}
    for step in range(1, 80):
        action = chance.choice([*EVENTS.values(), small_runs, small_runs, nightly, nightly])
        news = action(store, step / 4)
        told = news.sections if action is nightly else told
        shown = news_of(read_history(store)).sections
        assert all(set(lines) <= set(shown[heading]) for heading, lines in told.items())
        assert (headline(store) == "Nothing new") == (not shown)


def test_a_known_fault_that_is_fixed_is_shown_though_it_has_no_finding(store):
    histories.fuzz(store, 1, fixed=[FAULT])
    page = dict(site_files(store, read_history(store), ""))["index.html"].decode()
    assert "<h1>1 fixed finding</h1>" in page and "<code>qbe-sub</code> is fixed: sub is wrong" in page
    histories.fuzz(store, 1.5, known=[FAULT | {"state": "present"}])
    assert nightly(store, 2).sections == {}


def test_a_slowdown_stands_until_as_large_a_run_undoes_it(store):
    for day in (1, 2):
        histories.bench(store, day, slower={"qbe": 1.2})
    histories.bench(store, 3, kernels=["saxpy"])
    [line] = news_of(read_history(store)).slower_lines
    assert "more time on the geomean of 2 kernels" in line
    histories.bench(store, 4)
    assert nightly(store, 5).sections == {}


def test_a_gradual_slowdown_between_two_nights_is_news(store):
    for day in range(1, 6):
        histories.bench(store, day, slower={"qbe": 1.03**day})
    assert [each.arm for each in nightly(store, 6).slowdowns] == ["qbe"]


def test_what_the_night_told_stays_when_it_is_listed_as_known(store):
    histories.fuzz(store, 1, finds=["aa"])
    nightly(store, 2)
    store.set_listed("aa", "upstream knows")
    assert headline(store) == "1 new finding"


def test_without_nights_what_was_merged_last_is_news(tmp_path):
    with read_store(tmp_path) as store, read_store(tmp_path) as shard:
        histories.fuzz(shard, 0, finds=["aa"])
        histories.fuzz(store, 1, finds=["bb", "cc"])
        shard.mark_merged()
        store.merge(shard)
        assert headline(store) == "1 new finding"
