"""An issue's Markdown, as GitHub's own parser reads it."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st
from samebits.harness.tests.reports.filing.samples import FILES, finding
from samebits.reports.escaping import spans, table, text
from samebits.reports.filing import drafts
from samebits.reports.filing.notes import Note, note_in

NOTE = Note("aa", False, 1.5)
PIECES = [
    *"`\\|*_~<>[]()!#@&$:-+=. \n\ta1",
    *("```", "~~~", "@team", "#12", "GH-3", "a@b.invalid", "https://a.invalid", "www.a.invalid", ":smile:", "&amp;"),
    *("<b>", "</details>", "<!--", "-->", "![a](b)", "1. ", "- [ ] ", "\x1b[2J", "\0", "\ud800", "\r"),
    Note("forged", True, 9e9).marker,
]
awkward = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.prose, self.in_code = [], "", "", False
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options=Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, _):
        self.in_code = tag == "code"
        self.tags += [tag] * (tag != "code")

    def handle_endtag(self, _):
        self.in_code = False

    def handle_comment(self, _):
        self.tags.append("comment")

    def handle_data(self, data):
        self.text += data
        self.prose += " " if self.in_code else data


@seeded
@given(awkward)
def test_a_line_is_shown_as_it_is_in_a_list_or_a_table(raw):
    meant = "".join(piece for piece, _ in spans(raw)).split()
    item, cell = Rendered(f"- {text(raw)}"), Rendered(table([{"": raw}]))
    assert (item.tags, item.text.split()) == (["ul", "li"], meant)
    assert (cell.tags[-3:], cell.text.split()) == (["tbody", "tr", "td"], meant)
    assert not re.search(r"@\w|#\d|GH-\d|:smile:|\$", item.prose)


def issue_with(raw):
    texts = dict.fromkeys(["target", "cause", "culprit", "origin", "source", "detail", "first_difference"], raw)
    tables = {"inputs": [{raw: raw}], "evidence": [raw], "versions": {"cc": raw}, "settings": {"cflags": raw}}
    return drafts.issue(finding("aa", **texts, **tables, reproducer=[raw]), FILES | {raw: raw}, NOTE)


@settings(seeded, max_examples=60)
@given(awkward)
def test_no_text_changes_the_structure_of_an_issue(raw):
    draft = issue_with(raw)
    assert Rendered(draft.body).tags == Rendered(issue_with("plain").body).tags
    assert not re.search(r"@\w|#\d", Rendered(draft.body).prose)
    assert note_in(draft.body) == NOTE
    assert note_in(draft.body.partition("\n")[2]) is None
    assert draft.title.isprintable()
    assert draft.body.replace("\n", "").replace("\t", "").isprintable()


@pytest.mark.parametrize("unit", ["x = 1\n", "`", "𝛑", "<", "\0"])
def test_a_huge_finding_fits_with_its_structure_whole(unit):
    draft = issue_with(unit * 70_000)
    assert len(draft.title) <= 256
    assert len(draft.body.encode()) <= 65_536
    rendered = Rendered(draft.body)
    assert rendered.tags.count("h2") == Rendered(issue_with("plain").body).tags.count("h2")
    assert "cut short to fit" in rendered.prose
    assert "Too large for an issue" in rendered.prose
    assert FILES["case.json"] in rendered.text


def test_a_title_states_the_fault_and_names_the_target_once():
    def title(**fields):
        return drafts.issue(finding("aa", **fields), FILES, NOTE).title

    assert title() == "qbe drops `x + 0.0`"
    assert title(target="c", cause="clang refuses @vectorize") == "c: clang refuses `@vectorize`"
