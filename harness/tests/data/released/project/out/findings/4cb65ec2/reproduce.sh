#!/bin/sh
# Exits non-zero while the fault is there. QBE and CC name the tools.
set -e
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$here/kernels.ssa" "$here/driver.c" "$work"
# A tool is a path, which may hold spaces, or else a command with flags.
run() {
    tool=$1; shift
    if [ -f "$tool" ]; then set -- "$(realpath -s "$tool")" "$@"; else set -- $tool "$@"; fi
    (cd "$work" && "$@")
}
[ -n "${CC:-}" ] || CC=cc
QBE=${QBE:-$(command -v qbe || echo "${XDG_DATA_HOME:-$HOME/.local/share}/samebits/bin/qbe")}
run "$QBE" -o kernels.s kernels.ssa
run "$CC" -O0 kernels.s driver.c -o test -lm
"$work/test"
