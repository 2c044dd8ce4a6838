"""Removes what nothing uses: functions, constants, locals, parameters and empty statements."""

from dataclasses import replace

from ...oracles import tree as t
from ...oracles.case import Case
from ...oracles.reach import prune
from .names import read_names, targets_of
from .operands import drop_parameters


def tidy(case: Case) -> Case:
    program = prune(case.program, case.entry)
    while (smaller := prune(_without_dead_code(program), case.entry)) != program:
        program = smaller
    return _without_unused_operands(replace(case, program=program))


def has_effects(root: t.Node) -> bool:
    return any(isinstance(node, (t.Call, t.Walrus)) for node in t.walk(root))


def _without_dead_code(program: t.Program) -> t.Program:
    return replace(program, functions=tuple(map(_without_dead_statements, program.functions)))


def _without_dead_statements(function: t.Function) -> t.Function:
    read = read_names(function)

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

    return t.transform(function, change)


def _without_unused_operands(case: Case) -> Case:
    function = case.function
    if any(isinstance(node, t.Call) and node.function == case.entry for node in t.walk(case.program)):
        return case
    used = {node.name for node in t.walk(function) if isinstance(node, t.Name)}
    unused = {position for position, param in enumerate(function.params) if param.name not in used}
    inputs = len(function.layout.inputs) if function.layout else len(function.params)
    for side in (range(inputs), range(inputs, len(function.params))):
        if side and unused.issuperset(side):  # a ufunc needs an input and an output
            unused.remove(side[0])
    return drop_parameters(case, unused) if unused else case
