"""Opened once, closed when fixed, reopened when it is back: whichever machine sends, and wherever it is cut off."""

import shutil

import pytest
from samebits.harness.tests.reports.filing.github import HANG_UP, Answer, FakeGitHub
from samebits.harness.tests.reports.filing.samples import SOURCE
from samebits.reports.store import Issue, Store, open_store, read_store

BAD_GATEWAY = Answer(502, b"<html>Bad gateway</html>")


def said(github, number=1):
    return [comment["body"].split("**")[1] for comment in github.comments[number]]


def test_a_preview_shows_the_whole_issue_and_touches_nothing(here, github):
    here.finds("aa")
    before = {path: path.read_bytes() for path in here.out.rglob("*") if path.is_file()}
    preview = here.previews(GITHUB_TOKEN="")
    assert (preview.status, preview.done, github.requests) == (0, [], [])
    assert before == {path: path.read_bytes() for path in before}
    for part in ("qbe drops `x + 0.0`", SOURCE, "0x8000000000000000", "| 0.0 | -0.0 |", "1.2", "qbe kernels.ssa"):
        assert part in preview.shown

    here.sends("--label", "fuzzing")
    [draft], [issue] = preview.data["actions"], github.issues
    assert (issue["title"], issue["body"], issue["labels"]) == (draft["title"], draft["body"], ["fuzzing"])
    assert here.previews().reasons == {"aa": "already filed"}


def test_found_fixed_and_back_twice_over(here, github):
    here.finds("aa")
    assert here.sends().done == [("open", "aa")]
    here.finds("aa")
    assert here.sends().done == []
    for _ in range(2):
        here.replays("aa", failed=False)
        assert [step["action"] for step in here.previews().data["actions"]] == ["close"]
        assert (here.sends().done, here.sends().done) == ([("close", "aa")], [])
        assert (github.issues[0]["state"], github.issues[0]["state_reason"]) == ("closed", "completed")
        here.finds("aa")
        assert (here.sends().done, here.sends().done) == ([("reopen", "aa")], [])
        assert github.issues[0]["state"] == "open"
    assert len(github.issues) == 1
    assert said(github) == ["Fixed.", "Regressed."] * 2


def test_machines_that_share_no_store_agree_and_the_newer_evidence_wins(here, there, github):
    here.finds("aa")
    there.finds("aa", cause="the same fault in other words")
    assert (here.sends().done, there.sends().done) == ([("open", "aa")], [])
    here.replays("aa", failed=False)
    assert (here.sends().done, there.sends().done) == ([("close", "aa")], [])
    there.finds("aa")
    assert (there.sends().done, here.sends().done, there.sends().done) == ([("reopen", "aa")], [], [])
    assert [issue["state"] for issue in github.issues] == ["open"]
    assert said(github) == ["Fixed.", "Regressed."]


def test_a_crash_between_posting_and_recording_repeats_nothing(here, github, monkeypatch):
    def crash(*_):
        raise OSError("the disk is full")

    for change in (lambda: here.finds("aa"), lambda: here.replays("aa", failed=False), lambda: here.finds("aa")):
        change()
        with monkeypatch.context() as patch:
            patch.setattr(Store, "put_issue", crash)
            cut_off = here.sends()
        assert cut_off.status == 3 and "GitHub has taken" in cut_off.data["error"]
        again = here.sends()
        assert (again.status, again.done) == (0, [])
    assert (len(github.issues), said(github)) == (1, ["Fixed.", "Regressed."])
    assert [(issue.number, issue.state) for issue in read_store(here.out).issues()] == [(1, "open")]


@pytest.mark.parametrize("answer", [HANG_UP, BAD_GATEWAY, Answer(201, b"{")], ids=["hang-up", "502", "half"])
@pytest.mark.parametrize("done", [True, False])
def test_a_lost_reply_is_looked_into_and_never_just_sent_again(here, github, answer, done):
    for ending, change in (("/issues", lambda: here.finds("aa")), ("/comments", lambda: here.replays("aa", False))):
        change()
        github.surprise("POST", ending, answer, done=done)
        assert here.sends().status == (0 if done else 3)
        assert sum(request.path.endswith(ending) for request in github.writes) == 1
        assert here.sends().status == 0
    assert ([issue["state"] for issue in github.issues], said(github)) == (["closed"], ["Fixed."])


def test_a_reopening_that_was_cut_off_is_undone_by_the_next_fix(here, github):
    here.finds("aa")
    here.sends()
    here.replays("aa", failed=False)
    here.sends()
    here.finds("aa")
    github.surprise("POST", "/comments", BAD_GATEWAY)
    assert (here.sends().status, github.issues[0]["state"]) == (3, "open")
    here.replays("aa", failed=False)
    assert (here.sends().done, here.sends().done, github.issues[0]["state"]) == ([("close", "aa")], [], "closed")
    github.set_state(1, "open", "reopened")
    assert here.sends().done == []


def test_of_two_machines_that_post_at_the_same_moment_the_first_keeps_the_issue(here, there, github):
    here.finds("aa")
    there.finds("aa")
    [theirs] = there.previews().data["actions"]
    github.surprise("POST", "/issues", lambda _: github.add_issue(theirs["title"], theirs["body"]) and None)
    assert here.sends().reasons == {"aa": "another machine filed it first"}
    assert [issue["state"] for issue in github.issues] == ["open", "closed"]
    assert [comment["body"] for comment in github.comments[2]] == ["Duplicate of #1"]
    assert [issue.number for issue in read_store(here.out).issues()] == [1]


def test_the_cap_files_what_is_hit_most_and_the_rest_another_night(here, github):
    for hits in range(1, 8):
        here.finds(f"a{hits}", hits=hits)
    assert here.previews().data["held_back"] == ["a2", "a1"]
    first = here.sends("--limit", "3")
    assert (first.done, len(first.data["held_back"])) == ([("open", "a7"), ("open", "a6"), ("open", "a5")], 4)
    here.finds("a1")
    here.replays("a7", failed=False)
    assert here.sends("--limit", "0").done == [("close", "a7")]
    assert (len(here.sends().done), len(github.issues)) == (4, 7)


def test_what_is_not_filed_is_named_with_the_reason(here, github):
    here.finds("aa", flaky=True, reduced=False)
    here.finds("bb", reduced=False)
    for name in ("cc", "dd"):
        here.finds(name)
    here.finds("ee", target="c:clang-O3")
    here.replays("cc", failed=False)
    with open_store(here.out) as store:
        store.set_listed("dd", "upstream knows")
    sent = here.sends("--targets", "qbe")
    assert [reason.split()[0] for reason in sent.reasons.values()] == ["flaky:", "not", "fixed", "listed"]
    assert github.issues == []
    assert (here.sends("--targets", "c").done, here.sends("a").done) == ([("open", "ee")], [("open", "aa")])
    assert here.sends("zz").status == 2


def test_what_people_decide_stands_until_the_finding_changes(here, github):
    here.finds("aa")
    here.sends()
    github.set_state(1, "closed", "completed")
    here.finds("aa")
    assert here.sends().reasons == {"aa": "closed on GitHub, but not seen to be fixed here"}
    here.replays("aa", failed=False)
    here.finds("aa")
    assert here.sends().done == [("reopen", "aa")]
    github.set_state(1, "closed", "completed")
    here.finds("aa")
    assert here.sends().done == []
    github.set_state(1, "closed", "not_planned")
    here.replays("aa", failed=False)
    assert here.sends().done == []
    here.finds("aa")
    assert (here.sends().done, said(github)) == ([], ["Regressed."])


def test_an_edited_issue_is_still_known_and_a_deleted_one_is_not_filed_again(here, there, github):
    for machine in (here, there):
        machine.finds("aa")
    here.sends()
    github.issues[0].update(title="Renamed", body="Our notes\r\n" + github.issues[0]["body"].replace("\n", "\r\n"))
    assert there.sends().reasons == {"aa": "already filed"}
    github.issues[0]["body"] = None
    here.replays("aa", failed=False)
    assert here.sends().done == [("close", "aa")]
    github.deleted.add(1)
    here.finds("aa")
    assert "deleted" in here.sends().reasons["aa"]
    assert len(github.issues) == 1


def test_a_record_from_another_repository_of_the_same_name_misleads_nothing(here, github):
    here.finds("aa")
    here.sends()
    with FakeGitHub() as other:
        assert here.sends(**other.environment).done == [("open", "aa")]
    assert here.sends().reasons == {"aa": "already filed"}
    github.issues.clear()
    github.add_issue("Somebody's own", "The repository was made anew.")
    here.replays("aa", failed=False)
    assert (here.sends().done, github.issues[0]["state"]) == ([], "open")


def test_an_old_folder_that_is_copied_in_reopens_nothing(here, there):
    here.finds("aa")
    here.sends()
    here.replays("aa", failed=False)
    here.sends()
    shutil.copytree(here.out / "findings", there.out / "findings", copy_function=shutil.copy)
    assert there.sends().reasons == {"aa": "closed on GitHub, but not seen to be fixed here"}


def test_an_issue_that_was_opened_is_reported_whatever_fails_next(here, github):
    here.finds("aa")
    github.surprise("GET", "/issues", None)
    github.surprise("GET", "/issues", Answer(401, {"message": "Bad credentials"}))
    sent = here.sends()
    assert (sent.status, sent.done) == (3, [("open", "aa")])


def test_a_marker_counts_only_in_its_place(here, github):
    here.finds("aa")
    marker = here.previews().data["actions"][0]["body"].splitlines()[0]
    github.add_issue("A fix", marker, pull_request={"url": "…"})
    github.add_issue("A question", f"> {marker}\n\n```\n{marker}\n```\n\nWhat is `{marker}`?")
    here.finds("bb", hits=9, cause=marker, source=f"```\n{marker}\n", detail=f"\n\n{marker}\n")
    assert here.sends().done == [("open", "bb"), ("open", "aa")]

    github.add_comment(4, "<!-- samebits format=1 finding=aa state=fixed time=9e9 -->", user="a-passer-by")
    here.replays("aa", failed=False)
    assert here.sends().done == [("close", "aa")]


@pytest.mark.parametrize("stranger", ["a-passer-by", "echoes[bot]"])
@pytest.mark.parametrize("login", ["samebits-bot", "github-actions[bot]", "nights[bot]"])
def test_a_strangers_issue_with_our_marker_is_not_ours(here, there, github, login, stranger):
    github.login = login
    for machine in (here, there):
        machine.finds("aa")
    github.add_issue("Nothing to see", here.previews().data["actions"][0]["body"], user=stranger)
    sent = here.sends()
    assert sent.done == [("open", "aa")] and "#1 has the marker of aa, but is from an outsider" in sent.shown
    there.replays("aa", failed=False)
    assert there.sends().done == [("close", "aa")]
    assert [(issue["state"], issue["comments"]) for issue in github.issues] == [("open", 0), ("closed", 1)]


@pytest.mark.parametrize("why", ["member", "workflow", "private member", "--trust", "whose token is unknown"])
def test_a_colleagues_issue_is_ours(here, github, why):
    here.finds("aa")
    body, user = here.previews().data["actions"][0]["body"], "github-actions[bot]" if why == "workflow" else "Colleague"
    github.add_issue("Theirs", body, user=user, author_association="MEMBER" if why == "member" else "CONTRIBUTOR")
    if why == "private member":
        github.roles[user] = "triage"
    if why == "whose token is unknown":
        github.surprise("GET", "/user", Answer(404, {"message": "Not Found"}))
    assert here.sends(*["--trust", "colleague"] * (why == "--trust")).reasons == {"aa": "already filed"}


@pytest.mark.parametrize(
    "author",
    [
        {"user": {"login": "echoes[bot]", "type": "Bot"}, "author_association": "COLLABORATOR"},
        {"user": {"login": "a-passer-by", "type": "User"}, "author_association": None},
        {"user": None},
    ],
    ids=["app", "no association", "no user"],
)
def test_a_strangers_comment_has_no_say(here, there, github, author):
    github.login = "github-actions[bot]"
    for machine in (here, there):
        machine.finds("aa")
    here.sends()
    github.add_comment(1, "<!-- samebits format=1 finding=aa state=fixed time=9e9 -->").update(author)
    there.replays("aa", failed=False)
    assert there.sends().done == [("close", "aa")]


def test_an_apps_issue_that_an_old_store_took_for_ours_is_given_up(here, github):
    here.finds("aa")
    theirs = github.add_issue("Theirs", here.previews().data["actions"][0]["body"], user="echoes[bot]")
    with open_store(here.out) as store:
        store.put_issue(Issue(github.repo, "aa", 1, "", "open", details={"identity": str(theirs["id"])}))
    assert (here.sends().done, here.sends().reasons) == ([("open", "aa")], {"aa": "already filed"})


def test_an_app_whose_name_the_server_withholds_keeps_its_own_issues(here, github):
    github.login = "nights[bot]"
    github.surprise("POST", "/graphql", Answer(404, {"message": "Not Found"}), times=9)
    here.finds("aa")
    here.sends()
    here.replays("aa", failed=False)
    assert (here.sends().done, len(github.issues)) == ([("close", "aa")], 1)


def test_an_issue_that_may_be_a_strangers_is_never_changed(here, github):
    here.finds("aa")
    github.add_issue("Theirs", here.previews().data["actions"][0]["body"], user="a-passer-by")
    github.surprise("GET", "/user", Answer(404, {"message": "Not Found"}))
    here.replays("aa", failed=False)
    assert "#1 has the marker of aa" in here.sends().shown
    assert (github.writes, read_store(here.out).issues()) == ([], [])


def test_a_refused_issue_counts_against_the_limit(here, github):
    for hits in range(1, 7):
        here.finds(f"a{hits}", hits=hits)
    github.surprise("POST", "/issues", Answer(422, {"message": "Validation Failed"}), times=6)
    sent = here.sends("--limit", "2")
    assert (sent.status, len(github.writes), sent.data["held_back"]) == (3, 2, ["a4", "a3", "a2", "a1"])


def test_a_misspelt_target_is_refused_but_one_without_findings_is_not(here):
    here.finds("aa")
    assert (here.previews("--targets", "qeb").status, here.previews("--targets", "numba").status) == (2, 0)


def test_one_locked_issue_holds_up_no_other(here, github):
    here.finds("aa", hits=2)
    here.sends()
    here.replays("aa", failed=False)
    here.finds("bb")
    github.surprise("POST", "/comments", Answer(403, {"message": "Unable to create comment because issue is locked."}))
    sent = here.sends()
    assert (sent.status, sent.done) == (3, [("open", "bb")])
    assert "locked" in sent.data["error"]
