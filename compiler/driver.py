"""The pipeline, as data, and the steps from a front-end module to loaded code."""

import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from .backends import get_backend
from .backends.protocol import Pass, Workaround
from .errors import CompileError, Diagnostic, InvalidIR, ToolMissing
from .frontend.program import analyze, analyze_text
from .ir.nodes import Module
from .ir.operations import MACHINE, MACHINE_TYPES
from .ir.rewrite import prefix_functions
from .ir.types import FLOATS
from .ir.verifier import ANYTHING, Legal, verify
from .library import Library
from .limits import deep_recursion, paused_collection
from .lowering.emulate import emulate
from .lowering.legalize import Target, legalize
from .lowering.soften import soften_floats
from .options import ALL, Options
from .passes.bounds import drop_idle_guards
from .passes.cse import share_subexpressions
from .passes.dce import drop_dead_code
from .passes.fold import fold
from .passes.hoist import hoist_invariants
from .passes.inline import inline_calls
from .passes.widen import widen_integers

__all__ = [
    "analyze",
    "analyze_text",
    "check_support",
    "emit",
    "load_lowered",
    "load_module",
    "lower",
    "merge",
    "pipeline",
]

# The stages round the pipeline, as an observer hears of them.
FRONT_END, EMIT, OUTSIDE_TOOLS = "frontend", "emit", "tools"
# Is given each pass's name, its output, and the seconds that it took. It may return a module to go on with instead.
Observer = Callable[[str, Module, float], Module | None]

# Each row is an earlier pass, a later one that depends on it, and why. A row holds wherever a pipeline has both.
PASS_ORDER = (
    ("lockstep", "serialize", "it needs every collective in uniform control flow"),
    ("serialize", "entries", "it makes the function that launches a workgroup kernel"),
    ("inline", "converge", "the functions that it adds to catch failures must stay"),
    ("converge", "expand-groups", "expansions need all invocations, and it makes the votes"),
    ("expand-groups", "legalize", "expansions make float operations"),
    ("entries", "inline", "it drops the functions that no entry point reaches"),
    ("entry-points", "inline", "it drops the functions that no entry point reaches"),
    ("inline", "bounds", "intervals do not cross calls"),
    ("bounds", "fold", "it removes the guards whose tests are now constants"),
    ("fold", "hoist", "a select can be hoisted, and a branch cannot"),
    ("hoist", "cse", "what was hoisted from two loops can be shared"),
    ("fold", "unguard", "it knows an index guard only as a select"),
    ("dce", "count", "it looks for the test at the very top of the body"),
    ("tails", "unfold", "a copy of a call is no longer the last thing done"),
    ("dce", "idioms", "it looks for a loop that does nothing else"),
    ("idioms", "arithmetic", "it knows a test of divisibility by its `mod`"),
    ("part-tests", "unguard", "each exit then tells a sign to the rest of the body"),
    ("short", "unguard", "it marks the loops that the later passes leave alone"),
    ("dce", "unfold", "it goes by a function's size"),
    ("count", "flatten", "it takes only counted loops, as the later loop passes do"),
    ("flatten", "unguard", "it splits only innermost loops"),
    ("unguard", "carry", "a guarded index is not linear in the counter"),
    ("unguard", "strength", "a guarded index is not linear in the counter"),
    ("arithmetic", "jam", "it knows an integer division by the `quot` that this makes"),
    ("fuse", "vectorize", "a loop with a call is not vectorized"),
    ("carry", "vectorize", "`out[0] +=` is a reduction only once its load is gone"),
    ("late-hoist", "jam", "an inner loop's bounds must be computed outside the outer loop"),
    ("carry", "interleave", "a scan waits for itself only once its load is gone"),
    ("late-hoist", "interleave", "it leaves to `jam` what that can take"),
    ("interleave", "vectorize", "it copies no loop with a call"),
    ("jam", "strength", "it needs addresses as polynomials in the counters"),
    ("vectorize", "branchless", "masks are for the scalar loop only"),
    ("strength", "unroll", "the copies share the moving pointers"),
    ("unroll", "legalize", "it removes `for`, which the loop passes need"),
    ("legalize", "soft-float", "expansions make float operations"),
    ("legalize", "widen", "expansions depend on the narrow type's own width"),
    ("soft-float", "widen", "the routines that it links must be widened too"),
    ("soft-float", "emulate", "the routines that it links compute on floats"),
    ("emulate", "widen", "the routines that it links must be widened too"),
    ("emulate", "split-words", "it leaves no division or conversion of 64 bits"),
    ("split-words", "word-fold", "many upper words are constants"),
    ("word-fold", "word-cse", "it finds more alike once constants are folded"),
    ("word-cse", "word-dce", "an index needs only its lower word"),
    ("widen", "late-bounds", "it drops needless wrapping"),
    ("late-bounds", "late-fold", "it removes the guards whose tests are now constants"),
    ("late-fold", "late-dce", "folding leaves unused values"),
    ("late-dce", "rotate", "it looks for the test at the very top of a legalized loop"),
    ("branchless", "late-cse", "the two arms of a branch can share their work once both always run"),
    ("late-cse", "unroll", "it repeats additions on purpose, so that a pointer needs no copy"),
    ("legalize", "reciprocals", "it knows a division by its `quot`"),
    ("widen", "conversions", "it takes only integers of 32 and 64 bits"),
    ("late-dce", "narrow", "it finds more once the tests of shift counts are gone"),
    ("late-fold", "members", "a lazy `or` of cheap tests is one operation only once it is folded"),
    ("late-fold", "cold-guards", "it would make selects of them again"),
    ("legalize", "pairs", "the routines that it links return pairs"),
    ("legalize", "guard-glsl", "expansions make operations that need guards"),
    ("late-fold", "narrow-offsets", "it then finds fewer distances to copy"),
    ("narrow-offsets", "split-words", "it leaves fewer values to split"),
    ("remove-recursion", "propagate-failures", "too deep a stack is a failure"),
    ("remove-recursion", "split-straight-code", "it measures callees first"),
    ("propagate-failures", "shader-main", "`main` stores the status"),
)


def math_mode(options: Options) -> str:
    backend = get_backend(options.backend)
    if options.math and options.math not in backend.math_modes:
        raise ValueError(f"the {backend.title} backend has no {options.math!r} math, only {backend.default_math!r}")
    return options.math or backend.default_math


def target_of(options: Options) -> Target:
    target = get_backend(options.backend).target(options)
    floats = frozenset(FLOATS) - target.lacks
    return replace(target, flushes=floats, inexact=floats) if options.soft_float else target


def active_workarounds(options: Options) -> list[Workaround]:
    backend = get_backend(options.backend)
    chosen = [each for each in backend.workarounds if each.is_on(options)]
    return [each for each in chosen if not each.only_for or each.only_for in backend.identity(options)]


def pipeline(options: Options) -> tuple[Pass, ...]:
    backend, target, math = get_backend(options.backend), target_of(options), math_mode(options)
    soft_float = Pass("soft-float", partial(soften_floats, target=target, math=math))
    passes = (
        *backend.early_passes(options),
        Pass("inline", inline_calls, optional=True),
        Pass("bounds", drop_idle_guards, optional=True),
        Pass("fold", fold, optional=True),
        Pass("hoist", hoist_invariants, optional=True),
        Pass("cse", share_subexpressions, optional=True),
        Pass("dce", drop_dead_code, optional=True),
        *backend.loop_passes(options),
        Pass("legalize", partial(legalize, target=target, math=math)),
        *([soft_float] if target.flushes or target.inexact else []),
        *([Pass("emulate", partial(emulate, target=target, math=math))] if target.lacks else []),
        Pass("widen", widen_integers),
        Pass("late-bounds", drop_idle_guards, optional=True),
        Pass("late-fold", partial(fold, make_selects="select" in target.operations), optional=True),
        Pass("late-dce", drop_dead_code, optional=True),
        *backend.late_passes(options),
        *(Pass(f"workaround:{each.name}", each.rewrite) for each in active_workarounds(options)),
    )
    return tuple(each for each in passes if not each.optional or options.passes_off.isdisjoint((each.name, ALL)))


def unsupported(module: Module, options: Options) -> set[Diagnostic]:
    """What the module's functions use and the backend lacks. Choosing another backend is left to the user."""
    backend = get_backend(options.backend)
    remedy = "use the C backend (--backend c)"
    return {
        Diagnostic.at(location, "PP902", f"dtype {dtype} not supported by the {backend.title} backend; {remedy}")
        for name in module.functions
        for dtype, location in module.dtypes.get(name, {}).items()
        if dtype in backend.lacks
    }


def check_support(module: Module, options: Options) -> None:
    if diagnostics := unsupported(module, options):
        raise CompileError(sorted(diagnostics))


def require_tools(options: Options) -> None:
    if remedy := get_backend(options.backend).missing(options):
        raise ToolMissing(remedy)


def merge(modules: Mapping[str, Module]) -> Module:
    """One module for a batch, in which export `name` of the module under `key` is `key_name`."""
    parts = {key: prefix_functions(module, f"{key}/") for key, module in modules.items()}
    return Module(
        {name: function for part in parts.values() for name, function in part.functions.items()},
        tuple(replace(each, name=f"{key}_{each.name}") for key, part in parts.items() for each in part.exports),
        {name: uses for part in parts.values() for name, uses in part.dtypes.items()},
    )


def lower(module: Module, options: Options, observe: Observer | None = None) -> Module:
    """Run the pipeline and verify the result. If it is malformed, run again to name the pass at fault."""
    with deep_recursion(), paused_collection():
        try:
            return _run_passes(module, options, observe)
        except InvalidIR:
            if not options.verify:
                _run_passes(module, replace(options, verify=True), None)
            raise


def _run_passes(module: Module, options: Options, observe: Observer | None) -> Module:
    legal, passes = ANYTHING, pipeline(options)
    if options.verify:
        verify(module, FRONT_END)
    for step in passes:
        started = time.perf_counter()
        previous, module = module, step.run(module)
        if observe:
            module = observe(step.name, module, time.perf_counter() - started) or module
        looser, legal = legal, legal_after(step.name, legal, options)
        if options.verify:
            verify(module, step.name, legal, previous if legal is looser else None)
    if not options.verify:
        verify(module, passes[-1].name, legal)
    return module


def legal_after(name: str, before: Legal, options: Options) -> Legal:
    if name == "legalize":
        return before._replace(operations=MACHINE.keys() | target_of(options).operations)
    return before._replace(types=MACHINE_TYPES) if name == "widen" else before


def emit(lowered: Module, options: Options) -> dict[str, bytes]:
    with deep_recursion(), paused_collection():
        return get_backend(options.backend).emit(lowered, options)


def load_lowered(lowered: Module, options: Options) -> Library:
    backend = get_backend(options.backend)
    with tempfile.TemporaryDirectory(prefix="postc-") as folder, deep_recursion():
        artifact = backend.build(lowered, emit(lowered, options), Path(folder), options)
        return backend.open(artifact, lowered.exports, options)


def load_module(module: Module, options: Options, observe: Observer | None = None) -> Library:
    """Compile and load, without the cache."""
    check_support(module, options)
    require_tools(options)
    return load_lowered(lower(module, options, observe), options)
