"""Renders the pages. Everything from the store is escaped, and nothing is fetched from anywhere."""

from __future__ import annotations

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib.resources import files
from statistics import median
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from .. import benchmarks_ratios, markdown
from ..benchmarks import BASELINE, CONTROL
from ..benchmarks_compare import TEST
from ..escaping import printable
from ..store import Entry, Issue, Store
from ..store.records import BENCH, CONFORMANCE
from . import wording
from .conformance import conformance_of
from .fuzzing import coverage_of, cpu_seconds, throughput_of
from .news import news_of
from .occasions import occasions_of
from .speed import speed_of
from .wording import page_name

_SECTIONS = ("index", "findings", "speed", "conformance", "coverage", "runs")
_STATE_ORDER = ("regressed", "new", "known", "fixed")
_LONGEST_HIGHLIGHTED = 20_000


def site_files(store: Store, warnings: list[str]) -> Iterator[tuple[str, bytes]]:
    """Each file's path and content, with index.html last. What cannot be read is added to `warnings`."""
    data = _data(store, warnings)
    environment = _environment()

    def page(path: str, template: str, **more: Any) -> tuple[str, bytes]:
        html = environment.get_template(f"{template}.html").render(data, root="../" * path.count("/"), **more)
        return path, printable(html).encode()

    static = files(__package__ or "") / "static"
    for folder, prefix in ((static, "static"), (static / "vendor", "static/vendor")):
        yield from ((f"{prefix}/{item.name}", item.read_bytes()) for item in folder.iterdir() if item.is_file())
    for entry in data["entries"]:
        name = entry.finding.id
        yield page(f"findings/{page_name(name)}", "finding", entry=entry, files=dict(sorted(store.files(name).items())))
    for kernel in data["speed"].kernels:
        yield page(f"kernels/{page_name(kernel)}", "kernel", kernel=kernel)
    for section in reversed(_SECTIONS):
        yield page(f"{section}.html", section)


def _data(store: Store, warnings: list[str]) -> dict[str, Any]:
    runs = store.runs()
    entries = sorted(store.findings(), key=lambda entry: (_STATE_ORDER.index(entry.state), -entry.changed.time))
    occasions = occasions_of(runs, entries)
    last = occasions[0] if occasions else None
    speed = speed_of(store.records(BENCH), warnings)
    conformance = conformance_of(store.records(CONFORMANCE), warnings)
    coverage = coverage_of(store.coverage())
    still_open = Counter(target for entry in entries if entry.is_open for target in entry.finding.targets)
    issues: defaultdict[str, list[Issue]] = defaultdict(list)
    for issue in store.issues():
        issues[issue.finding].append(issue)
    return {
        "entries": entries,
        "issues": dict(issues),
        "still_open": still_open,
        "occasions": occasions,
        "last": last,
        "news": news_of(occasions, speed, conformance),
        "commits": {run.id: str(run.machine.get("commit", "")) for run in runs},
        "targets": sorted({*(last.targets if last else ()), *still_open, *conformance.targets, *coverage}),
        "speed": speed,
        "conformance": conformance,
        "coverage": coverage,
        "throughput": throughput_of(runs),
        "phases": next(filter(None, (+cpu_seconds(occasion.runs) for occasion in occasions)), Counter()),
        "warnings": warnings,
    }


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    plain = (wording.count, wording.counted, wording.figure, wording.share, wording.percent, wording.duration)
    environment.filters |= {each.__name__: each for each in (*plain, wording.day, wording.moment, page_name, median)}
    environment.filters |= {"prose": _prose, "python": _python, "download": _download, "searched": _searched}
    names: dict[str, Any] = {"BASELINE": BASELINE, "CONTROL": CONTROL, "TEST": TEST, "ratios": benchmarks_ratios}
    environment.globals |= names | {"facts": markdown.facts, "commands": markdown.commands}
    return environment


def _prose(text: str) -> Markup:
    """What is in backquotes is code."""
    pieces = enumerate(re.split(r"`([^`\n]+)`", text))
    return Markup().join(Markup("<code>{}</code>").format(piece) if odd % 2 else piece for odd, piece in pieces)


def _python(source: str) -> Markup:
    if len(source) > _LONGEST_HIGHLIGHTED:
        return escape(source)
    return Markup(highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)))


def _download(content: str) -> str:
    """A reproducer's file is never a file of the site, where a browser might run it."""
    return "data:application/octet-stream;base64," + base64.b64encode(content.encode(errors="replace")).decode()


def _searched(entry: Entry) -> str:
    """What the search box looks in, besides the row itself."""
    finding = entry.finding
    code = [line for line in finding.source[:2000].splitlines() if not line.startswith(("from ", "import "))]
    return " ".join(" ".join([finding.culprit, finding.meaning, *code]).split())
