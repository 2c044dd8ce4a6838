"""Removes what nothing uses: functions, constants, locals, parameters and empty statements."""

from dataclasses import replace

from ...oracles.case import Case
from ...oracles.reach import prune
from ...oracles.tree import (
    Assign,
    AugAssign,
    Call,
    Declare,
    Evaluate,
    ForEach,
    ForRange,
    Function,
    If,
    Name,
    Node,
    Pass,
    Program,
    Walrus,
    transform,
    walk,
)
from .names import read_names, targets_of
from .operands import drop_parameters


def tidy(case: Case) -> Case:
    program = prune(case.program, case.entry)
    while (smaller := prune(_without_dead_code(program), case.entry)) != program:
        program = smaller
    return _without_unused_operands(replace(case, program=program))


def has_effects(root: Node) -> bool:
    return any(isinstance(node, (Call, Walrus)) for node in walk(root))


def _without_dead_code(program: Program) -> Program:
    return replace(program, functions=tuple(map(_without_dead_statements, program.functions)))


def _without_dead_statements(function: Function) -> Function:
    read = read_names(function)

    def change(node: Node) -> Node | tuple[()]:
        match node:
            case Pass():
                return ()
            case Walrus(name, value) if name not in read:
                return value
            case Declare(name=name) if name not in read:
                dead = True
            case Assign() | AugAssign():
                dead = all(isinstance(target, Name) and target.name not in read for target in targets_of(node))
            case If(body=(), orelse=()) | Evaluate():
                dead = True
            case ForRange(name=name, body=(), orelse=()) | ForEach(name=name, body=(), orelse=()):
                dead = name not in read
            case _:
                dead = False
        return () if dead and not has_effects(node) else node

    return transform(function, change)


def _without_unused_operands(case: Case) -> Case:
    function = case.function
    if any(isinstance(node, Call) and node.function == case.entry for node in walk(case.program)):
        return case
    used = {node.name for node in walk(function) if isinstance(node, Name)}
    unused = {position for position, param in enumerate(function.params) if param.name not in used}
    inputs = len(function.layout.inputs) if function.layout else len(function.params)
    for side in (range(inputs), range(inputs, len(function.params))):
        if side and unused.issuperset(side):  # a ufunc needs an input and an output
            unused.remove(side[0])
    return drop_parameters(case, unused) if unused else case
