"""Compiles `vector` functions for this machine's vector instructions, and keeps an older CPU from calling them."""

from ...ir.nodes import Module
from ...ir.rewrite import map_functions
from ...passes.narrowing import narrow_function
from ..native.cpu import cpu_features

_AVX512 = ("avx512f", "avx512dq", "avx512vl", "avx512bw")


def _macros_for(features: tuple[str, ...]) -> str:
    tests = " && ".join(f'__builtin_cpu_supports("{name}") != 0' for name in features)
    target = f'__attribute__((target("{",".join(features)}")))'
    return f"#define VECTOR_FUNCTION {target} EAGER\n#define HAS_VECTORS ({tests})"


# Other machines have vectors in their base instruction set, or none. Unless it is made EAGER, gcc leaves scalar a sum
# of integers and any branch over a float operation, and makes many masks of two choices in a row.
# Before gcc 12 that attribute would undo our other flags.
VECTOR_MACROS = f"""\
#if !defined(__x86_64__) || !defined(__GNUC__) || defined(__TINYC__)
#define VECTOR_FUNCTION EAGER
#define HAS_VECTORS 1
#elif defined(POSTC_AVX512)
{_macros_for(_AVX512)}
#else
{_macros_for(("avx2",))}
#endif
#if defined(__GNUC__) && __GNUC__ >= 12 && !defined(__clang__) && !defined(__TINYC__)
#define EAGER __attribute__((optimize("vect-cost-model=unlimited", "no-trapping-math", "no-thread-jumps")))
#define INDEPENDENT _Pragma("GCC ivdep")
#else
#define EAGER
#define INDEPENDENT
#endif"""


def narrow_vectors(module: Module) -> Module:
    return map_functions(module, lambda function: narrow_function(function) if function.vector else function)


def vector_flags() -> tuple[str, ...]:
    """The flags that choose the vector instructions. They keep the C itself the same on every machine."""
    return ("-DPOSTC_AVX512",) if cpu_features().issuperset(_AVX512) else ()
