"""Telling a compiler's faults from those of what it stands on. No other compiler is run here."""

import struct
from dataclasses import replace

import pytest
from samebits.generators import inputs_for
from samebits.harness.interpreters.logical_spirv import LogicalInterpreter
from samebits.harness.interpreters.machine import BASE_ADDRESS, Fault, Machine
from samebits.harness.judge.tasks import Task
from samebits.harness.targets.witness import BuiltOn, StandIn
from samebits.harness.tests.triage.probing.answering import Answers
from samebits.harness.triage import Failure
from samebits.harness.triage.probing.diagnosis import diagnose
from samebits.harness.triage.probing.witnesses import find_culprit
from samebits.oracles.cpython import LibmMath
from samebits.oracles.reader import read_text

SOURCE = "def kernel(a: int) -> int:\n    return 7\n"


def stand_in(value, culprit="driver", *named):
    return StandIn(Answers("tool", value), culprit, "right", "wrong", *named)


@pytest.mark.parametrize(
    ("witnesses", "culprit", "key"),
    [
        ((), "tool", "op:mod floats"),
        ((stand_in(7),), "driver", "driver: op:mod floats"),
        ((stand_in(0), stand_in(7, "tool", ("op:floordiv:*", "op:mod:*"), "both")), "tool", "op:floordiv:*"),
        ((stand_in(None), stand_in(7)), "undetermined", "op:mod floats"),
        ((stand_in(None), BuiltOn(Answers("base", 0))), "base", "op:mod floats"),
        ((stand_in(0), BuiltOn(Answers("base", 0))), "base", "op:mod floats"),
        ((stand_in(0), BuiltOn(Answers("base", 1))), "tool", "op:mod floats"),
        ((stand_in(0), BuiltOn(Answers("base", 7))), "tool", "op:mod floats"),
    ],
)
def test_the_first_witness_that_names_a_culprit_decides(judge, witnesses, culprit, key):
    target, case = Answers("tool", 0, witnesses), inputs_for(read_text(SOURCE).program, "kernel", 0, 1)
    task = Task(replace(case, inputs=case.inputs[:1]))
    failure = Failure(task, target, judge.judge([task], [target])[0].verdicts["tool"])
    found = find_culprit(judge, failure, target, diagnose(frozenset(["op:mod:Float64"]), True))
    assert (found.name, found.diagnosis.key) == (culprit, key)


# `x[i] = fmod(x[i], divisor) if i > 0 else x[i]`, with the divisor second among the push constants.
SHADER = """\
OpEntryPoint GLCompute %30 "main"
OpDecorate %20 BuiltIn GlobalInvocationId
OpDecorate %21 Binding 3
OpMemberDecorate %5 0 Offset 0
OpMemberDecorate %6 0 Offset 0
OpMemberDecorate %6 1 Offset 8
%1 = OpTypeFloat 64
%2 = OpTypeInt 32 0
%3 = OpTypeBool
%4 = OpTypeRuntimeArray %1
%5 = OpTypeStruct %4
%6 = OpTypeStruct %2 %1
%7 = OpTypePointer StorageBuffer %5
%8 = OpTypePointer PushConstant %6
%9 = OpTypePointer StorageBuffer %1
%10 = OpConstant %2 0
%11 = OpConstant %2 1
%12 = OpTypeVector %2 3
%13 = OpTypePointer Input %12
%20 = OpVariable %13 Input
%21 = OpVariable %7 StorageBuffer
%22 = OpVariable %8 PushConstant
%30 = OpFunction %14 None %15
%31 = OpLabel
%32 = OpLoad %12 %20
%33 = OpCompositeExtract %2 %32 0
%34 = OpCopyObject %7 %21
%35 = OpAccessChain %9 %34 %10 %33
%36 = OpLoad %1 %35 Aligned 8
%37 = OpInBoundsAccessChain %9 %22 %11
%38 = OpLoad %1 %37 Aligned 8
%39 = OpFRem %1 %36 %38
%40 = OpSGreaterThan %3 %33 %10
%41 = OpSelect %1 %40 %39 %36
OpStore %35 %41 Aligned 8
OpReturn
"""


def interpret(refused):
    machine = Machine(struct.pack("<q3d", 0, 1.5, 2.0**84, 2.0**84), LibmMath(), 100)
    interpreter = LogicalInterpreter(SHADER, machine, {3: BASE_ADDRESS + 16}, BASE_ADDRESS, refused)
    for interpreter.invocation in range(2):
        interpreter.run()
    return struct.unpack("<2d", machine.memory[16:])


def test_a_shader_with_bindings_is_interpreted_exactly():
    assert interpret(()) == (2.0**84, 1.0)
    with pytest.raises(Fault, match="OpFRem"):
        interpret(("OpFRem",))
