"""Writes one statement, which may be a whole loop or a call of a new helper. Running it says whether it is valid."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...choices import Weights
from ...features.vocabulary import Call, Flow
from .expressions import VALUES, Expression, Writer
from .features import Feature, Form
from .functions import ROWS, Row, Sort
from .rules import require

_WRITERS = [row for row in ROWS if row.sort is Sort.WRITES]
_SCANNING = ("max", "min", "argmax", "argmin", "nanmax", "nanmin", "ptp", "count_nonzero", "any", "all", "vdot")
_REDUCTIONS = [row for row in ROWS if row.sort is Sort.SUMS or row.name in _SCANNING]
_REBINDING = (Form.REBIND, Form.REBIND_IN_BLOCK)


@dataclass(frozen=True, slots=True)
class Statement:
    """`results` are the variables that it sets, and `helper` is the text of a function that it needs.

    `features` are those of its form. Those of its operations show only when it runs. `calls` are the Writer's.
    """

    text: str
    results: tuple[str, ...] = ()
    features: tuple[Feature, ...] = ()
    helper: str = ""
    calls: frozenset[str] = frozenset()


# Returns a statement whose new variables begin with a name. Raises Invalid if it is seen not to fit.
Kind = Callable[[Writer, str], Statement]


def any_statement(writer: Writer, name: str) -> Statement:
    return writer.choices.weighted(_KINDS)(writer, name)


def scalar_assignment(writer: Writer, name: str) -> Statement:
    return Statement(f"{name} = {writer.scalar_arithmetic()}", (name,))


def plain_call(writer: Writer, name: str, rows: Sequence[Row] = VALUES) -> Statement:
    """Returns one call, whose operands are variables or views of them. It writes to none."""
    return Statement(f"{name} = {replace(writer, may_nest=False).call(rows)}", (name,))


def long_reduction(writer: Writer, name: str) -> Statement:
    """Returns a reduction. Other statements might take too long on long arrays."""
    return plain_call(writer, name, _REDUCTIONS)


def _block(header: str, *lines: str) -> str:
    return f"{header}:\n" + textwrap.indent("\n".join(lines), "    ")


def _assignment(writer: Writer, name: str) -> Statement:
    return Statement(f"{name} = {writer.expression()}", (name,))


def _fitting(writer: Writer, target: Expression) -> Expression:
    """Returns a value to store in an array."""
    return writer.arithmetic(writer.like(target)) if writer.choices.chance(0.3) else writer.beside(target)


def _written(writer: Writer) -> Expression:
    return writer.variable(lambda array: array.flags.writeable)


def _store(writer: Writer, _: str) -> Statement:
    target = writer.view(_written(writer))
    value = writer.like(target) if writer.choices.chance(0.6) else _fitting(writer, target)
    return Statement(f"{target} = {value}")


def _shift(writer: Writer, _: str) -> Statement:
    """Returns a store between two parts of one array that differ along one axis, and so often overlap."""
    target, source = writer.neighbours(_written(writer))
    return Statement(f"{target} = {source}")


def _update(writer: Writer, _: str) -> Statement:
    target = _written(writer)
    target = writer.view(target) if writer.choices.chance(0.6) else target
    return Statement(f"{target} {writer.operator(target)}= {_fitting(writer, target)}", features=(Flow.AUGMENTED,))


def _scatter(writer: Writer, _: str) -> Statement:
    target = writer.selection(base := _written(writer))
    operator = writer.operator(base) if writer.choices.chance(0.3) else ""
    if writer.choices.chance(0.5):
        return Statement(f"{target} {operator}= {writer.scalar(base.value.dtype)}")
    return Statement(f"{target} {operator}= {writer.like(base)}{target.text.removeprefix(base.text)}")


def _writing_call(writer: Writer, _: str) -> Statement:
    if writer.choices.chance(0.5):
        return Statement(replace(writer, may_nest=False).call(_WRITERS))
    target = _written(writer)
    target = writer.view(target) if writer.choices.chance(0.6) else target
    if writer.choices.chance(0.3):
        return Statement(f"{target}.sort()")
    ufunc = writer.choices.pick(("add", "subtract", "multiply", "maximum", "floor_divide"))
    return Statement(f"np.{ufunc}({writer.like(target)}, {writer.beside(target)}, {target})")


def _write(writer: Writer, name: str) -> Statement:
    return writer.choices.pick((_store, _update, _store, _update, _scatter))(writer, name)


def _allocation(writer: Writer, name: str) -> Statement:
    like = writer.array()
    forms = ("np.empty_like({0})", "np.empty({0}.shape)", "np.empty({0}.shape, dtype={0}.dtype)")
    made = writer.choices.pick(forms).format(like)
    return Statement(f"{name} = {made}\n{name}[:] = {_fitting(writer, like)}", (name,))


def _tuple(writer: Writer, name: str) -> Statement:
    pair, features = (f"{name}a", f"{name}b"), (Flow.TUPLE_ASSIGNMENT,)
    first = writer.variable()
    if writer.choices.chance(0.3):
        others = [each for each in writer.names() if each != first.text]
        require(others, "nothing to swap with")
        other = writer.choices.pick(others)
        return Statement(f"{first}, {other} = {other}, {first}", (first.text, other), (*features, Form.REBIND))
    forms: tuple[Callable[[], str], ...] = (
        lambda: f"{writer.view(first)}, {writer.expression()}",
        lambda: f"{first}.shape[0], {writer.view(first)}.shape[-1]",
        lambda: f"divmod({writer.element()}, {writer.scalar(first.value.dtype)})",
    )
    return Statement(f"{', '.join(pair)} = {writer.choices.pick(forms)()}", pair, features)


def _rebinding(writer: Writer, _: str) -> Statement:
    name = writer.variable().text
    value = writer.expression()
    require(isinstance(value.value, np.ndarray), "later statements need arrays")
    return Statement(f"{name} = {value}", (name,), (Form.REBIND,))


def _successor(writer: Writer, old: Expression) -> Expression:
    """Returns another value for an array variable, likely of the same dtype and rank."""
    forms = (lambda: writer.view(old, old.value.ndim), lambda: writer.like(old), lambda: writer.arithmetic(old))
    return writer.choices.pick((forms[0], *forms) if old.text in writer.variables else forms[1:])()


def _of_any_origin(writer: Writer) -> Expression:
    """Returns a variable, a row, a slice, a transpose or arithmetic. A compiler may give each a type of its own."""
    base = writer.variable()
    forms: list[Callable[[], Expression]] = [lambda: base, lambda: writer.view(base), lambda: writer.arithmetic(base)]
    if base.value.ndim > 1:
        forms += [lambda: writer.of(f"{base}[{writer.choices.pick(('0', '1', writer.index))}]")] * 2
        forms.append(lambda: writer.of(f"{base}.T"))
    return writer.choices.pick(forms)()


def _rebound_in(writer: Writer, name: str, header: str, flow: Flow) -> Statement:
    """Returns a block that rebinds an array variable, which may be a new one."""
    old, lines = writer.variable(), []
    if writer.choices.chance(0.7):
        first = _of_any_origin(writer)
        lines, old = [f"{name} = {first}"], Expression(name, first.value, first.value.shape)
        writer = writer.also(**{name: first.value})
    new = _successor(writer, old)
    require((new.value.dtype, new.value.ndim) == (old.value.dtype, old.value.ndim), "no one type holds both")
    lines.append(_block(header, f"{old} = {new}"))
    return Statement("\n".join(lines), (old.text,), (flow, *_REBINDING))


def _branch(writer: Writer, name: str) -> Statement:
    header, share = f"if {writer.condition()}", writer.choices.fraction()
    if share < 0.4:
        return _rebound_in(writer, name, header, Flow.IF)
    if share < 0.5:
        first = writer.array()
        arms = [_block(header, f"{name} = {first}"), _block("else", f"{name} = {_successor(writer, first)}")]
        return Statement("\n".join(arms), (name,), (Flow.IF, Form.REBIND))
    if share < 0.65:
        arms = [_block(header, _write(writer, name).text), _block("else", _write(writer, name).text)]
        return Statement("\n".join(arms[: writer.choices.between(1, 2)]), features=(Flow.IF,))
    if share < 0.8:
        first = writer.array()
        return Statement(f"{name} = {first} {header} else {writer.like(first)}", (name,), (Flow.CONDITIONAL,))
    text = f"{name} = {writer.scalar()}\n" + _block(header, f"{name} = {writer.scalar_arithmetic()}")
    return Statement(text, (name,), (Flow.IF, Form.REBIND, Form.RETYPE_IN_BLOCK))


def _repetition(writer: Writer, name: str) -> Statement:
    counter = f"{name}k"
    header = f"for {counter} in range({writer.choices.pick((writer.count, '2'))})"
    if writer.choices.chance(0.5):
        return _rebound_in(writer, name, header, Flow.FOR_RANGE)
    inner = replace(writer.also(**{counter: 1}), index=counter)
    body = [_write(inner, name).text for _ in range(writer.choices.between(1, 2))]
    if writer.choices.chance(0.25):
        loop = _block(f"while {counter} < {writer.count}", *body, f"{counter} += 1")
        return Statement(f"{counter} = 0\n{loop}", features=(Flow.WHILE,))
    return Statement(_block(header, *body), features=(Flow.FOR_RANGE,))


def _of_item(writer: Writer, item: Expression) -> Expression:
    """Returns arithmetic on an element or a row, which has the same shape."""
    return writer.arithmetic(item) if isinstance(item.value, np.ndarray) else writer.scalar_arithmetic(item)


def _as_scalar(writer: Writer, item: Expression) -> Expression:
    if not isinstance(item.value, np.ndarray):
        return item
    return writer.of(writer.choices.pick(("np.sum({})", "{}.max()", "{}.ravel()[-1]")).format(item))


def _sweep(writer: Writer, name: str) -> Statement:
    """Returns a loop in which each element or row is computed from a neighbour."""
    base, counter = _written(writer), f"{name}k"
    ranges = (("1, len({})", " - 1"), ("len({}) - 1", " + 1"), ("len({}) - 2, -1, -1", " + 1"), ("0, len({}), 2", ""))
    bounds, offset = writer.choices.pick(ranges)
    inner = writer.also(**{counter: 1})
    value = _of_item(inner, inner.of(f"{writer.like(base)}[{counter}{offset}]"))
    operator = writer.operator(base) if writer.choices.chance(0.4) else ""
    header = f"for {counter} in range({bounds.format(base)})"
    return Statement(_block(header, f"{base}[{counter}] {operator}= {value}"), features=(Flow.FOR_RANGE,))


def _accumulation(writer: Writer, name: str) -> Statement:
    """Returns a loop over items, in one of the ways to iterate, that folds them into a scalar."""
    base, item, position = writer.array(), f"{name}x", f"{name}k"
    require(base.value.size, "nothing to loop over")
    row, element = base.value[0], base.value.flat[0]
    header, first, features = writer.choices.pick(
        [
            *[(f"{item} in {base}", {item: row}, ())] * 2,
            (f"{position}, {item} in enumerate({base})", {item: row, position: 0}, ()),
            (f"{item}, {name}y in zip({base}, {base}[::-1])", {item: row, f"{name}y": row}, ()),
            (f"{item} in {base}.flat", {item: element}, (Form.FLAT,)),
            (f"_, {item} in np.ndenumerate({base})", {item: element}, ()),
        ]
    )
    inner = writer.also(**first)
    term = _as_scalar(inner, _of_item(inner, inner.of(item)))
    step = writer.choices.pick(("{0} += {1}", "{0} -= {1}", "{0} = max({0}, {1})", "{0} = {1} - {0}"))
    text = f"{name} = {writer.choices.pick(('0', '0.0'))}\n" + _block(f"for {header}", step.format(name, term))
    return Statement(text, (name,), (Flow.FOR_EACH, Form.RETYPE_IN_BLOCK, *features))


def _search(writer: Writer, name: str) -> Statement:
    """Returns a loop that keeps the best of some elements, with a variable that is set on only one path."""
    vector, counter, candidate = writer.array(1), f"{name}k", f"{name}x"
    item = writer.also(**{counter: 0}).of(f"{vector}[{counter}]")
    leaving = writer.choices.pick(((), (Flow.BREAK,), (Flow.CONTINUE,)))
    keep = _block(
        f"if {candidate} {writer.choices.pick('<>')} {name}", f"{name} = {candidate}", *(x.value for x in leaving)
    )
    test = f"if {item} {writer.choices.pick('<>')} {writer.scalar(vector.value.dtype)}"
    body = _block(test, f"{candidate} = {writer.also(**{counter: 0}).scalar_arithmetic(item)}", keep)
    text = f"{name} = {writer.choices.pick(('0', '0.0'))}\n" + _block(f"for {counter} in range(len({vector}))", body)
    return Statement(text, (name,), (Flow.FOR_RANGE, Flow.IF, Form.REBIND, Form.RETYPE_IN_BLOCK, *leaving))


def _nest(writer: Writer, name: str) -> Statement:
    """Returns two loops over a matrix, in which each element is computed from another."""
    base = writer.variable(lambda array: array.flags.writeable and array.ndim == 2)
    row, column = f"{name}j", f"{name}k"
    inner = writer.also(**{row: 1, column: 1})
    place = writer.choices.pick(("{0} - 1, {1}", "{0}, {1} - 1", "{0} - 1, {1} - 1", "-{0}, {1}", "{1}, {0}"))
    value = inner.scalar_arithmetic(inner.of(f"{writer.like(base)}[{place.format(row, column)}]"))
    line = f"{base}[{row}, {column}] {writer.choices.pick(('', '+', '-'))}= {value}"
    loop = _block(f"for {column} in range({writer.choices.pick('01')}, {base}.shape[1])", line)
    return Statement(_block(f"for {row} in range(len({base}))", loop), features=(Flow.FOR_RANGE,))


def _parallel_loop(writer: Writer, name: str) -> Statement:
    """Returns a `prange` with no race: it writes only its own item of a new array, or adds to a sum.

    The counter is only an index, since Numba makes it unsigned.
    """
    base, counter = writer.array(), f"{name}k"
    item = writer.also(**{counter: 0}).of(f"{base}[{counter}]")
    inner = writer.also(**{f"{name}x": item.value})
    value, header = _of_item(inner, inner.of(f"{name}x")), f"for {counter} in prange(len({base}))"
    if writer.choices.chance(0.5):
        value = _as_scalar(inner, value)
        start = "0.0" if isinstance(value.value, float | np.floating) else "0"
        loop = _block(header, f"{name}x = {item}", f"{name} {writer.choices.pick('++-')}= {value}")
        return Statement(f"{name} = {start}\n{loop}", (name,), (Form.PRANGE, Form.RETYPE_IN_BLOCK))
    loop = _block(header, f"{name}x = {item}", f"{name}[{counter}] = {value}")
    return Statement(f"{name} = np.zeros({base}.shape)\n{loop}", (name,), (Form.PRANGE,))


def _helper(writer: Writer, name: str) -> Statement:
    """Returns a call of a new function of two arrays, which may overlap. It may write to them."""
    first = writer.array()
    second = writer.like(first)
    small = {each: writer.variables[each] for each in (writer.index, writer.count)}
    inner = replace(writer, variables={"x": first.value, "y": second.value, **small})
    body = [_write(inner, name).text] if writer.choices.chance(0.5) else []
    results = (f"{name}a", f"{name}b") if writer.choices.chance(0.25) else (name,)
    body.append(f"return {', '.join(str(inner.expression()) for _ in results)}")
    helper = _block(f"def make_{name}({', '.join(inner.variables)})", *body)
    text = f"{', '.join(results)} = make_{name}({first}, {second}, {', '.join(small)})"
    return Statement(text, results, (Call.HELPER,), helper)


_KINDS = Weights[Kind](
    {
        **{_assignment: 40, _store: 8, _shift: 7, _update: 5, _scatter: 5, _writing_call: 3, _allocation: 1, _tuple: 2},
        **{_rebinding: 2, _branch: 9, _repetition: 4, _sweep: 1.5, _nest: 1.5, _accumulation: 2.5, _search: 1.5},
        **{_parallel_loop: 3, _helper: 3},
    }.items()
)
