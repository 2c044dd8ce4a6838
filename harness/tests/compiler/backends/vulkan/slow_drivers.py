"""The other two drivers, and a whole survey. pytest takes this slow file only by name: `tox -e drivers`."""

import json

import pytest

DRIVERS = ("vulkan:swiftshader", "vulkan:lavapipe-conda")


def test_each_fault_that_a_driver_has_is_worked_round(samebits):
    status, data = samebits("doctor", "--targets", ",".join(DRIVERS))
    assert status == 0 and all(each["works"] for each in data["workarounds"])
    present = {(each["target"], each["name"]) for each in data["workarounds"] if each["present"]}
    assert ("vulkan:swiftshader", "swiftshader-branches-in-loop") in present
    assert len({data["targets"][name]["device"]["name"] for name in DRIVERS}) == len(DRIVERS)


def test_one_campaign_judges_nine_kernels_in_ten_on_each_driver(samebits):
    status, data = samebits("fuzz", "--targets", ",".join(DRIVERS), "--seed", 1, "--kernels", 100)
    assert status == 0 and all(data["targets"][name]["agreed"] >= 90 for name in DRIVERS)


@pytest.mark.parametrize("target", DRIVERS)
def test_a_survey_that_is_short_of_time_has_something_of_each_part(samebits, project, target):
    status, _ = samebits("survey", "--targets", target, "--time", "5s", "--seed", 1, "--jobs", 1)
    text = (project / "samebits-survey.json").read_text()
    device, bandwidth, benchmark, conformance, campaign = json.loads(text)["parts"].values()
    assert status == 0 and device["kind"] == "CPU" and str(project) not in text
    assert [each["is_right"] and each["share_of_copy"] > 0 for each in bandwidth["kernels"]] == [True] * 3
    assert benchmark["geomean"] > 0 and "the time ran out" in [each["skipped"] for each in benchmark["run"]["kernels"]]
    assert conformance["targets"][target]["agreed"] and conformance["not_run"] and conformance["partial"]
    assert campaign["targets"][target]["agreed"]
