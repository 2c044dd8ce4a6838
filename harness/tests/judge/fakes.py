"""A target that misbehaves on request. Workers import it, so it is not in a test file."""

import ctypes
import os
import signal
import subprocess
import time
from dataclasses import dataclass

import numpy as np
import psutil
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.base import BaseTarget
from samebits.harness.targets.outcomes import Outcome, Trouble
from samebits.oracles.case import Case, Input, Operand
from samebits.oracles.dtypes import INT64
from samebits.oracles.reader import read_text
from samebits.oracles.tree import transform

SOURCE = """from postpyc import vectorize
from postyp import Int64


@vectorize
def {name}(x: Int64) -> Int64:
    return x + 1
"""


def task(name):
    """`x + 1` under a name that says what the fake is to do when x starts with 2. The output has gaps."""
    source = SOURCE.format(name=name)
    operands = (Operand(INT64, (3,), (8,), 0),), (Operand(INT64, (3,), (16,), 1),)
    inputs = tuple(Input((np.arange(first, first + 3).tobytes(), bytes(40)), *operands) for first in range(4))
    return Task(Case(read_text(source).program, name, inputs), source)


@dataclass(frozen=True)
class Launching(BaseTarget):
    """Another compiler, which is `direct` underneath."""

    subgroup_sizes: tuple[int, ...] = ()
    worker = "cpu"

    def load(self, kernel):
        (direct,) = make_targets(["direct"], TargetSettings())
        return direct.compile([direct.prepare(kernel.text, kernel.entry, {})]).function(0)


def _poke(array, offset):
    ctypes.memset(array.ctypes.data + offset, 0x77, 1)


def _spin(*_):
    while True:
        pass


def _decline(*_):
    raise TimeoutError("the device gave up")


RUN_FAULTS = {
    "wrong": lambda x, out: out.__setitem__(1, 99),
    "segfault": lambda x, out: ctypes.string_at(8),
    "exits": lambda x, out: os._exit(0),
    "spins": _spin,
    "sleeps": lambda x, out: time.sleep(1000),
    "declines": _decline,
    "hoards": lambda x, out: bytearray(8 << 30),
    "past_the_end": lambda x, out: _poke(out, 40),
    "before_the_start": lambda x, out: _poke(x, -1),
    "between": lambda x, out: _poke(out, 9),
    "into_input": lambda x, out: _poke(x, 3),
    "far_away": lambda x, out: _poke(out, 2000),
    "very_far_away": lambda x, out: _poke(out, 1 << 20),
}
COMPILE_FAULTS = {
    "compiler_raises": lambda: 1 // 0,
    "compiler_dies": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "tool_sleeps": lambda: subprocess.run(["sleep", "1000"]),
    "tool_spins": lambda: subprocess.run(["sh", "-c", "while :; do :; done"]),
}


@dataclass
class _Batch:
    names: list

    def function(self, number):
        def kernel(x, out):
            np.add(x, 1, out)
            if x[0] == 2 and self.names[number] in RUN_FAULTS:
                RUN_FAULTS[self.names[number]](x, out)

        return kernel

    def close(self):
        pass


@dataclass(frozen=True)
class Fake:
    name: str = "fake"
    forks: bool = True
    math: str = "libm"
    worker: str = "cpu"
    run_seconds: float = 0.3
    compile_scale: float = 0.05

    def prepare(self, source, export, memo):
        if "refuse" in source:
            raise SyntaxError("PP104")
        if export == "front_end_dies":
            os.abort()
        return export

    def compile(self, units):
        for name in set(units) & COMPILE_FAULTS.keys():
            COMPILE_FAULTS[name]()
        if units.count("clashes") > 1:
            raise NameError("two of one name")
        return _Batch(units)

    def classify(self, error, otherwise):
        if isinstance(error, SyntaxError):
            return Trouble(Outcome.WRONGLY_REFUSED, error.msg, codes=(error.msg,))
        return Trouble(Outcome.UNJUDGED if isinstance(error, TimeoutError) else otherwise, repr(error))


def plant():
    os.environ["PLANTED"] = "yes"


def pid_of_job(judge):
    return os.getpid()


def copied(judge, tree):
    return transform(tree, lambda node: node)


def die(judge):
    os.abort()


def still_running(processes):
    """Those that have not ended after a generous wait. An orphan may stay a zombie in a container."""

    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(300):
        if not (processes := list(filter(is_running, processes))):
            break
        time.sleep(0.1)
    return processes
