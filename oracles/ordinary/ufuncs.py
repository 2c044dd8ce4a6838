"""What NumPy does round the body of a `@vectorize` or `@guvectorize`: choosing a loop, casting and broadcasting."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Each parameter's dtype and whether it is declared as an array, and the result's dtype.
Loop = tuple[Sequence[tuple[np.dtype, bool]], np.dtype | None]


def core_dimensions(layout: str) -> tuple[list[list[str]], list[list[str]]]:
    """Returns the names of the core dimensions of each input and each output of a layout such as "(n),()->(n)"."""
    inputs, _, outputs = layout.partition("->")
    given, made = (
        [re.findall(r"\w+", group) for group in re.findall(r"\((.*?)\)", side)] for side in (inputs, outputs)
    )
    return given, made


def run_ufunc(body: Callable[..., Any], loops: Sequence[Loop], arguments: Sequence[Any], out: Any = None) -> Any:
    count = len(inspect.signature(body).parameters)
    inputs, (out,) = arguments[:count], arguments[count:] or (out if isinstance(out, tuple) else (out,))
    parameters, returned = _loop_for(loops, inputs)
    arrays = np.broadcast_arrays(*_cast(inputs, parameters))
    values = [body(*elements) for elements in zip(*(array.flat for array in arrays), strict=True)]
    with np.errstate(all="ignore"):
        result = np.array([np.array(x).astype(returned) for x in values] if returned else values, returned)
    result = result.reshape(arrays[0].shape)
    if out is None:
        return result[()]
    np.copyto(out, result, casting="same_kind" if returned else "unsafe")
    return out


def run_gufunc(
    body: Callable[..., Any],
    layout: str,
    loops: Sequence[Loop],
    arguments: Sequence[Any],
    out: Any = None,
) -> Any:
    given, made = core_dimensions(layout)
    outputs = list(arguments[len(given) :] or (out if isinstance(out, tuple) else (out,)))
    outputs += [None] * (len(made) - len(outputs))
    parameters, _ = _loop_for(loops, arguments[: len(given)])
    inputs = _cast(arguments[: len(given)], parameters)
    sizes: dict[str, int] = {}
    outer_shapes = []
    for array, core in zip([*inputs, *outputs], given + made, strict=False):
        if array is not None:
            split = array.ndim - len(core)
            if split < 0 or any(
                sizes.setdefault(*pair) != pair[1] for pair in zip(core, array.shape[split:], strict=True)
            ):
                raise ValueError(f"the arguments do not fit {layout}")
            outer_shapes.append(array.shape[:split])
    outer = np.broadcast_shapes(*outer_shapes)
    if any(item is not None and np.may_share_memory(item, array) for item in outputs for array in inputs):
        raise ValueError("NumPy leaves open what a gufunc reads from an input that is also its output")
    results = []
    for number, core in enumerate(made):
        if outputs[number] is None and not parameters:
            raise TypeError("a gufunc with no signature needs its outputs")
        dtype = parameters[len(given) + number][0] if parameters else outputs[number].dtype
        shape = (*outer, *(sizes[name] for name in core))
        is_usable = outputs[number] is not None and outputs[number].dtype == dtype
        results.append(outputs[number] if is_usable else np.empty(shape, dtype))
    operands = []
    for number, (array, core) in enumerate(zip([*inputs, *results], given + made, strict=True)):
        shape = (*outer, *array.shape[array.ndim - len(core) :])
        # The body sees a scalar as an array of one element if it is an output, or is declared so.
        is_array = not core and (number >= len(given) or (bool(parameters) and parameters[number][1]))
        spread = array if array.shape == shape else np.broadcast_to(array, shape)
        operands.append(spread[..., np.newaxis] if is_array else spread)
    for index in np.ndindex(outer):
        body(*(operand[index] for operand in operands))
    for output, result in zip(outputs, results, strict=False):
        if output is not None and output is not result:
            np.copyto(output, result)
    returned = [result[()] if output is None else output for output, result in zip(outputs, results, strict=False)]
    return returned[0] if len(returned) == 1 else tuple(returned)


def _loop_for(loops: Sequence[Loop], inputs: Sequence[Any]) -> Loop:
    """Returns the loop that NumPy would choose for the inputs, or one with no types if none is declared."""
    if not loops:
        return (), None
    strong = [np.asarray(item).dtype for item in inputs if type(item) not in (int, float, complex)]

    def fits(item: Any, dtype: np.dtype) -> bool:
        # Beside an array of its kind or a higher one, a Python number takes the loop's type (NEP 50).
        if type(item) in (int, float, complex) and any(np.result_type(other, item) == other for other in strong):
            return np.result_type(dtype, item) == dtype
        return np.can_cast(np.asarray(item).dtype, dtype)

    def is_exact(loop: Loop) -> bool:
        return all(np.asarray(item).dtype == dtype for item, (dtype, _) in zip(inputs, loop[0], strict=False))

    fitting = [
        loop for loop in loops if all(fits(item, dtype) for item, (dtype, _) in zip(inputs, loop[0], strict=False))
    ]
    if not fitting:
        raise TypeError("no signature takes these arguments")
    return next(filter(is_exact, fitting), fitting[0])


def _cast(inputs: Sequence[Any], parameters: Sequence[tuple[np.dtype, bool]]) -> list[np.ndarray]:
    return [np.asarray(item, parameters[number][0] if parameters else None) for number, item in enumerate(inputs)]
