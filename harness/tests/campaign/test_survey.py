"""The file that a GPU's owner sends: whole though a part fails, within its time, and with nothing private."""

import getpass
import json
import platform

import pytest
from samebits.harness.campaign.session import Session
from samebits.harness.campaign.survey.parts import Subject
from samebits.harness.campaign.survey.privacy import Anonymizer
from samebits.harness.campaign.survey.running import Part, run_survey
from samebits.harness.errors import Unavailable
from samebits.harness.replies import Exit, Reply
from samebits.harness.targets import TargetSettings, make_targets

ANONYMIZER = Anonymizer(("/home/Ann Lee",), ("ann", "kernel"))


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("cannot open /home/Ann Lee/work/secret/k.spv: gone", "cannot open …/k.spv: gone"),
        ('File "/srv/ann/venv/lib/x.py", line 3', 'File "…/x.py", line 3'),
        ("HOME=/home/Ann Lee", "HOME=…"),
        ("see ~ann/logs/a.txt", "see …/a.txt"),
        ("vulkan:../secret/icd.json is unavailable", "vulkan:…/icd.json is unavailable"),
        ("ann@kernel: pytest-of-ann planned", "…@…: pytest-of-… planned"),
        ("a / b // c gives 3/4 on casts/Int8/Float32", "a / b // c gives 3/4 on casts/Int8/Float32"),
    ],
)
def test_a_message_loses_its_folders_and_names(text, public):
    assert ANONYMIZER.record({"error": text, "evidence": [text]}) == {"error": public, "evidence": [public]}
    assert ANONYMIZER.record({"notes": {f"it said {text}": 1}}) == {"notes": {f"it said {public}": 1}}


def test_a_name_that_is_also_a_word_of_ours_spoils_no_kernel():
    record = {"kernel": "dot", "source": "def kernel(ann: int) -> int:\n    return ann // 2"}
    assert ANONYMIZER.record(record) == record


@pytest.fixture
def survey(project):
    """Runs parts that are given as functions, and returns the reply and what the file holds."""
    settings, path = TargetSettings(), project / "survey.json"
    subject = Subject(*make_targets(["vulkan"], settings), settings, 1, Session(None, None, print, 1), None)

    def run(**functions):
        reply = run_survey(subject, 600, path, [Part(name, 1, function) for name, function in functions.items()])
        return reply, json.loads(path.read_text())

    return run


def raising(error):
    def part(subject, seconds):
        raise error

    return part


def test_parts_after_a_failure_still_run_and_its_message_is_made_public(survey, project, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "ann")
    monkeypatch.setattr(platform, "node", lambda: "box.example")
    reply, record = survey(
        first=raising(Unavailable(f"ann on box cannot read {project}/private/icd.json")),
        second=raising(KeyError("x")),
        third=lambda subject, seconds: Reply({"has_the_rest": seconds > 400}),
    )
    first, second, third = record["parts"].values()
    assert (first["error"], second["error"]) == ("… on … cannot read …/icd.json", "KeyError: 'x'")
    assert third["has_the_rest"] and reply.status is Exit.UNAVAILABLE


def test_the_file_holds_what_was_done_before_an_interrupt(survey, project):
    def stopped(subject, seconds):
        assert json.loads((project / "survey.json").read_text())["parts"]["first"]["figure"] == 7
        raise KeyboardInterrupt

    reply, record = survey(first=lambda *_: Reply({"figure": 7}), second=stopped, third=raising(AssertionError()))
    assert reply.status is Exit.INTERRUPTED
    assert ["stopped" in part.get("error", "") for part in record["parts"].values()] == [False, True, True]


def test_a_wrong_result_gives_status_1(survey):
    assert survey(first=lambda *_: Reply({}, Exit.FINDINGS), second=lambda *_: Reply({}))[0].status is Exit.FINDINGS


@pytest.mark.parametrize("options", ["--targets c", "--targets vulkan,vulkan:emulated", "--only speed", "--time 0"])
def test_bad_options_are_refused_before_anything_is_written(samebits, project, options):
    assert samebits("survey", *options.split())[0] == 2
    assert not (project / "samebits-survey.json").exists()


def test_with_no_such_device_an_earlier_file_is_kept(samebits, project):
    (earlier := project / "samebits-survey.json").write_text("{}")
    status, data = samebits("survey", "--device", "no such card")
    assert (status, earlier.read_text()) == (3, "{}") and "The devices are" in data["error"]
