"""GitHub's rules for clients, and the token."""

import pytest
from samebits.harness.tests.reports.filing.github import HANG_UP, TOKEN, Answer, FakeGitHub
from samebits.reports.filing.access import Access, AccessError

SECONDARY = {"message": "You have exceeded a secondary rate limit."}
# The server's clock is not ours: it says that the limit lifts in 40 seconds.
SPENT = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1000000040, "Date": "Sun, 09 Sep 2001 01:46:40 GMT"}


def test_an_issue_is_found_on_the_last_page_among_closed_ones(here, there, github):
    for number in range(230):
        github.add_issue(f"Issue {number}", None, updated_at="2020-01-01T00:00:00Z")
    for machine in (here, there):
        machine.finds("aa")
    here.sends()
    github.set_state(231, "closed", "not_planned")
    github.requests.clear()
    assert (there.sends().status, github.writes) == (0, [])
    assert [request.path.rpartition("/")[2] for request in github.requests] == ["issues"] * 3 + ["user"]
    assert {request.headers["x-github-api-version"] for request in github.requests} == {"2022-11-28"}


def test_a_renamed_repository_is_followed_with_the_same_method(here, github):
    github.old_names.add("team/old")
    here.finds("aa")
    github.surprise("POST", "old/issues", Answer(301, {}, {"Location": "/api/v3/repositories/42/issues"}))
    assert here.sends("--repo", "team/old").done == [("open", "aa")]
    here.replays("aa", failed=False)
    assert here.sends("--repo", "team/old").done == [("close", "aa")]
    assert [(issue["state"], issue["comments"]) for issue in github.issues] == [("closed", 1)]


@pytest.mark.parametrize(
    ("method", "answer", "times", "expected"),
    [
        ("POST", Answer(403, SECONDARY, {"retry-after": 7}), 1, [7]),
        ("POST", Answer(403, SECONDARY), 2, [60, 120]),
        ("GET", Answer(429, {"message": "API rate limit exceeded"}, SPENT), 1, [41]),
        ("GET", Answer(200, [], SPENT), 1, [41]),
        ("GET", Answer(503, b""), 2, [1, 2]),
        ("GET", HANG_UP, 1, [1]),
    ],
)
def test_it_waits_as_long_as_it_is_told(here, github, waits, method, answer, times, expected):
    here.finds("aa")
    github.surprise(method, "/issues", answer, times)
    assert (here.sends().done, len(github.issues), waits) == ([("open", "aa")], 1, expected)


def test_writes_are_a_second_apart_and_a_long_limit_ends_the_run_with_its_work_kept(here, github, waits):
    for name in ("aa", "bb", "cc"):
        here.finds(name)
    github.surprise("POST", "/issues", None, times=2)
    github.surprise("POST", "/issues", Answer(429, SECONDARY, {"retry-after": 3600}))
    sent = here.sends()
    assert (sent.status, len(sent.done), waits) == (3, 2, [1, 1])
    assert "3,600 seconds" in sent.data["error"]
    assert here.sends().done == [("open", "cc")]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Answer(401, {"message": f"Bad credentials: {TOKEN}"}), "has not expired"),
        (Answer(403, {"message": "Resource not accessible by integration"}), "issues: write"),
        (Answer(404, {"message": "Not Found"}), "Check --repo"),
        (Answer(500, f"Bearer {TOKEN}".encode()), "500"),
        (Answer(200, b"<html>Sign in</html>"), "not JSON"),
        (Answer(200, {"message": "Hello"}), "did not give a list"),
        (Answer(200, [{"title": "No number"}]), "not an issue"),
        (Answer(200, [], {"Link": '<?page=2>; rel="next"'}), "do not end"),
        (Answer(302, {}, {"Location": "issues"}), "redirected more than"),
    ],
)
def test_nothing_is_filed_unless_the_whole_list_was_read(here, github, answer, words):
    here.finds("aa")
    github.surprise("GET", "/issues", answer, times=10)
    sent = here.sends()
    assert (sent.status, github.writes) == (3, [])
    assert words in sent.data["error"]
    assert TOKEN not in sent.shown


@pytest.mark.parametrize("header", ["Location", "Link"])
def test_the_token_goes_to_no_other_server(here, github, header):
    here.finds("aa")
    with FakeGitHub() as other:
        url = f"{other.url}/repos/{other.repo}/issues"
        answer = (
            Answer(307, {}, {header: url}) if header == "Location" else Answer(200, [], {header: f"<{url}>; rel=next"})
        )
        github.surprise("GET", "/issues", answer)
        sent = here.sends(HTTP_PROXY=other.origin, http_proxy=other.origin, NO_PROXY="", no_proxy="")
    assert (sent.status, other.requests, len(github.requests)) == (3, [], 1)
    assert "goes only to the host in GITHUB_API_URL" in sent.data["error"]


def test_the_token_is_neither_shown_nor_stored_nor_posted(here, there, github):
    here.finds("aa")
    github.surprise("POST", "/issues", lambda usual: Answer(201, usual.body | {"html_url": TOKEN}), done=True)
    assert TOKEN not in here.sends(GITHUB_TOKEN=f"{TOKEN}\r\n").shown
    assert not any(TOKEN.encode() in path.read_bytes() for path in here.out.rglob("*") if path.is_file())

    there.finds("bb", {"reproduce.sh": TOKEN}, cause=TOKEN, detail=f"cc: GITHUB_TOKEN={TOKEN}", evidence=[TOKEN])
    assert TOKEN not in there.previews().shown + there.sends().shown + str(github.issues)
    assert len(github.issues) == 2


@pytest.mark.parametrize(
    ("arguments", "token", "words"),
    [
        ([], "", "needs GITHUB_TOKEN"),
        ([], f"{TOKEN}\nmore", "line break"),
        (["--repo", "compiler"], TOKEN, "OWNER/NAME"),
        (["--repo", "team/.."], TOKEN, "OWNER/NAME"),
        (["--repo", "team/compiler?x"], TOKEN, "OWNER/NAME"),
    ],
)
def test_bad_usage_is_refused_before_any_request(here, github, arguments, token, words):
    here.finds("aa")
    sent = here.sends(*arguments, GITHUB_TOKEN=token)
    assert (sent.status, github.requests) == (2, [])
    assert words in sent.data["error"]
    assert TOKEN not in sent.shown


@pytest.mark.parametrize("url", ["http://git.invalid", f"https://me:{TOKEN}@git.invalid", "git.invalid", "https://a:b"])
def test_an_address_that_would_expose_the_token_fails_the_check(url):
    with pytest.raises(AccessError, match="GITHUB_API_URL") as raised:
        Access(url, TOKEN).check()
    assert TOKEN not in f"{raised.value} {Access('', TOKEN)}"


def test_with_no_findings_nothing_is_asked_or_made(here, github):
    sent = here.sends()
    assert (sent.status, github.requests, here.out.exists()) == (0, [], False)
    assert "no findings" in sent.shown
