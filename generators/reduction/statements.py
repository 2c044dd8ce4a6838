"""Passes that remove statements and flatten control flow."""

from collections.abc import Iterator
from dataclasses import replace

from ...oracles import tree as t
from ...oracles.case import Case
from ...oracles.dtypes import DType
from .names import bound_names, read_names, substitute
from .operands import add_parameter
from .subject import Evaluation, Subject, chunks

_LOOPS = (t.While, t.ForRange, t.ForEach)


def drop_unexecuted(subject: Subject) -> Iterator[Case]:
    """Removes every statement that did not run; then also the branches that always went one way."""
    ran = {path[:depth] for path in subject.evaluations for depth in range(len(path) + 1)}

    def never_ran(path: t.Path, statement: t.Node) -> bool:
        return path not in ran and t.contains(statement, t.Expr) and not _leaves_no_trace(statement)

    for flatten in (True, False):
        program = subject.program
        for path, statement in reversed(subject.statements):
            if never_ran(path, statement) and not never_ran(path[:-1], t.node_at(subject.program, path[:-1])):
                program = t.replace_at(program, path, ())
            elif flatten and isinstance(current := t.node_at(program, path), t.If):
                outcomes = {bool(seen.value) for seen in subject.evaluations.get((*path, ("test", None)), [])}
                if len(outcomes) == 1:
                    program = t.replace_at(program, path, current.body if True in outcomes else current.orelse)
        yield subject.with_program(program)


def _leaves_no_trace(statement: t.Node) -> bool:
    """Whether the statement is a barrier or makes a shared array, and so evaluates no scalar even if it runs."""
    value = getattr(statement, "value", None)
    return isinstance(value, t.Shared) or value == t.GpuCall("barrier")


def delete_statements(subject: Subject) -> Iterator[Case]:
    """Deletes runs of statements, largest first. A kernel's local that loses its definition becomes a parameter."""
    runs = []
    for path, owner in t.walk_paths(subject.program):
        for field in ("body", "orelse"):
            block: t.Block = getattr(owner, field, ())
            sizes = [t.count_statements(statement) for statement in block]
            runs += [(sum(sizes[start:end]), path, field, start, end) for start, end in chunks(len(block))]
    for _, path, field, start, end in sorted(runs, key=lambda run: -run[0]):
        owner = t.node_at(subject.program, path)
        block = getattr(owner, field)
        case = subject.replacing(path, replace(owner, **{field: block[:start] + block[end:]}))
        yield _supply_lost_locals(subject, case, path, block[start:end]) if subject.in_entry(path) else case


def _supply_lost_locals(subject: Subject, case: Case, path: t.Path, removed: t.Block) -> Case:
    function = case.function
    lost = {name for statement in removed for name in bound_names(statement)} & read_names(function)
    types = subject.checked.locals(case.entry)
    for name in sorted(lost - {param.name for param in function.params}):
        dtype = types[name]
        if isinstance(dtype, DType) and _is_read_before_it_is_bound(function, name):
            seen = [read[0] for read in _reads(subject, name, path[:1])]
            case = add_parameter(case, name, dtype, max(seen, key=lambda each: each.time).value if seen else 1)
    return case


def _reads(subject: Subject, name: str, under: t.Path) -> Iterator[list[Evaluation]]:
    """The evaluations of each read of a variable that ran, below the node at `under`."""
    places = (path for path, node in subject.expressions if node == t.Name(name) and path[: len(under)] == under)
    return (subject.evaluations[path] for path in places if path in subject.evaluations)


def _is_read_before_it_is_bound(function: t.Function, name: str) -> bool:
    for statement in function.body:
        if isinstance(statement, (t.ForRange, t.ForEach)) and statement.name == name:
            return False
        if name in read_names(statement) or (isinstance(statement, t.AugAssign) and statement.target == t.Name(name)):
            return True
        if isinstance(statement, (t.Assign, t.Declare)) and name in bound_names(statement):
            return False
    return False


def simplify_statements(subject: Subject) -> Iterator[Case]:
    """Unwraps branches, peels loops, and takes compound assignments apart."""
    for path, statement in subject.statements:
        for replacement in _simpler_statements(subject, path, statement):
            yield subject.replacing(path, replacement)


def _simpler_statements(subject: Subject, path: t.Path, statement: t.Stmt) -> Iterator[t.Block]:
    match statement:
        case t.If(_, body, orelse):
            yield from (body, orelse, body + orelse)
        case t.While() | t.ForRange() | t.ForEach():
            body = tuple(kept for inner in statement.body for kept in _without_jumps(inner))
            for first in _first_iteration(subject, path, statement):
                yield first + body
            yield statement.orelse
            if isinstance(statement, t.While):
                yield (t.If(statement.test, body),)
            elif isinstance(statement, t.ForRange) and len(statement.args) > 1:
                yield from ((replace(statement, args=args),) for args in _plainer_ranges(statement.args))
        case t.Assign((t.TupleOf(targets),), t.TupleOf(values)):
            # Dropping a target with its neighbour's value keeps a rotation a rotation.
            for n, m in [(n, (n + shift) % len(values)) for shift in (0, -1, 1) for n in range(len(targets))]:
                kept = targets[:n] + targets[n + 1 :], values[:m] + values[m + 1 :]
                target, value = (side[0] if len(side) == 1 else t.TupleOf(side) for side in kept)
                yield (t.Assign((target,), value),)
        case t.Assign(targets, value) if len(targets) > 1:
            yield from ((t.Assign(targets[:n] + targets[n + 1 :], value),) for n in range(len(targets)))
        case t.AugAssign(target, op, value):
            yield from ((t.Assign((target,), new),) for new in (value, t.Binary(op, target, value)))
        case t.Declare(name, _, value) if value is not None:
            yield (t.Assign((t.Name(name),), value),)
        case t.Print(args):
            yield from ((replace(statement, args=args[:n] + args[n + 1 :]),) for n in range(len(args)))
    if not isinstance(statement, t.Evaluate):
        yield from ((t.Evaluate(node),) for node in t.walk(statement) if isinstance(node, t.Call | t.Atomic))


def _plainer_ranges(args: tuple[t.Expr, ...]) -> list[tuple[t.Expr, ...]]:
    return [args[1:2], *((t.Literal(count),) for count in (1, 2, 3, 4)), args[:2]]


def _first_iteration(subject: Subject, path: t.Path, loop: t.Stmt) -> Iterator[t.Block]:
    """Yields blocks that bind the loop's variable as in its first iteration, and as in its last."""
    if isinstance(loop, t.ForEach):
        yield from ((t.Assign((t.Name(loop.name),), t.Index(loop.array, (t.Literal(index),))),) for index in (0, -1))
    elif isinstance(loop, t.ForRange):
        seen = next(_reads(subject, loop.name, path), None)
        for value in (seen[0].value, seen[-1].value) if seen else (0,):
            yield (t.Assign((t.Name(loop.name),), t.Literal(value)),)
    else:
        yield ()


def _without_jumps(statement: t.Stmt) -> t.Block:
    if isinstance(statement, (t.Break, t.Continue)):
        return ()
    if isinstance(statement, _LOOPS):
        return (statement,)
    return (t.map_children(statement, lambda child: _without_jumps(child) if isinstance(child, t.Stmt) else child),)


def inline_locals(subject: Subject) -> Iterator[Case]:
    """Moves the value of an assignment into the statements after it, up to the next assignment to that name."""
    for path, statement in subject.statements:
        match statement:
            case t.Assign((t.Name(name),), value) | t.Declare(name, _, t.Expr() as value):
                pass
            case t.AugAssign(t.Name(name) as target, op, operand):
                value = t.Binary(op, target, operand)
            case _:
                continue
        wanted = subject.dtype_at(path, t.Name(name))
        if wanted and wanted is not subject.dtype_at(path, value):
            value = t.Cast(wanted, value)
        (field, position), owner = path[-1], t.node_at(subject.program, path[:-1])
        assert position is not None
        block: t.Block = getattr(owner, field)
        rest = _forwarded(block[position + 1 :], name, value)
        yield subject.replacing(path[:-1], replace(owner, **{field: block[:position] + rest}))


def _forwarded(block: t.Block, name: str, value: t.Expr) -> t.Block:
    for position, statement in enumerate(block):
        if name in bound_names(statement):
            if isinstance(statement, t.AugAssign):
                statement = t.Assign((statement.target,), t.Binary(statement.op, statement.target, statement.value))
            if isinstance(statement, (t.Assign, t.Declare)) and statement.value is not None:
                statement = replace(statement, value=substitute(statement.value, {name: value}))
            return (*_forwarded(block[:position], name, value), statement, *block[position + 1 :])
    return tuple(substitute(statement, {name: value}) for statement in block)


def inline_constants(subject: Subject) -> Iterator[Case]:
    for item in subject.program.constants:
        value = t.Cast(item.type, item.value) if isinstance(item.type, DType) else item.value
        program = subject.program
        for function in program.functions:
            if item.name not in bound_names(function):
                program = program.with_function(substitute(function, {item.name: value}))
        yield subject.with_program(program)
