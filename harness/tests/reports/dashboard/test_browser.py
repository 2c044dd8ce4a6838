"""The dashboard in headless Chromium."""

import shlex
import zipfile
from pathlib import Path

import pytest
from samebits.harness.results import build_report
from samebits.harness.tests.reports.dashboard import histories
from samebits.harness.tests.reports.filing.samples import FILES, finding
from samebits.reports.store import Issue, open_store

SECTIONS = ("index", "findings", "speed", "conformance", "coverage", "runs")
MARKUP = "</script></pre></title>'\"><img src=missing.png><script>document.title = 'ran'</script> {{ 7 * 7 }} &amp;"
# The lowest contrast between any text and what is behind it, by WCAG's formula.
LEAST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const light = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element, own = getComputedStyle(element).backgroundColor) =>
    own === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : own;
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const texts = [...document.body.querySelectorAll("*")].filter((each) => hasText(each) && each.checkVisibility());
  const ratios = texts.map((each) => light(getComputedStyle(each).color) / light(behind(each)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}"""
# The boxes whose content has to be scrolled sideways. The table of coverage is too wide for anything else.
CUT_OFF = """() => [...document.querySelectorAll("pre, .scrolls:not(.tall)")]
  .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.textContent.trim().slice(0, 40))"""
# How many pixels of a chart have a colour, which its grey axes and grid have not.
COLOURED = """(canvas) => {
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  return pixels.filter((red, at) => at % 4 === 0 && pixels[at + 3] > 200 && Math.abs(red - pixels[at + 2]) > 80).length;
}"""


def site(out, fill):
    with open_store(out) as store, store.transaction():
        fill(store)
    return Path(build_report(out)["index"]).parent


def visit(page, folder, name):
    page.goto((folder / f"{name}.html").as_uri())


def follow(page, words):
    with page.expect_event("load"):
        page.get_by_role("link", name=words).click()


def assert_fits_and_is_drawn(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    assert page.locator(".chart canvas").count() == page.locator(".chart").count()
    assert all(page.locator("canvas").evaluate_all(f"(all) => all.map({COLOURED})")), page.url


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    def fill(store):
        crash = finding("cc", target="vulkan", kind="crash", cause="the driver dies", source="return a << 63")
        histories.fuzz(store, 0, finds=["aa", "bb", "dd"])
        histories.fuzz(store, 1, finds=["dd"], fixes=["aa"])
        histories.cover(store, histories.fuzz(store, 6, finds=["aa", crash], fixes=["bb"]))
        store.put_issue(Issue("team/compiler", "aa", 7, "http://127.0.0.1/team/compiler/issues/7", "open"))
        for night in range(7):
            histories.bench(store, night, slower={"qbe": 1.15} if night == 6 else None)
            histories.conform(store, night, failed=2)

    return site(tmp_path_factory.mktemp("week") / "a folder #1", fill)


def test_it_opens_on_what_changed_and_a_slowdown_shows_with_its_commits(page, week):
    visit(page, week, "index")
    assert page.inner_text("h1") == "1 new finding, 1 regressed and 1 fixed; qbe is slower"
    assert page.locator("#news .badge").all_inner_texts() == ["regressed", "new", "fixed", "slower"]
    row = page.locator("#targets tr", has_text="qbe").inner_text().split()
    assert row == ["qbe", "2", "1,090", "10", "13", "7", "99.9%", "2", "failing", "66.6%"]
    follow(page, "qbe takes 15% more time")
    assert f"{histories.commit(5)[:12]}..{histories.commit(6)[:12]}" in page.inner_text("#regressions")

    chart = page.locator("figure", has_text="qbe against")
    plot = chart.locator(".u-over")
    plot.hover(position={"x": plot.bounding_box()["width"] - 5, "y": 50})
    assert "a regression\n20 Nov 2023, 22:23 · 0000006" in chart.locator(".tip").inner_text()
    follow(page, "dot/strided")
    assert page.evaluate("charts.map((chart) => chart.plot.data[1].length)") == [7, 7]


def test_findings_are_filtered_and_each_has_a_page_under_any_prefix(page, week, serve):
    def shown():
        return page.locator("#findings li:visible .note code").all_inner_texts()

    page.goto(f"{serve(week.parent)}/report/")
    follow(page, "Open in all")
    assert shown() == ["aa", "cc", "dd"]
    page.select_option("[name=target]", "qbe")
    assert shown() == ["aa", "dd"]
    page.fill("[name=text]", "A << 63")
    assert (shown(), page.is_visible("#no-match")) == ([], True)
    page.select_option("[name=target]", "")
    follow(page, "the driver dies")
    assert page.inner_text("#kernel").strip() == "return a << 63"
    page.go_back()
    assert shown() == ["cc"]
    page.goto(f"{page.url.partition('#')[0]}#change=fixed")
    page.wait_for_selector("#findings li:visible >> text=bb")
    assert shown() == ["bb"]

    visit(page, week, "findings/aa")
    assert page.locator("#history .badge").all_inner_texts() == ["regressed", "fixed", "found"]
    assert page.get_by_text("team/compiler#7").get_attribute("href").endswith("/issues/7")
    with page.expect_download() as saving:
        page.click("a[download='reproduce.sh']")
    assert saving.value.path().read_text() == FILES["reproduce.sh"]
    with page.expect_download() as saving:
        page.get_by_role("link", name="Save aa.zip").press("Enter")
    with zipfile.ZipFile(saving.value.path()) as archive:
        assert {name: archive.read(name).decode() for name in archive.namelist()} == {
            f"aa/{name}": text for name, text in FILES.items()
        }


@pytest.mark.parametrize(
    ("address", "words", "rows"),
    [
        ("findings.html#target=pythran", "No finding has the target “pythran”", 0),
        ("findings.html#colour=red", "no filter called “colour”", 4),
        ("coverage.html#target=pythran", "the target “pythran”", 0),
    ],
)
def test_a_filter_that_is_not_there_is_not_dropped(page, week, address, words, rows):
    page.goto(f"{week.as_uri()}/{address}")
    page.get_by_role("alert").get_by_text(words).wait_for(timeout=10_000)
    assert page.locator("#findings li:visible, .heat:visible").count() == rows


def test_n_more_opens_the_findings_of_that_change(page, tmp_path):
    def fill(store):
        for night, letter in enumerate("abc"):
            histories.fuzz(store, night, finds=[f"{letter}{number}" for number in range((4, 5, 16)[night])])

    folder = site(tmp_path, fill)
    for place, expected in enumerate(["c" * 16, "b" * 5, "a" * 4]):
        visit(page, folder, "index")
        with page.expect_event("load"):
            page.get_by_role("link", name=" more").nth(place).click()
        assert (
            "".join(name[0] for name in page.locator("#findings li:visible .note code").all_inner_texts()) == expected
        )


def test_a_chart_is_read_by_keyboard_and_as_a_table_on_a_phone(page, week):
    page.set_viewport_size({"width": 340, "height": 200})
    visit(page, week, "speed")
    figure = page.locator("figure").first
    while not figure.locator(".chart:focus").count():
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement !== document.body")
    commits = []
    for key in ("End", "ArrowLeft", "+", "Home", "-", "Home", "ArrowRight"):
        page.keyboard.press(key)
        commits.append(figure.locator(".tip").inner_text().splitlines()[1][-1])
        box = figure.locator(".tip").bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 340 and box["y"] >= 0
    assert "".join(commits) == "6553301"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert figure.locator("td:last-child:visible").all_inner_texts() == [f"{night:07d}" for night in range(6, -1, -1)]


def test_coverage_tells_a_hole_from_what_a_target_lacks(page, week):
    visit(page, week, "coverage")
    page.get_by_role("button", name="qbe").click()
    assert page.locator("td:visible").all_inner_texts() == ["120", "4", "0", ""]
    assert page.locator(".hole:visible").count() == 1


def test_every_page_reads_in_light_and_dark_on_a_narrow_screen(page, week):
    page.set_viewport_size({"width": 340, "height": 700})
    for name in (*SECTIONS, "findings/aa", "kernels/saxpy"):
        visit(page, week, name)
        backgrounds = set()
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(LEAST_CONTRAST) >= 4.5, (name, scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2
        assert page.evaluate(CUT_OFF) == [], name
        assert_fits_and_is_drawn(page)


def test_with_no_runs_each_page_says_what_to_run(page, tmp_path):
    folder = Path(build_report(out := tmp_path / "not there")["index"]).parent
    for name in SECTIONS:
        visit(page, folder, name)
        commands = list(map(shlex.split, page.inner_text(".empty pre").splitlines()))
        assert {(words[0], *words[-2:]) for words in commands} == {("samebits", "--out", str(out))}


def test_one_run_is_drawn_as_a_point(page, tmp_path):
    folder = site(tmp_path, lambda store: (histories.fuzz(store, 0), histories.bench(store, 0, rounds=1)))
    for name in ("index", "speed", "runs"):
        visit(page, folder, name)
        assert page.locator(".chart").count() == 2
        assert_fits_and_is_drawn(page)


def test_a_thousand_runs(page, tmp_path):
    def fill(store):
        for night in range(1000):
            histories.fuzz(store, night)
            histories.bench(store, night, kernels=["saxpy"], speeds={"baseline": 1, "qbe": 1}, rounds=3)

    folder = site(tmp_path, fill)
    assert (folder / "index.html").stat().st_size < 20_000
    for name in ("speed", "runs"):
        visit(page, folder, name)
        assert page.evaluate("charts[0].plot.data[0].length") == 93
        page.get_by_role("button", name="All").click()
        assert page.evaluate("charts[0].plot.data[0].length") == 1000
        assert_fits_and_is_drawn(page)
    assert (page.locator(".runs tbody tr:visible").count(), page.locator(".runs tbody tr").count()) == (30, 1000)


def test_text_from_kernels_and_tools_stays_text(page, tmp_path):
    source = f"# {MARKUP}\nx = '{'w' * 300}'\n"

    def fill(store):
        texts = dict.fromkeys(["target", "kind", "culprit", "origin", "detail"], MARKUP)
        tables = {"inputs": [{MARKUP: MARKUP}], "evidence": [f"`{MARKUP}`"], "versions": {MARKUP: MARKUP}}
        odd = finding("aa", **texts, **tables, cause=f"{MARKUP} `{MARKUP}` \x1b[2J {'w' * 300}", source=source)
        run = histories.fuzz(store, 0, finds=[odd], error=MARKUP, engine=MARKUP)
        store.put_finding(odd, {"page.html": MARKUP})
        store.put_coverage(run, {MARKUP: [[MARKUP, MARKUP, 1]]})
        store.put_issue(Issue(MARKUP, "aa", 1, "javascript:document.title = 'ran'", "open"))
        histories.conform(store, 0, target=MARKUP, settings={"cflags": MARKUP})
        for night in (0, 1):
            histories.bench(store, night, kernels=[MARKUP], cpu=f"{MARKUP} {night}", speeds={"baseline": 1, MARKUP: 1})

    folder = site(tmp_path, fill)
    page.set_viewport_size({"width": 340, "height": 700})
    pages = sorted(folder.rglob("*.html"), key=lambda path: path.name == "aa.html")
    assert len(pages) == len(SECTIONS) + 2
    for path in pages:
        page.goto(path.as_uri())
        assert MARKUP in page.inner_text("main"), path
        assert page.locator("main img, main script:not([type='application/json']), [href^=javascript]").count() == 0
        assert page.title().endswith(" · samebits")
        assert_fits_and_is_drawn(page)
    assert (page.text_content("#kernel"), page.text_content("#detail")) == (source, MARKUP)
