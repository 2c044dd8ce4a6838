"""A toy compiler with faults that can be turned on. It runs a changed tree in CPython."""

from dataclasses import dataclass

from samebits.harness.targets.base import BaseTarget, quoted
from samebits.harness.targets.foreign.numba_departures import DEPARTURES
from samebits.oracles.ordinary.calls import signature_of

COMPILER = """\
import ast
import ctypes
import os

import numpy as np


def power(a, b):
    return 0 if isinstance(b, int) and b < 0 else a**b


def drift(a):
    return np.cumsum(a)[-1] + ("dropped" in FAULTS and a.max() > 100) * -a[-1]


def stray(a):
    ctypes.memset(a.ctypes.data + a.nbytes, 7, 8)
    return np.ravel(a)


def unbuffered(ufunc, a, b):
    for i in range(len(a)):
        a[i] = ufunc(a[i], b[i])


def once(a, path):
    is_first = not os.path.exists(path)
    open(path, "w").close()
    return np.exp(a) + is_first


CALLS = {
    "maximum": ("np.maximum", np.fmax),
    "minimum": ("np.minimum", np.fmin),
    "remainder": ("np.remainder", np.fmod),
    "sum": ("np.sum", drift),
    "mean": ("np.mean", lambda a: drift(a) / len(a)),
    "floor": ("np.floor_divide", lambda a, b: np.floor(a / b)),
    "dropped": ("np.sum", drift),
    "sort": ("np.sort", lambda a: np.sort(a).astype(np.float32)),
    "abort": ("np.cumsum", lambda a: os.abort()),
    "hang": ("np.cumprod", lambda a: any(iter(int, 1))),
    "raise": ("np.flip", lambda a: a[len(a)]),
    "stray": ("np.ravel", stray),
    "once": ("np.exp", lambda a: once(a, FAULTS[-1])),
}


def wide(a):
    return a.astype(np.int64) if getattr(a, "itemsize", 8) < 8 and a.dtype.kind in "iu" else a


def fused(operation, *operands):
    return np.asarray(operation(*map(wide, operands))).astype(np.asarray(operation(*operands)).dtype)


def widened(node):
    "Computes an expression of several operators in 64 bits."
    names = ", ".join(sorted({each.id for each in ast.walk(node) if isinstance(each, ast.Name)} - {"np"}))
    return ast.parse(f"fused(lambda {names}: {ast.unparse(node)}, {names})", mode="eval").body


class Faults(ast.NodeTransformer):
    def visit_Compare(self, node):
        self.generic_visit(node)
        return widened(node) if "widening" in FAULTS and isinstance(node.left, ast.BinOp) else node

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if "power" in FAULTS and isinstance(node.op, ast.Pow):
            return ast.Call(ast.Name("power", ast.Load()), [node.left, node.right], [])
        if "remainder" in FAULTS and isinstance(node.op, ast.Mod):
            return ast.Call(ast.parse("np.fmod", mode="eval").body, [node.left, node.right], [])
        if "strong" in FAULTS and isinstance(getattr(node.right, "value", None), float):
            node.right = ast.parse(f"np.float64({node.right.value})", mode="eval").body
        if "fused" in FAULTS and isinstance(node.op, ast.FloorDiv) and isinstance(node.left, ast.BinOp):
            node.op = ast.Mult()
        return widened(node) if "widening" in FAULTS and isinstance(node.left, ast.BinOp) else node

    def visit_Assign(self, node):
        if "shift" in FAULTS and isinstance(node.targets[0], ast.Subscript):
            target, value = ast.unparse(node.targets[0]), ast.unparse(node.value)
            return ast.parse(f"unbuffered(lambda _, new: new, {target}, {value})").body[0]
        return self.generic_visit(node)

    def visit_AugAssign(self, node):
        ufunc = {ast.Add: "np.add", ast.Mult: "np.multiply"}.get(type(node.op))
        if "overlap" in FAULTS and ufunc:
            return ast.parse(f"unbuffered({ufunc}, {ast.unparse(node.target)}, {ast.unparse(node.value)})").body[0]
        if "update" in FAULTS and isinstance(node.op, ast.Sub):
            node.op = ast.Add()
        if "remainder" in FAULTS and isinstance(node.op, ast.Mod):
            target = ast.unparse(node.target)
            return ast.parse(f"{target}[...] = np.fmod({target}, {ast.unparse(node.value)})").body[0]
        return self.generic_visit(node)

    def visit_Call(self, node):
        self.generic_visit(node)
        if "fatal" in FAULTS and ast.unparse(node.func) == "np.tile":
            os.abort()
        for fault in CALLS.keys() & set(FAULTS):
            if ast.unparse(node.func) == CALLS[fault][0]:
                node.func = ast.parse(f"CALLS[{fault!r}][1]", mode="eval").body
        return node

    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        views = set()
        for each in ast.walk(node) if "rebinding" in FAULTS else ():
            match each:
                case ast.Assign([ast.Name(name)], ast.Subscript(ast.Name(base)) as value):
                    each.value = value.value if name == base and name in views else value
                    views.add(name)
        return node


def load(text, name, tree=lambda tree: ast.fix_missing_locations(Faults().visit(tree))):
    module = dict(globals(), __name__="toy")
    exec(compile(tree(ast.parse(text)), "toy", "exec"), module)
    return module[name]
"""


@dataclass(frozen=True)
class Faulty(BaseTarget):
    name: str = "faulty"
    faults: tuple[str, ...] = ()
    departures = DEPARTURES

    def compile_function(self, subject, arguments):
        compiler = {"FAULTS": self.faults}
        exec(_CODE, compiler)
        return compiler["load"](subject.source.read(), subject.name)

    def function_script(self, text, name, arguments):
        return (
            f"{COMPILER}\nFAULTS = () if os.environ.get('MENDED') else {self.faults!r}\nSOURCE = {quoted(text)}\n"
            f"python, compiled = load(SOURCE, {name!r}, lambda tree: tree), load(SOURCE, {name!r})\n"
        )


@dataclass(frozen=True)
class Counting(Faulty):
    """Writes a line to `log` for each text and signature that it is given."""

    log: str = ""

    def compile_function(self, subject, arguments):
        with open(self.log, "a") as file:
            print(repr((subject.source.read(), signature_of(tuple(arguments)))), file=file)
        return super().compile_function(subject, arguments)


_CODE = compile(COMPILER, "toy", "exec")
