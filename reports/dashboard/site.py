"""Renders the pages. Everything from the store is escaped, and nothing is fetched from anywhere."""

from __future__ import annotations

import base64
import io
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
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
from ..diffs import Diff
from ..escaping import printable
from ..news import History, news_of
from ..store import Entry, Issue, Store
from ..times import day, moment
from . import wording
from .conformance import conformance_of
from .fuzzing import coverage_of, cpu_seconds, outcomes_of, throughput_of
from .news import earlier_changes, headline_of, latest_changes
from .speed import speed_of
from .wording import page_name

_SECTIONS = ("index", "findings", "speed", "conformance", "coverage", "runs")
_STATE_ORDER = ("regressed", "new", "known", "fixed")
_LONGEST_HIGHLIGHTED = 20_000
_LONGEST_DIFF = 300  # lines


def site_files(store: Store, history: History, out_option: str) -> Iterator[tuple[str, bytes]]:
    """Each file's path and content, with index.html last. `out_option` ends each command that a page suggests."""
    data = _data(store, history)
    environment = _environment(out_option)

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


def diff_page(diff: Diff) -> str:
    """The page of `samebits diff`. It is one file, so that it can be attached to a pull request."""
    style = Markup((files(__package__ or "") / "static" / "site.css").read_text(encoding="utf-8"))
    template = _environment("").get_template("diff.html")
    return printable(template.render(diff=diff, style=style, root="", most_lines=_LONGEST_DIFF))


def _data(store: Store, history: History) -> dict[str, Any]:
    runs, occasions, news = history.runs, history.occasions, news_of(history)
    entries = sorted(history.entries, key=lambda entry: (_STATE_ORDER.index(entry.state), -entry.changed.time))
    speed = speed_of(history.benchmarks)
    conformance = conformance_of(history.conformance)
    coverage = coverage_of(store)
    outcomes = outcomes_of(run for occasion in news.occasions for run in occasion.steps)
    still_open = Counter(target for entry in entries if entry.is_open for target in entry.finding.targets)
    issues: defaultdict[str, list[Issue]] = defaultdict(list)
    for issue in store.issues():
        issues[issue.finding].append(issue)
    return {
        "entries": entries,
        "issues": dict(issues),
        "still_open": still_open,
        "occasions": occasions,
        "news": news,
        "headline": headline_of(history, news),
        "latest": latest_changes(news),
        "earlier": earlier_changes(history, news, speed),
        "outcomes": outcomes,
        "commits": {run.id: str(run.machine.get("commit", "")) for run in runs},
        "targets": sorted({*outcomes, *still_open, *conformance.targets, *coverage}),
        "speed": speed,
        "conformance": conformance,
        "coverage": coverage,
        "throughput": throughput_of(runs),
        "phases": next(filter(None, (+cpu_seconds(occasion.runs) for occasion in occasions)), Counter()),
        "warnings": history.warnings,
    }


def _environment(out_option: str) -> Environment:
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
    environment.filters |= {each.__name__: each for each in (*plain, day, moment, page_name, median)}
    environment.filters |= {"prose": _prose, "python": _python, "download": _download, "searched": _searched}
    environment.filters["archive"] = _archive
    names: dict[str, Any] = {"BASELINE": BASELINE, "CONTROL": CONTROL, "TEST": TEST, "ratios": benchmarks_ratios}
    environment.globals |= names | {"facts": markdown.facts, "commands": markdown.commands, "out_option": out_option}
    return environment


def _prose(text: str) -> Markup:
    """The text as escaped HTML, with what is in backquotes as `<code>`."""
    pieces = enumerate(re.split(r"`([^`\n]+)`", text))
    return Markup().join(Markup("<code>{}</code>").format(piece) if odd % 2 else piece for odd, piece in pieces)


def _python(source: str) -> Markup:
    if len(source) > _LONGEST_HIGHLIGHTED:
        return escape(source)
    return Markup(highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)))


def _download(content: str | bytes) -> str:
    """The content as a `data:` URL, so that a reproducer is never a file of the site, which a browser might run."""
    raw = content.encode(errors="replace") if isinstance(content, str) else content
    return "data:application/octet-stream;base64," + base64.b64encode(raw).decode()


def _archive(files: Mapping[str, str], folder: str) -> bytes:
    """Returns a zip file of `folder` with these files in it. The same files give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(f"{folder}/{name}")
            member.external_attr = (0o100755 if content.startswith("#!") else 0o100644) << 16
            archive.writestr(member, content.encode(errors="replace"), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _searched(entry: Entry) -> str:
    """What the search box looks in, besides the row itself."""
    finding = entry.finding
    code = [line for line in finding.source[:2000].splitlines() if not line.startswith(("from ", "import "))]
    return " ".join(" ".join([finding.culprit, finding.meaning, *code]).split())
