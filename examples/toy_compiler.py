"""A whole compiler as a target: straight-line Float64 kernels, by way of C. Try `--targets toy_compiler:Toy`."""

import ast
import ctypes
import subprocess
import tempfile
from collections.abc import Callable

import numpy as np
from samebits.harness.targets.base import BaseTarget, Kernel, Unsupported
from samebits.harness.targets.dialect import Dialect

SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.USub: "-", ast.UAdd: "+"}
LACKS = """kind:plain kind:guvectorize flow:* call:* array:* math:* rule:* type:Bool type:*Int* type:Float16
type:Float32 type:Complex* op:floordiv:* op:mod:* op:pow:* op:min:* op:max:* op:abs:*"""


def to_c(node: ast.AST, slots: dict[str, int]) -> str:
    match node:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
            return f"{to_c(target, slots)} = {to_c(value, slots)};"
        case ast.Return(value):
            return f"return {to_c(value, slots)};"
        case ast.BinOp(left, operator, right) if type(operator) in SIGNS:
            return f"({to_c(left, slots)} {SIGNS[type(operator)]} {to_c(right, slots)})"
        case ast.UnaryOp(operator, operand) if type(operator) in SIGNS:
            return f"({SIGNS[type(operator)]}{to_c(operand, slots)})"
        case ast.Call(ast.Name("Float64" | "f64" | "float"), [operand]):
            return to_c(operand, slots)
        case ast.Constant(value):
            return float(value).hex().replace("inf", "INFINITY").replace("nan", "NAN")
        case ast.Name(name) if name in slots or isinstance(node.ctx, ast.Store):
            return f"v[{slots.setdefault(name, len(slots))}]"
    raise Unsupported(f"it does not have this {type(node).__name__}")


class Toy(BaseTarget):
    dialect = Dialect(lacks=tuple(LACKS.split()))  # the generator keeps clear of these features

    def load(self, kernel: Kernel) -> Callable:
        function = ast.parse(kernel.text).body[-1]
        slots = {parameter.arg: number for number, parameter in enumerate(function.args.args)}
        code = f"#include <math.h>\ndouble f(double *v) {{ {' '.join(to_c(each, slots) for each in function.body)} }}"
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            command = ["cc", "-O2", "-ffp-contract=off", "-shared", "-fPIC", "-o", file.name, "-xc", "-"]
            subprocess.run(command, input=code, text=True, check=True)
            native = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(("f", ctypes.CDLL(file.name)))
        each = np.vectorize(lambda *values: native((ctypes.c_double * len(slots))(*values)), [np.float64])
        return lambda *arrays: np.copyto(arrays[-1], each(*arrays[:-1]))  # a ufunc is given its output last
