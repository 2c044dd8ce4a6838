"""The commands, links, paths and public names in the README, the docs and every --help are those of today's product."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt
from samebits.compiler.cli import main as postc
from samebits.harness.cli import samebits

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PROGRAMS = {"samebits": samebits, "./run": samebits, "postc": postc}
HELPS = {name: PROGRAMS[name] for name in ("samebits", "postc")}
HELPS |= {
    f"{name} {word}": group.get_command(None, word)
    for name, group in HELPS.items()
    for word in group.list_commands(None)
}


def parsed_commands(text):
    """Has the real parser read each command's options, and runs none."""
    names = []
    for line in re.findall(r"^ *(?:\$ |cd \w+ && )?(?:\w+=\S* )*((?:samebits|postc|\./run) [^|\n]+)", text, re.M):
        # That folder stands for the checkout of the reader's own compiler.
        program, name, *arguments = shlex.split(line.replace("--repo ../qbe", "--repo ."), comments=True)
        if (program, name) != ("./run", "test"):
            PROGRAMS[program].get_command(None, name).make_context(name, list(arguments))
        for path in re.findall(r"\b(?:examples|corpus)/[^\s':]+", line):
            assert list(ROOT.glob(path)), line
        names.append(f"{program} {name}")
    return names


@pytest.mark.parametrize("name", HELPS)
def test_each_help_has_an_example_of_its_own(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = HELPS[name].get_help(click.Context(HELPS[name])).partition("Example:")[2].partition("Options:")[0]
    assert any(command.startswith(name) for command in parsed_commands(examples))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_commands_parse_and_its_links_lead_somewhere(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    tokens = MarkdownIt().enable("table").parse(page.read_text())
    parsed_commands("".join(token.content for token in tokens if token.type in ("fence", "code_block")))
    inline = [child for token in tokens for child in token.children or ()]
    for link in filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.M) if anchor else [""]
            assert anchor in (re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings), link


def test_the_readme_leads_to_every_page():
    linked = {ROOT / name for name in re.findall(r"\]\((docs/[^)#]+\.md)", (ROOT / "README.md").read_text())}
    assert linked == set(ROOT.glob("docs/**/*.md"))


def test_the_source_paths_in_the_docs_exist():
    text = "".join(page.read_text() for page in PAGES if page.name != "CHANGELOG.md")
    paths = re.findall(
        r"[` ]((?:compiler|corpus|examples|generators|harness|oracles|reports|scripts)/[\w./-]*\w)", text
    )
    assert paths
    assert [path for path in paths if not list(ROOT.glob(re.sub("NAME|RULE", "*", path)))] == []


def test_the_public_names_can_be_imported():
    rows = re.findall(r"^\| `(samebits\.[\w.]+)` \|([^|]*)", (ROOT / "docs/reference/api.md").read_text(), re.M)
    names = [(module, name) for module, cell in rows for name in re.findall(r"`(\w+)`", cell)]
    assert names
    assert [(module, name) for module, name in names if not hasattr(import_module(module), name)] == []
