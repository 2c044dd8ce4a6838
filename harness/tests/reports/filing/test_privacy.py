"""No value of a user's is posted unless they ask."""

from dataclasses import fields

from samebits.reports.findings import Finding, Language

SECRET = "31337"
SOURCE = f"def kernel(a):\n    '{SECRET}'  # {SECRET}\n    return a[-{SECRET}] + f([{SECRET}.5, 1], np.nan)\n"
ROW = dict.fromkeys(["Name", "Values", "Element", "Expected", "Got"], SECRET)
PUBLIC = {"id", "target", "kind", "culprit", "source"}
PRIVATE = {
    each.name: SECRET for each in fields(Finding) if each.type in ("str", "str | None") and each.name not in PUBLIC
}
PRIVATE |= {"source": SOURCE, "inputs": [ROW], "differences": [ROW], "evidence": [SECRET], "ulps": int(SECRET)}
PRIVATE |= {"documented": "https://example.org/said", "language": Language.NUMPY, "private": True}
FILES = dict.fromkeys(["kernel.py", "case.json", "reproduce.py"], SECRET)


def test_values_are_withheld_from_the_issue_and_from_later_comments(here, github):
    here.finds("aaaa0001", FILES, **PRIVATE)
    for failed in (True, False, True):
        here.replays("aaaa0001", failed)
        here.sends()
    [issue], [[_, reopening]] = github.issues, github.comments.values()
    assert "return a[...] + f(..., ...)" in issue["body"] and "example.org/said" in issue["body"]
    assert "**Withheld:**" in issue["body"] and "**Withheld:**" in reopening["body"]
    # The first line is the marker, whose time could have any digits.
    posted = [issue["title"], *(each["body"].partition("\n")[2] for each in (issue, reopening))]
    assert SECRET not in "".join(posted).replace(",", "")


def test_they_are_posted_on_request(here, github):
    here.finds("aaaa0001", FILES, **PRIVATE)
    here.sends("--with-values")
    [issue] = github.issues
    assert SECRET in issue["title"] and "kernel.py" in issue["body"] and "Withheld" not in issue["body"]
