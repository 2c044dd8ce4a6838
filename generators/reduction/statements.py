"""Passes that remove statements and flatten control flow."""

from collections.abc import Iterator
from dataclasses import replace

from ...oracles.case import Case
from ...oracles.dtypes import DType
from ...oracles.tree import (
    Assign,
    AugAssign,
    Binary,
    Block,
    Break,
    Call,
    Cast,
    Continue,
    Declare,
    Evaluate,
    Expr,
    ForEach,
    ForRange,
    Function,
    If,
    Index,
    Literal,
    Name,
    Node,
    Path,
    Stmt,
    TupleOf,
    While,
    map_children,
    node_at,
    replace_at,
    walk,
    walk_paths,
)
from .names import bound_names, read_names, substitute
from .operands import add_parameter, with_function
from .subject import Subject, chunks

_LOOPS = (While, ForRange, ForEach)


def drop_unexecuted(subject: Subject) -> Iterator[Case]:
    """Removes every statement that did not run; then also the branches that always went one way."""
    ran = {path[:depth] for path in subject.sightings for depth in range(len(path) + 1)}

    def is_idle(path: Path, statement: Node) -> bool:
        return path not in ran and any(isinstance(node, Expr) for node in walk(statement))

    for flatten in (True, False):
        program = subject.program
        for path, statement in reversed(subject.statements):
            if is_idle(path, statement) and not is_idle(path[:-1], node_at(subject.program, path[:-1])):
                program = replace_at(program, path, ())
            elif flatten and isinstance(current := node_at(program, path), If):
                outcomes = {bool(seen.value) for seen in subject.sightings.get((*path, ("test", None)), [])}
                if len(outcomes) == 1:
                    program = replace_at(program, path, current.body if True in outcomes else current.orelse)
        yield subject.with_program(program)


def delete_statements(subject: Subject) -> Iterator[Case]:
    """Deletes runs of statements, largest first. A kernel's local that loses its definition becomes a parameter."""
    runs = []
    for path, owner in walk_paths(subject.program):
        for field in ("body", "orelse"):
            block: Block = getattr(owner, field, ())
            sizes = [sum(isinstance(node, Stmt) for node in walk(statement)) for statement in block]
            runs += [(sum(sizes[start:end]), path, field, start, end) for start, end in chunks(len(block))]
    for _, path, field, start, end in sorted(runs, key=lambda run: -run[0]):
        owner = node_at(subject.program, path)
        block = getattr(owner, field)
        case = subject.replacing(path, replace(owner, **{field: block[:start] + block[end:]}))
        yield _supply_lost_locals(subject, case, path, block[start:end]) if subject.in_entry(path) else case


def _supply_lost_locals(subject: Subject, case: Case, path: Path, removed: Block) -> Case:
    function = case.function
    lost = {name for statement in removed for name in bound_names(statement)} & read_names(function)
    types = subject.checked.locals(case.entry)
    for name in sorted(lost - {param.name for param in function.params}):
        dtype = types[name]
        if isinstance(dtype, DType) and _is_read_before_it_is_bound(function, name):
            reads = (place for place, node in subject.expressions if node == Name(name) and place[0] == path[0])
            seen = [subject.sightings[place][0] for place in reads if place in subject.sightings]
            case = add_parameter(case, name, dtype, max(seen, key=lambda each: each.time).value if seen else 1)
    return case


def _is_read_before_it_is_bound(function: Function, name: str) -> bool:
    for statement in function.body:
        if isinstance(statement, (ForRange, ForEach)) and statement.name == name:
            return False
        if name in read_names(statement) or (isinstance(statement, AugAssign) and statement.target == Name(name)):
            return True
        if isinstance(statement, (Assign, Declare)) and name in bound_names(statement):
            return False
    return False


def simplify_statements(subject: Subject) -> Iterator[Case]:
    """Unwraps branches, peels loops, and takes compound assignments apart."""
    for path, statement in subject.statements:
        for replacement in _simpler_statements(subject, path, statement):
            yield subject.replacing(path, replacement)


def _simpler_statements(subject: Subject, path: Path, statement: Stmt) -> Iterator[Block]:
    match statement:
        case If(_, body, orelse):
            yield from (body, orelse, body + orelse)
        case While() | ForRange() | ForEach():
            body = tuple(kept for inner in statement.body for kept in _without_jumps(inner))
            for first in _first_iteration(subject, path, statement):
                yield first + body
            yield statement.orelse
            if isinstance(statement, While):
                yield (If(statement.test, body),)
            elif isinstance(statement, ForRange) and len(statement.args) > 1:
                yield from ((replace(statement, args=args),) for args in _plainer_ranges(statement.args))
        case Assign((TupleOf(targets),), TupleOf(values)):
            # Dropping a target with its neighbour's value keeps a rotation a rotation.
            for n, m in [(n, (n + shift) % len(values)) for shift in (0, -1, 1) for n in range(len(targets))]:
                kept = targets[:n] + targets[n + 1 :], values[:m] + values[m + 1 :]
                target, value = (side[0] if len(side) == 1 else TupleOf(side) for side in kept)
                yield (Assign((target,), value),)
        case Assign(targets, value) if len(targets) > 1:
            yield from ((Assign(targets[:n] + targets[n + 1 :], value),) for n in range(len(targets)))
        case AugAssign(target, op, value):
            yield from ((Assign((target,), new),) for new in (value, Binary(op, target, value)))
        case Declare(name, _, value) if value is not None:
            yield (Assign((Name(name),), value),)
    if not isinstance(statement, Evaluate):
        yield from ((Evaluate(node),) for node in walk(statement) if isinstance(node, Call))


def _plainer_ranges(args: tuple[Expr, ...]) -> list[tuple[Expr, ...]]:
    return [args[1:2], *((Literal(count),) for count in (1, 2, 3, 4)), args[:2]]


def _first_iteration(subject: Subject, path: Path, loop: Stmt) -> Iterator[Block]:
    """Yields blocks that bind the loop's variable as in its first iteration, and as in its last."""
    if isinstance(loop, ForEach):
        yield from ((Assign((Name(loop.name),), Index(loop.array, (Literal(index),))),) for index in (0, -1))
    elif isinstance(loop, ForRange):
        reads = (place for place, node in subject.expressions if node == Name(loop.name) and place[: len(path)] == path)
        seen = next((subject.sightings[place] for place in reads if place in subject.sightings), None)
        for value in (seen[0].value, seen[-1].value) if seen else (0,):
            yield (Assign((Name(loop.name),), Literal(value)),)
    else:
        yield ()


def _without_jumps(statement: Stmt) -> Block:
    if isinstance(statement, (Break, Continue)):
        return ()
    if isinstance(statement, _LOOPS):
        return (statement,)
    return (map_children(statement, lambda child: _without_jumps(child) if isinstance(child, Stmt) else child),)


def inline_locals(subject: Subject) -> Iterator[Case]:
    """Moves the value of an assignment into the statements after it, up to the next assignment to that name."""
    for path, statement in subject.statements:
        match statement:
            case Assign((Name(name),), value) | Declare(name, _, Expr() as value):
                pass
            case AugAssign(Name(name) as target, op, operand):
                value = Binary(op, target, operand)
            case _:
                continue
        wanted = subject.dtype_at(path, Name(name))
        if wanted and wanted is not subject.dtype_at(path, value):
            value = Cast(wanted, value)
        (field, position), owner = path[-1], node_at(subject.program, path[:-1])
        assert position is not None
        block: Block = getattr(owner, field)
        rest = _forwarded(block[position + 1 :], name, value)
        yield subject.replacing(path[:-1], replace(owner, **{field: block[:position] + rest}))


def _forwarded(block: Block, name: str, value: Expr) -> Block:
    for position, statement in enumerate(block):
        if name in bound_names(statement):
            if isinstance(statement, AugAssign):
                statement = Assign((statement.target,), Binary(statement.op, statement.target, statement.value))
            if isinstance(statement, (Assign, Declare)) and statement.value is not None:
                statement = replace(statement, value=substitute(statement.value, {name: value}))
            return (*_forwarded(block[:position], name, value), statement, *block[position + 1 :])
    return tuple(substitute(statement, {name: value}) for statement in block)


def inline_constants(subject: Subject) -> Iterator[Case]:
    for item in subject.program.constants:
        value = Cast(item.type, item.value) if isinstance(item.type, DType) else item.value
        program = subject.program
        for function in program.functions:
            if item.name not in bound_names(function):
                program = with_function(program, substitute(function, {item.name: value}))
        yield subject.with_program(program)
