"""What the checker learns about a function."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..dtypes import DType, Type
from ..errors import KernelError
from ..tree import Call, Expr, Function, Node, Param


@dataclass(eq=False)
class Instance:
    """A function at one choice of ranks for its array parameters, or the top level if `function` is None.

    The tables of nodes are keyed on identity, since hashing a node would cost a walk of everything below it.
    """

    function: Function | None = None
    params: tuple[Type, ...] = ()
    local_names: frozenset[str] = frozenset()
    annotations: dict[str, Type] = field(default_factory=dict)
    locals: dict[str, Type] = field(default_factory=dict)
    types: dict[int, Type | None] = field(default_factory=dict)
    operator_types: dict[int, DType] = field(default_factory=dict)  # Of augmented assignments.
    callees: dict[int, Instance] = field(default_factory=dict)
    needs_a_launch: bool = False  # Whether it has `print` or a function of `gpu` itself.

    def scalar_type(self, node: Node) -> DType | None:
        found = self.types.get(id(node))
        return found if isinstance(found, DType) else None

    def known_type(self, name: str) -> Type | None:
        """A local's type, from an earlier assignment or from its annotation."""
        return self.locals.get(name) or self.annotations.get(name)


class RankError(KernelError):
    """An error that a higher rank for some parameter may cure. `progress` says how far each nested check had come."""

    progress: tuple[int, ...] = ()


def receiver_dtype(receiver: Type | None) -> DType | None:
    """The element type that a variable or parameter gives to a local array."""
    return None if receiver is None or isinstance(receiver, DType) else receiver.dtype


def bind_arguments(call: Call, function: Function) -> list[tuple[Param, Expr]]:
    """Each argument with its parameter, in the order of evaluation."""
    positional = [param for param in function.params if param.kind != "keyword"]
    if len(call.args) > len(positional):
        raise KernelError("PP108", f"{function.name} takes {len(positional)} arguments, not {len(call.args)}")
    pairs = list(zip(positional, call.args, strict=False))
    unbound = {param.name: param for param in function.params[len(pairs) :]}
    for keyword in call.keywords:
        param = unbound.pop(keyword.name, None)
        if param is None or param.kind == "positional":
            raise KernelError("PP108", f"{function.name} has no place for the keyword argument {keyword.name}")
        pairs.append((param, keyword.value))
    for param in unbound.values():
        if param.default is None:
            raise KernelError("PP108", f"the call of {function.name} lacks the argument {param.name}")
    return pairs
