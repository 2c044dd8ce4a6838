"""Default arguments such as `sqrt(2.0)`, which no pass folds, but which a call from Python needs as numbers."""

from dataclasses import replace

from . import driver
from .ir.exports import Export, Parameter
from .ir.nodes import Module, reachable
from .options import Options


def with_computed_defaults(module: Module, options: Options) -> Module:
    """The module with each default computed, by running it on the backend so that it has a kernel's bits."""
    getters = {
        each.default_core: Export(
            f"default{number}_{position}", each.default_core, (), each.dtype, None, export.location
        )
        for number, export in enumerate(module.exports)
        for position, each in enumerate(export.parameters)
        if each.default_core and not export.layout
    }
    if not getters:
        return module
    functions = reachable(module.functions, list(getters))
    functions.update({core: replace(functions[core], exported=True) for core in getters})
    library = driver.load_module(Module(functions, tuple(getters.values())), options)
    values = {core: library[getter.name]().item() for core, getter in getters.items()}
    library.close()

    def filled(parameter: Parameter) -> Parameter:
        return parameter._replace(default=values.get(parameter.default_core, parameter.default))

    exports = tuple(replace(each, parameters=tuple(map(filled, each.parameters))) for each in module.exports)
    return replace(module, exports=exports)
