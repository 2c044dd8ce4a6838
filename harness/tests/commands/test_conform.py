"""`samebits conform`, as a user runs it."""

RULES = ("--only", "integer-wrapping/Int32,Int32", "--only", "bitwise/Int64,Int64", "--only", "nan-sign/Float16,*")


def test_a_clean_target_scores_full_marks_and_what_it_lacks_is_counted(shell):
    done = shell("conform", "--targets", "qbe", *RULES)
    score = done.data["targets"]["qbe"]
    assert (done.status, done.data["checks"], done.data["failures"]) == (0, 3, [])
    assert (score["score"], score["agreed"], score["unsupported"], score["pinned"]["agreed"]) == (1.0, 2, 1, 1)


def test_a_faulty_target_loses_the_rule_that_it_breaks(shell):
    qbe = shell.faulty("qbe", """sed -i 's/=l or /=l xor /' "$file" """)
    done = shell("conform", "--targets", "qbe", *RULES, QBE=qbe)
    scores = {name: rule["targets"]["qbe"]["score"] for name, rule in done.data["rules"].items()}
    assert (done.status, scores) == (1, {"bitwise": 0.0, "integer-wrapping": 1.0, "nan-sign": None})
    (failure,) = done.data["failures"]
    assert failure["cause"].startswith("a | b with a = 1, b = 1: expected 1 ")
    replays = [shell("replay", failure["folder"], "--targets", "qbe", **tools) for tools in ({"QBE": qbe}, {})]
    assert [replay.status for replay in replays] == [1, 0]


def test_a_target_that_judges_nothing_is_not_a_pass(shell):
    done = shell("conform", "--targets", "qbe", "--only", "complex/Complex64")
    assert (done.status, done.data["error"]) == (3, "qbe judged nothing")


def test_checks_can_be_listed_and_a_pattern_must_match_one(shell):
    assert len(shell("conform", "--list", "--only", "8-bit-pairs").data["checks"]) == 8
    done = shell("conform", "--only", "shift")
    assert done.status == 2
    assert "shifts" in done.errors
