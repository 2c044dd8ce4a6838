"""Removes what nothing uses: functions, constants, locals, parameters and empty statements."""

from dataclasses import replace

from ...oracles import tree as t
from ...oracles.case import Case
from ...oracles.reach import has_effects, is_called, names_in, prune
from .names import read_names, targets_of
from .operands import drop_parameters
from .workgroups import with_needed_launch


def tidy(case: Case) -> Case:
    program = prune(case.program, case.entry)
    while (smaller := prune(t.map_children(program, _without_dead_statements), case.entry)) != program:
        program = smaller
    return with_needed_launch(_without_unused_operands(replace(case, program=program)))


def _without_dead_statements(definition: t.Function | t.Constant) -> t.Node:
    read = read_names(definition)

    def change(node: t.Node) -> t.Node | tuple[()]:
        match node:
            case t.Pass():
                return ()
            case t.Walrus(name, value) if name not in read:
                return value
            case t.Declare(name=name) if name not in read:
                dead = True
            case t.Assign() | t.AugAssign():
                dead = all(isinstance(target, t.Name) and target.name not in read for target in targets_of(node))
            case t.If(body=(), orelse=()) | t.Evaluate():
                dead = True
            case t.ForRange(name=name, body=(), orelse=()) | t.ForEach(name=name, body=(), orelse=()):
                dead = name not in read
            case _:
                dead = False
        return () if dead and not has_effects(node) else node

    return t.transform(definition, change)


def _without_unused_operands(case: Case) -> Case:
    function = case.function
    if is_called(case.program, case.entry):
        return case
    used = names_in(function)
    unused = {position for position, param in enumerate(function.params) if param.name not in used}
    inputs = len(function.ufunc_layout.inputs)
    for side in (range(inputs), range(inputs, len(function.params))):
        if side and unused.issuperset(side):  # a ufunc needs an input and an output
            unused.remove(side[0])
    return drop_parameters(case, unused) if unused else case
