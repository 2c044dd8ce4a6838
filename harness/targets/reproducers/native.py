"""A reproducer for the tools of a backend that cc links: the emitted code, a small driver in C, and a shell script."""

import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ....compiler.backends.native.entries import abi_parts, call_entry, loop_entry
from ....compiler.backends.native.spelling import TYPEDEFS, c_result, c_type, mangle
from ....compiler.backends.native.workgroups import launch_block
from ....compiler.lowering.workgroups.block import Header, records_end
from ....compiler.options import Options
from ....oracles.case import Result
from ....reports.redaction import asking_in_shell
from ...interpreters.staging import Staged
from ..hosting.library import program_flags
from .elements import elements

_SCRIPT = """\
#!/bin/sh
# Exits non-zero while the fault is there. {variables}
set -e
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp {sources} "$work"
# A tool is a path, which may hold spaces, or else a command with flags.
run() {{
    tool=$1; shift
    if [ -f "$tool" ]; then set -- "$(realpath -s "$tool")" "$@"; else set -- $tool "$@"; fi
    (cd "$work" && "$@")
}}
{steps}
"""

_DRIVER = """\
/* Calls the kernel on one input, and compares the bits that it leaves. All operands lie in `memory`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

{typedefs}
{prototype};

static u8 memory[] __attribute__((aligned(16))) = {{
{image}
}};
static u8 before[sizeof memory];
static int wrong;

#define AT(offset) ((u64)&memory[offset])
#define VALUE(type, offset) (*(type *)memcpy(&(type){{0}}, &memory[offset], sizeof(type)))

/* `infinity` is 0, or else the bits of that float, and then any NaN is right. */
static void check(const char *name, int offset, int size, u64 expected, const char *text, u64 infinity) {{
    u64 got = 0;
    memcpy(&got, &memory[offset], size);
    memcpy(&memory[offset], &before[offset], size);
    u64 sign = 1ull << (8 * size - 1);
    if (infinity ? (got & ~sign) > infinity : got == expected) return;
    printf("%s: expected %s (%#llx), got %#llx\\n", name, text, expected, got);
    wrong = 1;
}}

int main(void) {{
    alarm({seconds});
    memcpy(before, memory, sizeof memory);
{statements}
    if (memcmp(before, memory, sizeof memory)) {{
        puts("memory outside the results has changed");
        wrong = 1;
    }}
    puts(wrong ? "wrong" : "right");
    return wrong;
}}
"""
_LAUNCH = """\
/* The kernel works in a block that starts with the launch. A negative status asks for a longer one. */
i64 header[] = {{{header}}}, status = -{length};
while (status < 0) {{
    i64 length = -status, *block = memcpy(calloc(length, sizeof *block), header, sizeof header);
    status = {symbol}({arguments});
    free(block);
}}
if (status) {{
    puts("it stopped at a barrier or a subgroup operation that it takes to be divergent");
    wrong = 1;
}}"""
_INFINITIES = {2: 0x7C00, 4: 0x7F80_0000, 8: 0x7FF0_0000_0000_0000}


class Build(NamedTuple):
    """The shell `steps` that turn the emitted file `source` into `output`, for cc to link. `note` names the tools."""

    source: str
    steps: list[str]
    output: str
    note: str


def native_reproducer(
    options: Options, build: Build, emitted: Mapping[str, bytes], staged: Staged | None, expected: Sequence[Result]
) -> dict[str, str]:
    """Returns the files of a reproducer. With no expected results the fault is in compiling, and nothing is run."""
    tools, cc = options.tools, tool_variable("CC", options)
    steps = [asking_in_shell(name) for name, _ in tools.environment]
    steps += [default_line(cc, tools.cc if "CC" in tools.pinned else ["cc"]), *build.steps]
    files = {build.source: emitted[build.source].decode()}
    if staged and expected:
        files["driver.c"] = _driver(staged, expected, 10 if tools.emulator else 2)
        flags = ["-O0", *program_flags(options), *options.cflags]
        steps.append(run_line(cc, *flags, build.output, "driver.c", "-o", "test", "-lm"))
        steps.append(f'{shlex.join(tools.emulator)} "$work/test"'.strip())
    elif not build.output.endswith(".o"):
        steps.append(run_line(cc, "-c", build.output, "-o", "kernels.o"))
    sources = " ".join(f'"$here/{name}"' for name in files)
    return {"reproduce.sh": _SCRIPT.format(variables=build.note, sources=sources, steps="\n".join(steps)), **files}


def tool_variable(usual: str, options: Options) -> str:
    """Returns the shell variable that names a tool. A variant's own tool is not the one that the usual one names."""
    return f"TARGET_{usual}" if usual in options.tools.pinned else usual


def default_line(variable: str, command: Sequence[str]) -> str:
    return f'[ -n "${{{variable}:-}}" ] || {variable}={shlex.quote(" ".join(command))}'


def run_line(variable: str, *arguments: str) -> str:
    return f'run "${variable}" {shlex.join(arguments)}'


def _driver(staged: Staged, expected: Sequence[Result], seconds: int) -> str:
    """Returns the driver, which does not check what a workgroup kernel prints."""
    prototype, calls = (_loop_calls if staged.export.layout else _launch if staged.launch else _function_call)(staged)
    checks = (
        f'check("{each.name}", {each.offset}, {each.size}, {each.bits:#x}u, "{each.text}", '
        f"{_INFINITIES[each.size] if each.any_nan else 0:#x});"
        for each in elements(staged.results, expected[: len(staged.results)])
    )
    rows = (staged.image[start : start + 16] for start in range(0, len(staged.image), 16))
    return _DRIVER.format(
        typedefs=TYPEDEFS,
        prototype=prototype,
        seconds=seconds,
        image="\n".join("    " + " ".join(f"{byte:#04x}," for byte in row) for row in rows),
        statements=textwrap.indent("\n".join([*calls, *checks]), "    "),
    )


def _loop_calls(staged: Staged) -> tuple[str, list[str]]:
    def array(type_: str, items: Sequence[object]) -> str:
        return f"(u64)({type_}[]){{{', '.join(map(str, items))}}}"

    symbol = mangle(loop_entry(staged.export))
    calls = [
        f"{symbol}({array('u64', [f'AT({offset})' for offset in loop.addresses])}, "
        f"{array('i64', [loop.count, *loop.extents])}, {array('i64', loop.steps + loop.strides)});"
        for loop in staged.loops()
    ]
    return f"void {symbol}(u64 addresses, u64 dimensions, u64 steps)", calls


def _function_call(staged: Staged) -> tuple[str, list[str]]:
    export = staged.export
    symbol, result = mangle(call_entry(export)), c_result(abi_parts(export.result) if export.result else ())
    arguments = list(_arguments(staged))
    call = f"{symbol}({', '.join(value for _, value in arguments)});"
    prototype = f"{result} {symbol}({', '.join(type_ for type_, _ in arguments) or 'void'})"
    if not export.result:
        return prototype, [call]
    place = staged.operands[-1]
    return prototype, [f"{result} result = {call}", f"memcpy(&memory[{place.offset}], &result, {place.dtype.size});"]


def _launch(staged: Staged) -> tuple[str, list[str]]:
    export = staged.export
    assert export.workgroup and staged.launch
    symbol = mangle(call_entry(export.as_function))
    types, values = zip(*_arguments(staged), ("u64", "(u64)block"), ("i64", "length"), ("i64", "8"), strict=True)
    header = ", ".join(map(str, launch_block(staged.launch, Header.END)))
    call = _LAUNCH.format(
        header=header, length=records_end(export.workgroup), symbol=symbol, arguments=", ".join(values)
    )
    return f"i64 {symbol}({', '.join(types)})", [call]


def _arguments(staged: Staged) -> Iterator[tuple[str, str]]:
    for parameter, operand in zip(staged.export.parameters, staged.operands, strict=False):
        if parameter.shape:
            yield "u64", f"AT({operand.offset})"
            yield from (("i64", str(number)) for number in (*operand.shape, *operand.strides))
            continue
        for index, part in enumerate(abi_parts(parameter.dtype)):
            stored = "u8" if part.kind == "bool" else part.name
            yield c_type(part), f"VALUE({stored}, {operand.offset + index * part.size})"
