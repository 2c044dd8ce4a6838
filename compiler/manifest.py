"""The export manifest of §9.1.1."""

from collections.abc import Sequence
from typing import Any

from .backends.native.spelling import mangle
from .ir.exports import Export


def export_manifest(exports: Sequence[Export], artifact: str, file: str) -> dict[str, Any]:
    return {"post_abi": 1, "artifact": artifact, "file": file, "exports": [_entry(export) for export in exports]}


def _entry(export: Export) -> dict[str, Any]:
    is_alias = export.name != export.defined_as
    kind = "alias" if is_alias else "ufunc" if export.layout else "workgroup" if export.workgroup else "function"
    export = export.as_function
    return {
        "name": export.name,
        "c_symbol": export.symbol,
        "kernel_symbol": mangle(export.core),
        "module": export.module,
        "kind": kind,
        "alias_of": export.defined_as if is_alias else None,
        "params": [
            {"name": each.name, "dtype": each.dtype.name, "is_array": bool(each.shape), "shape": each.shape}
            for each in export.parameters
        ],
        "return_dtype": export.result.name if export.result else None,
        "ufunc": {"loop_symbol": export.loop_symbol, "signature": str(export.layout)} if export.layout else None,
        "doc": export.doc,
    }
