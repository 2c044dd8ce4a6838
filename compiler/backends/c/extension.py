"""The unit that makes a built library an importable CPython module."""

import sysconfig
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import ToolMissing
from ...ir.dtypes import Dtype
from ...ir.exports import Export, Layout, Parameter
from ..native.spelling import quoted
from ..native.wrapper import PUBLIC_PRELUDE, PYTHON_HANDLER_SYMBOL, SET_HANDLER_SYMBOL, prototypes, public_type


def include_flags() -> tuple[str, ...]:
    python_headers = sysconfig.get_path("include")
    if not Path(python_headers, "Python.h").exists():
        raise ToolMissing(f"Python.h is not in {python_headers}: install Python's headers (python3-dev on Debian)")
    return f"-I{python_headers}", f"-I{np.get_include()}"


def emit_extension(exports: Sequence[Export], name: str, debug: bool) -> str:
    if not name.isidentifier():
        raise ValueError(f"an extension module is named after its file, and {name!r} is not a Python name")
    tables = [
        _ufunc(export, export.layout, f"postc_export{index}")
        if export.layout
        else _function(export, f"postc_export{index}")
        for index, export in enumerate(exports)
    ]
    additions = [
        f"postc_add_{'ufunc' if export.layout else 'function'}(module, &postc_export{index})"
        for index, export in enumerate(exports)
    ]
    handler = f"    {SET_HANDLER_SYMBOL}({PYTHON_HANDLER_SYMBOL});\n" * debug
    support = Path(__file__).with_name("extension_support.c").read_text(encoding="utf-8")
    return f"""\
#include <Python.h>
{PUBLIC_PRELUDE}
{support}
{prototypes(exports)}
void {SET_HANDLER_SYMBOL}(void (*)(int, const char *));
void {PYTHON_HANDLER_SYMBOL}(int, const char *);
{"".join(tables)}
static int postc_execute(PyObject *module) {{
    if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0) return -1;
{handler}    return {" || ".join(additions) or "0"} ? -1 : 0;
}}

static PyModuleDef_Slot postc_slots[] = {{{{Py_mod_exec, postc_execute}}, {{0, NULL}}}};
static PyModuleDef postc_module = {{PyModuleDef_HEAD_INIT, .m_name = {quoted(name)}, .m_slots = postc_slots}};

PyMODINIT_FUNC {_init_symbol(name)}(void) {{ return PyModuleDef_Init(&postc_module); }}
"""


def _init_symbol(name: str) -> str:
    return f"PyInit_{name}" if name.isascii() else f"PyInitU_{name.encode('punycode').decode().replace('-', '_')}"


def _type_number(dtype: Dtype | None) -> str:
    return f"NPY_{dtype.name.upper()}" if dtype else "NPY_VOID"


def _ufunc(export: Export, layout: Layout, name: str) -> str:
    signature = quoted(str(layout)) if any(layout.cores) else "NULL"
    types = ", ".join(map(_type_number, export.operand_dtypes))
    return (
        f"static postc_ufunc {name} = {{{quoted(export.name)}, {quoted(export.doc or '')}, {signature}, "
        f"{len(layout.inputs)}, {len(layout.outputs)}, (char[]){{{types}}}, {{{export.loop_symbol}}}, "
        f"{_extents(export.core_sizes)}}};\n"
    )


def _extents(sizes: Sequence[int | None] | None) -> str:
    """A C array with -1 for an open extent. It is never empty, which C forbids."""
    return f"(int64_t[]){{{', '.join(str(-1 if size is None else size) for size in sizes or (None,))}}}"


def _parameter(parameter: Parameter) -> str:
    fallback = "NULL"
    if parameter.default is not None:
        data = np.array(parameter.default, parameter.dtype.numpy_name).tobytes()
        fallback = f"(unsigned char[]){{{', '.join(map(str, data))}}}"
    return (
        f"{{{quoted(parameter.name)}, {_type_number(parameter.dtype)}, {len(parameter.shape or ())}, "
        f"{_extents(parameter.shape)}, {parameter.keyword_only:d}, {parameter.is_stored_to:d}, {fallback}}}, "
    )


def _function(export: Export, name: str) -> str:
    """An undecorated function. The bytes of a default value may be unaligned, so scalars are copied out."""
    scalars = [(index, each) for index, each in enumerate(export.parameters) if not each.shape]
    loads = "".join(
        f"    {public_type(each.dtype)} a{at}; memcpy(&a{at}, args[{at}].data, sizeof a{at});\n" for at, each in scalars
    )
    args = ", ".join(f"&args[{index}]" if each.shape else f"a{index}" for index, each in enumerate(export.parameters))
    store = f"*({public_type(export.result)} *)result = " if export.result else ""
    method = (
        f"{{{quoted(export.name)}, (PyCFunction)postc_call, METH_VARARGS | METH_KEYWORDS, {quoted(export.doc or '')}}}"
    )
    return (
        f"static void {name}_call(__pp_array *args, void *result) {{\n{loads}    {store}{export.symbol}({args});\n}}\n"
        f"static postc_function {name} = {{{method}, {len(export.parameters)},\n"
        f"    (postc_parameter[]){{{''.join(map(_parameter, export.parameters))}{{0}}}},\n"
        f"    {_type_number(export.result)}, {name}_call}};\n"
    )
