"""Reduced kernels of one cause get one key, and those of different causes do not."""

import pytest
from samebits.generators.features.steering import runs_into
from samebits.harness.triage.probing.diagnosis import diagnose


def at_run_time(features):
    return diagnose(frozenset(features.split()), at_run_time=True)


# Each group is the faces of one cause, as the features of its reduced kernels.
CAUSES = (
    ("op:mod:Int64", "op:mod:Int8 cast:Int8:Int64", "op:mod:UInt64 op:add:UInt64"),
    ("op:mod:Float64", "op:mod:Float32"),
    ("op:mod:Int64 flow:augmented",),
    ("op:mod:Int64 const:mod:Int64:right:other",),
    ("op:mod:Int64 flow:for-range",),
    ("op:add:Float64",),
    ("op:sub:Float64",),
    ("op:add:Float64 const:add:Float64:right:zero", "op:sub:Float32 const:sub:Float32:left:zero"),
    ("flow:continue flow:for-range op:add:Int64", "flow:continue flow:while flow:tuple-assignment"),
    ("op:lt:Float64", "op:ge:Float64 cast:Bool:Int64"),
    ("math:sin:Float64",),
    ("math:cos:Float64",),
    ("math:round:Float64", "math:round:Int32"),
    ("rule:integer-math math:sin:Int64", "rule:integer-math math:cos:Int8"),
    ("type:Float16 op:add:Float16", "type:Float16 cast:Float16:Float64"),
    ("rule:lazy-arm op:floordiv:Int64 flow:conditional", "rule:lazy-arm load:Int64 flow:conditional"),
    ("layout:stepped kind:vectorize", "layout:reversed kind:vectorize"),
    ("layout:stepped kind:guvectorize call:view call:helper", "layout:fortran kind:guvectorize call:view flow:while"),
    ("cast:Float64:Int64", "cast:Float32:UInt8"),
    ("param:UInt64 kind:plain",),
)


def test_keys_tell_causes_apart_and_no_more():
    keys = [{at_run_time(face).key for face in faces} for faces in CAUSES]
    assert all(len(own) == 1 for own in keys), keys
    assert len(set().union(*keys)) == len(CAUSES)


@pytest.mark.parametrize("face", [face for faces in CAUSES for face in faces])
def test_a_cause_knows_and_avoids_its_own_kernel_but_not_every_kernel(face):
    found = at_run_time(face)
    for faults in (found.avoid, found.signs):
        assert runs_into(frozenset(face.split()), faults)
        assert not runs_into(frozenset(["kind:plain", "op:add:Int64", "type:UInt64", "flow:for-range"]), faults)


def test_the_order_of_evaluation_is_not_why_a_kernel_fails_to_compile():
    faces = ("flow:walrus flow:if cast:Bool:Int64", "flow:walrus rule:operand-order op:add:Int64")
    assert len({diagnose(frozenset(face.split()), at_run_time=False) for face in faces}) == 1


def test_an_or_that_fails_to_compile_is_one_cause_wherever_it_stands():
    faces = ("flow:short-circuit store:Float64", "flow:short-circuit flow:while", "flow:short-circuit call:helper")
    assert {diagnose(frozenset(face.split()), at_run_time=False).key for face in faces} == {"flow:short-circuit"}
