"""Made-up nights, written through the store as real ones are."""

import math
import random
from datetime import UTC, datetime

from samebits.harness.tests.reports.filing.samples import FILES, finding
from samebits.reports.benchmarks import ArmRecord, BenchRun, KernelRecord, Measurement
from samebits.reports.news import news_of, read_history
from samebits.reports.store import BENCH, CONFORMANCE

START, DAY = 1_700_000_000, 86400
SPEEDS = {"baseline": 1.0, "c": 2.0, "qbe": 0.9}
ROLES = {"baseline": "fixed", "baseline-again": "fixed", "c": "ours", "qbe": "ours", "vulkan": "ours"}
KERNELS = ("saxpy", "dot/strided")


def commit(night):
    return f"{night:07.0f}" + "c" * 33


def bench(store, night, slower=None, kernels=KERNELS, cpu="One CPU", speeds=SPEEDS, rounds=6, more=()):
    """`slower` multiplies the time of an arm, or of an arm on one kernel."""
    noise, slower, at = random.Random(night), slower or {}, START + night * DAY + 600

    def seconds(kernel, arm):
        usual = slower.get(arm, 1) * slower.get((arm, kernel), 1) / speeds[arm] / 1000
        return [usual * math.exp(noise.gauss(0, 0.01)) for _ in range(rounds)]

    run = BenchRun(
        f"bench-{night}",
        datetime.fromtimestamp(at, UTC).isoformat(),
        {"cpu": cpu},
        [ArmRecord(arm, ROLES.get(arm, "other")) for arm in speeds],
        [KernelRecord(kernel, "element-wise") for kernel in kernels],
        [Measurement(k, arm, "timed", seconds(k, arm), 0.1) for k in kernels for arm in speeds] + list(more),
        commit(night),
    )
    store.add_record(BENCH, run.to_json(), at=at)


def conform(store, night, failed=0, partial=False, target="qbe", settings=None, names=None, only=()):
    """Without `names`, the record only counts its failures."""
    failed = len(names) if names else failed

    def score(agreed, failed=0):
        return {"agreed": agreed, "failed": failed, "unsupported": 3 * bool(agreed), "unjudged": 0}

    own = score(2000 - failed, failed)
    rules = {"shifts": {"pinned": True, "covers": "`<<` and `>>`", "targets": {target: own}}}
    body = {"format": 1, "targets": {target: own | {"pinned": own, "open": score(0)}}, "rules": rules}
    body |= {"partial": partial, "settings": {target: settings or {}}}
    if names is not None:
        failure = {"rule": "shifts", "target": target, "kind": "wrong-value", "cause": "expected 0, got 1", "known": ""}
        body |= {"partial": bool(only), "only": only, "failed_checks": [failure | {"check": name} for name in names]}
    store.add_record(CONFORMANCE, body, at=START + night * DAY + 500)


def fuzz(store, night, finds=(), fixes=(), batch=None, finished=True, **more):
    at = START + night * DAY
    run = store.start_run("fuzz", batch=batch, at=at)
    for each in finds:
        store.save_finding(run, finding(each) if isinstance(each, str) else each, FILES, at=at + 1)
    for name in fixes:
        store.record_replay(run, name, failed=False, at=at + 1)
    kernels = 1000 + night % 7 * 20
    summary = {"seed": night, "kernels": kernels, "comparisons": 250 * kernels, "seconds": 100, "engine": "random"}
    summary["targets"] = {"qbe": {"agreed": kernels - 30, "failed": 10, "unsupported": 13, "unjudged": 7}}
    if finished:
        store.finish_run(run, summary | {"cpu_seconds": {"compile": 150, "run": 50}} | more, at=at + 100)
    return run


def nightly(store, night):
    """Ends a night as the command does, and returns its news."""
    at = START + night * DAY
    store.finish_run(run := store.start_run("nightly", at=at), {}, at=at + 1000)
    news = news_of(read_history(store))
    store.update_run(run, {"changes": {kind: [each.finding.id for each in own] for kind, own in news.findings.items()}})
    return news


def cover(store, run):
    cells = [["+", "Int8", 120], ["+", "Float64", 4], ["<<", "Int8", 0]]
    store.put_coverage(run, {"qbe": cells, "c": cells[:2]})
