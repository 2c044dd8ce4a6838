"""Measures how often `samebits bench --compare` gives a false alarm, and how often it flags a real slowdown.

What follows `--` goes to `samebits bench`, in place of a cheap choice of kernels. Every run is a command of its own,
compared with the unchanged run before it. The slowdown comes from outside the compiler: a wrapper in `CC` links each of
one backend's ufunc loops behind a function that times it, and then spins for that share of the time. It exits 1 if more
than one unchanged run in 20 is flagged, or fewer than nine slowed ones in ten, or if the dashboard leaves one out.
"""

import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

SAMEBITS = [sys.executable, "-m", "samebits.harness.cli"]
CHEAP = ["--targets", "c,qbe", "--only", "axpy,mandelbrot,rolling_hash,dot,cumsum,smooth,matmul,logistic"]

WRAPPER = """\
#!/bin/sh
case " $* " in *" {kernels} "*" -lm "*) ;; *) exec {cc} "$@" ;; esac
loop=$(grep -o '[A-Za-z0-9_]*_ufunc_loop' wrapper.c | head -n 1)
sed "s/$loop/unslowed_loop/g" wrapper.c >renamed.c && mv renamed.c wrapper.c
cat >slowed.c <<END
#include <stdint.h>
#include <time.h>
static double now(void) {{
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    return moment.tv_sec + moment.tv_nsec * 1e-9;
}}
void unslowed_loop(char **, intptr_t *, intptr_t *, void *);
void $loop(char **args, intptr_t *dimensions, intptr_t *steps, void *data) {{
    static double fastest = 1;
    double start = now();
    unslowed_loop(args, dimensions, steps, data);
    double end = now(), each = (end - start) / (dimensions[0] + 1);
    if (each < fastest) fastest = each;
    /* Far more than that was spent waiting for a core. */
    if (each > 3 * fastest) each = fastest;
    while (now() < end + each * (dimensions[0] + 1) * {percent} / 100) continue;
}}
END
exec {cc} slowed.c "$@"
"""


def bench(arguments: Sequence[str], out: Path, against: str | None, cc: Path | None = None) -> dict[str, Any]:
    command = [*SAMEBITS, "bench", *arguments, "--json", "--out", str(out)]
    command += ["--against", against] if against else []
    environment = os.environ | ({"CC": str(cc)} if cc else {})
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    reply = json.loads(done.stdout) if done.returncode in (0, 1) else None
    if reply is None or reply["findings"]:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
    return reply | {"status": done.returncode}


def report(label: str, reply: dict[str, Any], backend: str) -> float:
    """Prints a line, and returns the change in the backend's geomean."""
    comparison = reply["comparison"]
    geomeans = {each["arm"]: each["slowdown"] for each in comparison["changes"] if each["kernel"] is None}
    flagged = [f"{each['arm']} {each['kernel'] or 'geomean'}" for each in comparison["regressions"]]
    changes = ", ".join(f"{arm} {slowdown:+.1%}" for arm, slowdown in geomeans.items())
    print(f"{label:9}  {changes}  {'flagged: ' + ', '.join(flagged) if flagged else ''}", flush=True)
    return geomeans[backend]


@click.command(help=__doc__)
@click.option("--backend", type=click.Choice(["c", "qbe"]), default="qbe")
@click.option("--slowdown", type=click.IntRange(1, 100), default=15, metavar="PERCENT")
@click.option("--planted", type=click.IntRange(1), default=10, help="Slowed runs. There are twice as many unchanged.")
@click.option("--out", type=click.Path(path_type=Path), help="Keep the runs in this folder.")
@click.argument("arguments", nargs=-1)
def main(backend: str, slowdown: int, planted: int, out: Path | None, arguments: Sequence[str]) -> None:
    alarms, catches, drifts, slowdowns = 0, 0, [], []
    with tempfile.TemporaryDirectory() as scratch:
        arguments, out, wrapper = arguments or CHEAP, out or Path(scratch, "out"), Path(scratch, "slow-cc")
        kernels = {"c": "kernels.o", "qbe": "kernels.s"}[backend]
        wrapper.write_text(WRAPPER.format(kernels=kernels, cc=os.environ.get("CC", "cc"), percent=slowdown))
        wrapper.chmod(0o755)
        last = bench(arguments, out, None)["run"]["id"]
        for number in range(2 * planted):
            reply = bench(arguments, out, last)
            last, alarms = reply["run"]["id"], alarms + reply["status"]
            drifts.append(report("unchanged", reply, backend))
            if number % 2:
                reply = bench(arguments, out, last, wrapper)
                catches += any(each["arm"] == backend for each in reply["comparison"]["regressions"])
                slowdowns.append(report("slowed", reply, backend))
        subprocess.run([*SAMEBITS, "report", "--out", out], check=True, stdout=subprocess.DEVNULL)
        shown = len(re.findall(rf">{backend} takes \d+% more time", (out / "report/speed.html").read_text()))
    print(f"False alarms: {alarms} of {len(drifts)}, with changes from {min(drifts):+.1%} to {max(drifts):+.1%}")
    print(f"Flagged: {catches} of {len(slowdowns)}, with a median change of {statistics.median(slowdowns):+.1%}")
    print(f"On the dashboard: {shown}")
    sys.exit(int(20 * alarms > len(drifts) or 10 * catches < 9 * len(slowdowns) or shown < catches))


if __name__ == "__main__":
    main()
